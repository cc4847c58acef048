"""The page for a history, and the History tab of a trace's page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from dsim.viewer.document import page
from dsim.viewer.history_data import circumstances_data, findings_data, history_data, lines_data
from dsim.viewer.netcode import frame_log_page
from dsim_traces.frame_log import is_frame_log
from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.pairing import Pairing, PairingError
from dsim_traces.histories.reading import is_event_log
from dsim_traces.operations import Operation
from dsim_traces.reader import TraceReader
from dsim_traces.records import Check, Violation
from dsim_traces.source import Source
from dsim_traces.steps import Json, events_in
from dsim_verify.catalogue import OWN, is_linearizability, is_of_operations, resolved
from dsim_verify.findings import Findings
from dsim_verify.histories import judge_source
from dsim_verify.linearizability.explanation import PROPERTY, Explanation, describe
from dsim_verify.linearizability.history_check import Outcome, Request, check_operations
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.linearizability.spec import DEFAULT, MisfitError
from dsim_verify.linearizability.suite import Linearization

CHECK_S = 60
_STOPPED = "the run stopped at another violation"


def history_page(source: Source, request: Request) -> str:
    """Checks the history as `dsim verify` does, for at most CHECK_S seconds."""
    name = PureWindowsPath(source.name).name  # It knows both kinds of separator.
    if request.model == "netcode" or (request.model is None and is_frame_log(source)):
        return frame_log_page(source, name)
    request = resolved(request)
    if (request.suite and not request.suite.judge) or is_frame_log(source) or is_event_log(source):
        cause = "dsim view shows traces, client histories and games' frame logs"
        raise source.error(None, f"{cause}. Check other logs of events with dsim verify")
    known = Circumstances()
    history, judgement = judge_source(source, replace(request, order=True), Limits(CHECK_S), known)
    extent = history.format if history else "not read to its end"
    findings = judgement.findings
    title = f"{name}: {findings.verdict}"
    if judgement.page:
        script, own_data = judgement.page()
        return page(title, {"name": name, **own_data}, script)
    if isinstance(judgement, Linearization):
        outcome = replace(judgement.outcome, warnings=list(findings.warnings))
        data = history_data(outcome, "line", extent)
        if len(culprits := outcome.culprits()) > 1:
            explained = [outcome.explanation, *outcome.others.explained]
            proving = [op for each in explained if each for op in each.counterexample]
            data |= findings_data(outcome, outcome.findings("line").violations, proving + culprits)
            for each, culprit in zip(data["findings"], culprits, strict=False):
                each["title"] = describe(culprit)
    else:
        outcome = Outcome(judgement.operations, judgement.name, judgement.inferred)
        outcome.warnings = list(findings.warnings)
        if history and not history.has_real_time:
            outcome.operations = _one_after_another(judgement.operations)
            outcome.warnings.append("the bars show only the order within each session")
        data = _suite_data(outcome, findings.violations, judgement.counterexample, "line", extent)
        if history and not history.has_real_time:
            data |= lines_data(outcome)
        data["verdict"] = findings.verdict
        data["summary"] = [line.strip() for line in judgement.summary]
        if not findings.violations:
            data["property"] = ", ".join(findings.checked) or judgement.name or "its model"
            data["reason"] = [*findings.undecided, *(reason for _, reason in findings.unexercised)]
    if history:
        data |= circumstances_data(outcome, history, known, data["texts"])
    return page(title, {"name": name, "history": data}, "viewer/web/history/page.js")


def _suite_data(
    outcome: Outcome,
    violations: Sequence[Violation],
    proving: Sequence[Operation],
    unit: str,
    extent: str = "",
) -> dict[str, Json]:
    """For any suite but linearizability. The page opens at the first violation."""
    if not violations:
        return history_data(outcome, unit, extent)
    outcome.explanation = _as_found(outcome.operations, violations[0])
    data = history_data(outcome, unit, extent) | findings_data(outcome, violations, proving)
    broken = ", ".join(dict.fromkeys(each.property for each in violations))
    return {**data, **data["findings"][0], "verdict": "violated", "property": broken}


def _one_after_another(operations: list[Operation]) -> list[Operation]:
    """Transactions without real time all overlap, which a lane cannot show."""
    by_session = Counter[str]()
    turns = []
    for op in operations:
        by_session[session := repr(op.process)] += 1
        turns.append(by_session[session])
    count = len(operations)
    spread = [
        replace(op, invoked=2 * turn * count + at, completed=(2 * turn + 1) * count + at)
        for at, (op, turn) in enumerate(zip(operations, turns, strict=True))
    ]
    return sorted(spread, key=lambda op: op.invoked)


def trace_history(
    reader: TraceReader, request: Request, findings: Findings
) -> dict[str, Json] | None:
    """None if the trace has no client operations. `findings` are those of checking all of it."""
    operations = _operations(reader)
    if not operations:
        return None
    checks = [check for check in reader.header.checks if is_of_operations(check)]
    if suite := resolved(request).suite:  # It was checked in place of the scenario's own.
        checks = [Check(suite.name)] if suite.judge else []
    if checks and not any(map(is_linearizability, checks)):
        return _as_judged(operations, checks[0].model, findings)
    outcome = _checked(operations, reader.header.checks, request)
    data = history_data(outcome, "step")
    found = next((each for each in findings.violations if each.property == PROPERTY), None)
    if found and outcome.verdict != "violated":
        explanation = _as_found(operations, found)
        data = history_data(Outcome(operations, explanation=explanation), "step")
        data["verdict"] = "violated"
        data["reason"] = found.message.split("\n")[:-1] or [found.message]
    elif findings.violations and outcome.unexercised:
        data["reason"] = [_STOPPED]
    return data


def _as_judged(operations: list[Operation], model: str, findings: Findings) -> dict[str, Json]:
    """Transactions and workloads were judged with the trace, and have no order to show."""
    outcome = Outcome(operations, model)
    ends = {op.completed_at or op.invoked_at for op in operations}
    found = [each for each in findings.violations if not each.recorded]
    if proven := [each for each in found if each.step in ends and each.evidence] or found:
        return _suite_data(outcome, proven, (), "step")
    reasons = [*findings.undecided, *(reason for _, reason in findings.unexercised)]
    return {
        **history_data(outcome, "step"),
        "verdict": "ok" if findings.verdict == "ok" else "unknown",
        "property": model,
        "reason": [_STOPPED] if findings.violations else reasons,
    }


def _operations(reader: TraceReader) -> list[Operation]:
    pairing = Pairing(unit="step")
    for body in reader.bodies():
        # JSON can spell a key only plainly or with \u escapes.
        if b'"f"' not in body and b"\\u" not in body:
            continue
        for event in events_in(reader.parse(body)):
            get = event.fields.get
            if event.name in ("invoke", "ok", "fail", "info") and "f" in event.fields:
                value = untagged(get("value"))
                try:
                    pairing.add(
                        get("process"), event.name, get("f"), get("key"), value, event.position
                    )
                except PairingError:  # The scenario uses these names for events of its own.
                    return []
    return pairing.operations


def _checked(operations: list[Operation], checks: Sequence[Check], request: Request) -> Outcome:
    """Never guesses a model, since the scenario's operations may mean something else."""
    own = next(filter(is_linearizability, checks), None)
    suite = resolved(request).suite
    if suite is None or not is_linearizability(Check(suite.name)):
        if own is None or own.model == OWN:
            whose = "checks them against no model" if own is None else "has a model of its own"
            reason = f"the scenario {whose}. Name one with dsim view --model to see an order"
            return Outcome(operations, undecided=[reason])
        request = replace(request, model=own.model)
    named = request.model if isinstance(request.model, str) else OWN
    if own and own.model == named and request.initial is DEFAULT:
        request = replace(request, initial=untagged(own.settings.get("initial", DEFAULT)))
    # A run's operations have a field for their key, so a pair is only a value.
    request = replace(request, order=True, independent=bool(request.independent))
    try:
        return check_operations(operations, request, Limits(CHECK_S), "step")
    except MisfitError as error:
        return Outcome(operations, undecided=[str(error)])


def _as_found(operations: list[Operation], violation: Violation) -> Explanation | None:
    """The operations that a violation names, where it cannot be worked out again here."""
    culprit = next((op for op in operations if op.completed_at == violation.step), None)
    if culprit is None:
        return None
    steps = {item.step for item in violation.evidence}
    named = [op for op in operations if op is culprit or op.invoked_at in steps]
    return Explanation(culprit, is_first=True, counterexample=named)

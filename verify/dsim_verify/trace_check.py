"""Checks a trace: its hash chain, its events, and what its footer says of the run."""

from collections.abc import Iterator
from dataclasses import replace

from dsim_traces.errors import UsageError
from dsim_traces.reader import TraceReader
from dsim_traces.records import Check, Footer, Note, Violation
from dsim_traces.source import Source
from dsim_traces.steps import Event, events_in
from dsim_verify.catalogue import EXTERNAL, OWN, SUITES, is_linearizability, resolved
from dsim_verify.feeding import BATCH_EVENTS, feed_events
from dsim_verify.findings import Findings
from dsim_verify.linearizability.exercise import NO_OPERATIONS
from dsim_verify.linearizability.explanation import PROPERTY
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.run_history import RunHistory
from dsim_verify.suite import Suite
from dsim_verify.verification import Verification


def verify_trace(reader: TraceReader, request: Request, limits: Limits) -> Verification:
    request = resolved(request)
    checks, whole = _plan(reader.header.checks, request)
    given = [request.suite] if request.suite else []
    try:
        monitor = Monitor(checks, given=given, beside_others=bool(whole and whole.model))
    except UsageError as error:
        if given:
            raise
        raise reader.source.error(1, f"{error}. A newer dsim may have made this trace") from None
    raised: list[Violation] = []
    events = _trace_events(reader, raised, limits)
    history = RunHistory(whole) if whole else None
    if history:
        events = _collected(events, history, reader.source)
    models = tuple(check.model for check in checks)
    findings, check_s = feed_events(monitor, events, reader.source, limits)
    if findings.undecided and reader.footer is None:
        return Verification(findings, models, "not read to its end", check_s, reader.header)
    judgement = None
    if history and history.operations:
        judgement = history.judge(reader.source.name, limits)
        findings += judgement.findings
        check_s += judgement.check_s
        models += (judgement.name,) if judgement.name else ()
    elif whole and whole.model is not None:
        name = whole.suite.name if whole.suite and not whole.suite.build else PROPERTY
        findings += Findings(unexercised=((name, NO_OPERATIONS),))
    assert reader.footer is not None
    findings += _from_footer(reader.footer, reader.notes, findings, raised)
    if not findings.checked and findings.verdict == "ok":
        reason = "it has none of the events needed" if checks or whole else "it names no model"
        findings += Findings(warnings=(f"only the hash chain of this trace was checked: {reason}",))
    extent = f"{reader.steps_read:,} steps, hash chain intact"
    return Verification(findings, models, extent, check_s, reader.header, judgement)


def _plan(checks: tuple[Check, ...], request: Request) -> tuple[tuple[Check, ...], Request | None]:
    """The checks to feed as a live run does, and how to check the operations as a whole."""
    suite = request.suite or next(filter(None, map(_only_whole, checks)), None)
    if suite is None and "level" in request.settings:
        return (), replace(request, independent=False)
    if suite is None or (suite.build and suite.judge):
        return _plan_linearizability(checks, request)
    own = next((check for check in checks if check.model == suite.name), Check(suite.name))
    settings = {**own.settings, **request.settings}
    if suite.build:
        return (Check(suite.name, settings),), None
    others = () if request.suite else tuple(check for check in checks if check is not own)
    initial = request.initial if "initial" in suite.flags else DEFAULT
    return others, Request(suite.name, initial, independent=False, settings=settings, suite=suite)


def _only_whole(check: Check) -> Suite | None:
    """The check's suite, if it is built in and can only judge a whole history."""
    if check.model not in SUITES.built_in or EXTERNAL in check.settings:
        return None
    suite = SUITES.load(check.model)
    return None if suite.build else suite


def _plan_linearizability(
    checks: tuple[Check, ...], request: Request
) -> tuple[tuple[Check, ...], Request | None]:
    if request == Request():
        return checks, None
    if request.suite:
        own = next((check for check in checks if check.model == request.suite.name), None)
    else:
        own = next(filter(is_linearizability, checks), None)
    if own and own.model == OWN and request == Request(request.model, whole=request.whole):
        if request.model is None or not request.whole:
            return (checks if request.model is None else (own,)), None
    elif own and own.model == OWN and request.model is None:
        return checks, None  # No built-in model may stand in for the scenario's own.
    if own is None and request == Request(whole=True):
        return checks, None
    others = tuple(check for check in checks if check is not own and request.model is None)
    if own is not None:
        initial = request.initial
        initial = untagged(own.settings.get("initial", DEFAULT) if initial is DEFAULT else initial)
        request = replace(request, model=request.model or own.model, initial=initial)
    # A run's operations have a field for their key, so a pair is only a value.
    return others, replace(request, independent=bool(request.independent))


def _collected(
    events: Iterator[tuple[int, Event]], history: RunHistory, source: Source
) -> Iterator[tuple[int, Event]]:
    """Passes the events on, and collects the operations among them."""
    for line, event in events:
        try:
            history.add(event)
        except EventError as error:
            raise source.error(line, error.cause) from None
        yield line, event


def _trace_events(
    reader: TraceReader, raised: list[Violation], limits: Limits
) -> Iterator[tuple[int, Event]]:
    """Each event with its line. The first exception in the steps is added to `raised`."""
    for count, body in enumerate(reader.bodies()):
        if count % BATCH_EVENTS == 0:
            limits.watch()
        # Most steps only pass messages. JSON can spell a key only plainly or with \u escapes.
        if b'"event"' in body or b'"raised"' in body or b"\\u" in body:
            step = reader.parse(body)
            for event in events_in(step):
                yield reader.line, event
            for effect in step["effects"]:
                if "raised" in effect and "event" not in effect and not raised:
                    message = f"{effect['raised']} was raised."
                    raised.append(
                        Violation(
                            f"no exception ({effect['raised']})",
                            step["step"],
                            message,
                            step["time"],
                            recorded=True,
                        )
                    )


def _from_footer(
    footer: Footer, last_notes: list[Note], found: Findings, raised: list[Violation]
) -> Findings:
    """What only the run could know. It can make a verdict worse, and never better."""
    broken = {violation.property for violation in found.violations}
    recorded = tuple(v for v in footer.violations if v.recorded and v.property not in broken)
    warnings = tuple(
        f"the run reported a violation of {violation.property} at step {violation.step:,}, "
        "which these checks do not find"
        for violation in footer.violations
        if not violation.recorded and violation.property not in broken
    )
    unfinished = {
        "step limit": ("the run reached its limit on steps before it ended",),
        "halted": ("the run was cut short before it ended",),
        "spin": ("the run was stopped because its time no longer advanced",),
    }
    undecided: tuple[str, ...] = unfinished.get(footer.ending, ())
    if not undecided and found.verdict == "ok" and not (recorded or raised):
        if footer.verdict == "unknown":
            undecided = tuple(
                f"the run itself ended as unknown: {note.note}"
                for note in last_notes
                if (note.level, note.logger) == ("UNKNOWN", "dsim")
            ) or ("the run itself ended as unknown. Replay it to see why",)
        elif footer.verdict == "violated" and not found.checked:
            undecided = ("the run was violated, and nothing here could check that. Replay it",)
    return Findings(recorded or tuple(raised), undecided=undecided, warnings=warnings)

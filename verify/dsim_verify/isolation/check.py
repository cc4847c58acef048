"""Checks a history of transactions: from operations to a judgement."""

from dataclasses import replace
from time import process_time

from dsim_traces.histories.limits import collector_paused
from dsim_traces.histories.pairing import History
from dsim_traces.operations import Operation
from dsim_traces.records import Violation
from dsim_verify.findings import Findings
from dsim_verify.isolation.accesses import LIST_APPEND, RW_REGISTER
from dsim_verify.isolation.anomalies import anomalies_of, counterexample_of
from dsim_verify.isolation.decision import decide, dependencies_of
from dsim_verify.isolation.levels import (
    LEVELS,
    SESSION_SERIALIZABLE,
    STRICT,
    level_named,
    without_real_time,
)
from dsim_verify.isolation.presentation import as_violation, level_lines
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.live import untagged
from dsim_verify.linearizability.spec import DEFAULT
from dsim_verify.suite import Judgement

_NO_READS = "no transaction that reads a key is known to have committed, so nothing was observed"
_NO_REAL_TIME = (
    "this level is about real time, and the file does not say when its transactions ran. "
    "Choose another with --level"
)


def check_transactions(name: str, history: History, request: Request, limits: Limits) -> Judgement:
    asked = level_named(request.settings.get("level", STRICT.name))
    warnings = []
    if "level" not in request.settings and not history.has_real_time:
        asked = SESSION_SERIALIZABLE
        warnings.append(f"the file has no real time, so the level is {asked.name}")
    workload = LIST_APPEND
    if name == RW_REGISTER.name:
        given = request.initial is not DEFAULT
        initial = request.initial if given else untagged(request.settings.get("initial"))
        workload = replace(RW_REGISTER, initial=initial)
    workload = replace(workload, has_real_time=history.has_real_time)
    names: list[str] = []
    verdicts: dict[str, str] = {}
    judgement = Judgement(Findings(), history.operations, name)
    judgement.members = lambda: {"level": asked.name, "anomalies": names, "levels": verdicts}
    limits.doing = lambda: "checking"
    with collector_paused():
        started = process_time()
        try:
            found = dependencies_of(history.operations, workload, limits.watch)
        except BudgetSpentError as spent:
            judgement.findings = Findings(undecided=(f"the check ran into {spent}",))
            return judgement
        if not found.has_reads:
            judgement.findings = Findings(unexercised=((asked.name, _NO_READS),))
            return judgement
        decision = decide(found, asked, limits.watch, limits.seconds_left() is not None)
        judgement.check_s = process_time() - started
        for level in LEVELS:
            if level in decision.holds:
                verdicts[level.name] = "ok" if decision.holds[level] else "violated"
        judgement.summary = level_lines(decision, asked)
        if asked not in decision.holds:
            reason = f"the check ran into {decision.limit}" if decision.limit else _NO_REAL_TIME
            judgement.findings = Findings(undecided=(reason,))
            return judgement
        violations = []
        if not decision.holds[asked]:
            limits.doing = lambda: "violated, explaining"
            anomalies = anomalies_of(found, asked, decision, limits.watch)
            # As findings are sorted, so that the counterexample is of the first that is shown.
            anomalies.sort(key=lambda anomaly: as_violation(found, anomaly, asked).step)
            names += (anomaly.name for anomaly in anomalies)
            violations = [as_violation(found, anomaly, asked) for anomaly in anomalies]
            # With no real time, the level that fails is the one that keeps only sessions.
            judged = asked if workload.has_real_time else without_real_time(asked)
            proof = counterexample_of(found, anomalies, judged, limits.watch)
            judgement.counterexample = proof if workload.has_real_time else _one_by_one(proof)
            if not violations:
                last = max(op.completed_at or op.invoked_at for op in history.operations)
                message = "No order of the transactions fits. Finding a cycle ran into a limit."
                violations = [Violation(asked.name, last, message)]
        judgement.findings = Findings(tuple(violations), (asked.name,), (), tuple(warnings))
    return judgement


def _one_by_one(operations: list[Operation]) -> list[Operation]:
    """A saved history can keep the order of a session only as an order in time."""
    return [
        replace(operation, invoked=2 * index, completed=2 * index + 1)
        for index, operation in enumerate(operations)
    ]

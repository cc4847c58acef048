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
    STRICT,
    level_named,
    without_real_time,
)
from dsim_verify.isolation.presentation import as_violation, level_lines
from dsim_verify.linearizability.budget import BudgetSpentError
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.inference import with_independent_keys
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
    workload = LIST_APPEND
    if name == RW_REGISTER.name:
        given = request.initial is not DEFAULT
        initial = request.initial if given else untagged(request.settings.get("initial"))
        workload = replace(RW_REGISTER, initial=initial)
    workload = replace(workload, has_real_time=history.has_real_time)
    operations = history.operations
    independent = _has_keys(operations) if request.independent is None else request.independent
    if independent:
        operations = with_independent_keys(operations)
    names: list[str] = []
    verdicts: dict[str, str] = {}
    judgement = Judgement(Findings(), operations, name, independent=independent)
    judgement.members = lambda: {"level": asked.name, "anomalies": names, "levels": verdicts}
    limits.doing = lambda: "checking"
    with collector_paused():
        started = process_time()
        try:
            found = dependencies_of(operations, workload, limits.watch)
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
            judgement.counterexample = counterexample_of(found, anomalies, judged, limits.watch)
            if not violations:
                last = max(op.completed_at or op.invoked_at for op in operations)
                message = "No order of the transactions fits. Finding a cycle ran into a limit."
                violations = [Violation(asked.name, last, message)]
        judgement.findings = Findings(tuple(violations), (asked.name,))
    return judgement


def _has_keys(operations: list[Operation]) -> bool:
    """Whether each value is a key and then the steps, as jepsen.independent saves it."""
    return bool(operations) and all(
        type(op.value) is list
        and [isinstance(part, list) for part in op.value] == [False, True]
        and all(isinstance(step, list) for step in op.value[1])
        for op in operations
    )

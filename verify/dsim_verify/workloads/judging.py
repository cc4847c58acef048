"""Runs a workload's checker on each key of a history, and gathers what it finds."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import replace
from time import process_time

from dsim_traces.errors import UsageError
from dsim_traces.histories.limits import collector_paused
from dsim_traces.histories.pairing import MAX_TIME, History
from dsim_traces.operations import Operation
from dsim_traces.records import Evidence, Violation
from dsim_traces.steps import Json
from dsim_verify.findings import Findings
from dsim_verify.linearizability.exercise import counts_of, never_succeeded
from dsim_verify.linearizability.explanation import describe
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.inference import with_independent_keys
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.spec import DEFAULT, MisfitError
from dsim_verify.linearizability.values import frozen, shown, thawed
from dsim_verify.suite import Judgement
from dsim_verify.workloads.functions import DEQUEUES, READS, is_list, is_number
from dsim_verify.workloads.part import Part, Proof, ended, listed
from dsim_verify.workloads.suites import Workload

Parts = dict[Hashable, Part]

_MAX_KEYS_SHOWN = 5
_WITHOUT_ARGUMENT = (*READS, *DEQUEUES, "drain", "generate")
_ENDINGS = {"ok": "", "fail": ", which failed", "info": ", which timed out"}
_SWITCH = (lambda value: isinstance(value, bool), "true or false")
_SETTINGS: dict[str, tuple[Callable[[Json], bool], str]] = {
    "initial": (is_number, "a number"),
    "total": (is_number, "a number"),
    "accounts": (is_list, "a list"),
}


def judge_workload(
    workload: Workload,
    check: Callable[[Part], None],
    history: History,
    request: Request,
    limits: Limits,
    unit: str,
) -> Judgement:
    started = process_time()
    settings = _settings(request)
    refuse_other_functions(workload.name, workload.functions, history.operations)
    if workload.needs_real_time and not history.has_real_time:
        raise MisfitError(f"{workload.name} needs invocations too, to know what came before what")
    clock = _Clock(history, unit)
    warnings: list[str] = []
    with collector_paused():
        operations = _keyed(history.operations, request.independent, warnings)
        parts: Parts = {}
        for op in operations:
            if (key := frozen(op.key)) not in parts:
                parts[key] = Part([], settings, limits.watch, clock.between, clock.between_ms)
            parts[key].operations.append(op)
        for part in parts.values():
            limits.watch()
            check(part)
    check_s = process_time() - started
    counts = counts_of(operations)
    broken = [
        (_violation(name, proof, key, part.cases.get(name, 1)), proof)
        for key, part in parts.items()
        for name, proof in part.proofs.items()
    ]
    broken.sort(key=lambda pair: pair[0].step)
    findings = Findings(
        tuple(violation for violation, _ in broken),
        undecided=tuple(_by_key(parts, lambda part: part.undecided)),
        warnings=(*warnings, *never_succeeded(counts), *_by_key(parts, lambda part: part.warnings)),
    ) + _coverage(workload, parts)
    independent = operations is not history.operations
    members = {"operations": len(operations), "functions": counts, "independent": independent}
    summary = [
        f"{f}: {', '.join(f'{n:,} {status}' for status, n in count.items())}"
        for f, count in counts.items()
    ]
    judgement = Judgement(
        findings,
        operations,
        workload.name,
        independent=independent,
        check_s=check_s,
        counterexample=_in_order([*broken[0][1].shown, *broken[0][1].context]) if broken else (),
        summary=[f"    {line}" for line in (*summary, *_by_key(parts, lambda part: part.summary))],
        members=lambda: {**members, "inferred": judgement.inferred, **_facts(parts)},
    )
    return judgement


def refuse_other_functions(name: str, known: Collection[str], operations: list[Operation]) -> None:
    for op in operations:
        if op.f not in known:
            cause = f"the model {name} has no function {shown(op.f)}. It has: {', '.join(known)}"
            raise MisfitError(cause, op)


class _Clock:
    def __init__(self, history: History, unit: str) -> None:
        tick_ns = round((history.seconds_per_tick or 0) * 1e9)
        # A time with a fraction is hardly in Jepsen's nanoseconds, so its unit is in doubt.
        whole = [t * tick_ns for t in history.times if type(t) is int and abs(t) < MAX_TIME]
        self._times_ns = whole if tick_ns and len(whole) == len(history.times) else []
        self._unit = unit

    def between_ms(self, earlier: Operation, later: Operation) -> float | None:
        if max(ended(earlier), later.invoked) >= len(self._times_ns):
            return None
        return max(self._times_ns[later.invoked] - self._times_ns[ended(earlier)], 0) / 1e6

    def between(self, earlier: Operation, later: Operation) -> str:
        places = f"known at {self._unit} {earlier.completed_at or 0:,}"
        if (ms := self.between_ms(earlier, later)) is None:
            return f"at {self._unit} {later.invoked_at:,}, though it was {places}"
        return f"{ms:,.3f} ms after it was {places}"


def _settings(request: Request) -> Mapping[str, Json]:
    settings = dict(request.settings)
    if request.initial is not DEFAULT:
        settings["initial"] = request.initial
    vet_settings(settings)
    return settings


def vet_settings(settings: Mapping[str, Json]) -> None:
    for name, value in settings.items():
        fits, wanted = _SETTINGS.get(name, _SWITCH)
        if not fits(value):
            raise UsageError(f"the setting {name} must be {wanted}, not {shown(value)}")


def _keyed(
    operations: list[Operation], independent: bool | None, warnings: list[str]
) -> list[Operation]:
    """Moves the key out of Jepsen's `[key value]`. Otherwise it returns the very same list."""
    if not (independent or (independent is None and _has_pairs(operations))):
        return operations
    try:
        keyed = with_independent_keys(operations)
    except MisfitError as error:
        if independent:
            raise
        warnings.append(
            f"its values look like Jepsen's [key value], but one was {error}. "
            "So they are taken as they stand"
        )
        return operations
    final = {op.invoked for op in operations if op.final}
    return [replace(op, final=True) if op.invoked in final else op for op in keyed]


def _has_pairs(operations: list[Operation]) -> bool:
    """A call that takes no argument has no other use for `[key nil]`."""
    return all(
        op.key is None and is_list(op.value, 2) and not isinstance(op.value[0], list | tuple | dict)
        for op in operations
    ) and any(
        op.value[1] is None if op.f in _WITHOUT_ARGUMENT else op.f in ("write", "txn", "send")
        for op in operations
    )


def _in_order(operations: Collection[Operation]) -> list[Operation]:
    return sorted(set(operations), key=lambda op: op.invoked)


def _violation(name: str, proof: Proof, key: Hashable, cases: int) -> Violation:
    ordered = _in_order(proof.shown)
    evidence = tuple(Evidence(op.invoked_at, describe(op) + _ENDINGS[op.status]) for op in ordered)
    message = proof.message if key is None else f"On key {shown(key)}: {proof.message}"
    if cases > 1:
        message += f" There are {cases:,} such cases."
    at = max(op.completed_at or op.invoked_at for op in ordered)
    return Violation(
        name, at, message, None, evidence, details={"key": thawed(key), "cases": cases}
    )


def _coverage(workload: Workload, parts: Parts) -> Findings:
    name = workload.name
    idle = [key for key, part in parts.items() if not (part.exercised or part.proofs)]
    if len(idle) == len(parts):
        reason = f"{name} had nothing to judge: it needs {workload.needs}, and none succeeded"
        return Findings(unexercised=((name, reason),))
    note = f"these keys were not judged, since each needs {workload.needs}: {listed(idle)}"
    return Findings(checked=(name,), warnings=(note,) if idle else ())


def _by_key(parts: Parts, lines_of: Callable[[Part], list[str]]) -> Iterator[str]:
    """The lines of a few keys, with those that failed first."""
    keys = sorted((k for k in parts if lines_of(parts[k])), key=lambda k: not parts[k].proofs)
    for key in keys[:_MAX_KEYS_SHOWN]:
        for line in lines_of(parts[key]):
            yield line if key is None else f"on key {shown(key)}, {line}"
    if len(keys) > _MAX_KEYS_SHOWN:
        yield f"and likewise on {len(keys) - _MAX_KEYS_SHOWN:,} more keys"


def _facts(parts: Parts) -> Mapping[str, object]:
    if list(parts) == [None]:
        return parts[None].facts
    return {"by_key": [{"key": thawed(key), **part.facts} for key, part in parts.items()]}

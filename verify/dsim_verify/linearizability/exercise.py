"""Says how much of a system a history has put to the test."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import attrgetter

from dsim_traces.histories.pairing import NemesisEntry
from dsim_traces.operations import Operation
from dsim_verify.linearizability.spec import Spec
from dsim_verify.linearizability.values import shown

# For each function, how many operations ended as ok, fail and info.
Counts = dict[str, dict[str, int]]

NO_OPERATIONS = (
    "there are no client operations, so linearizability was not checked. Record some, "
    "in a scenario with sim.invoke()"
)
_MAX_NAMED = 10
_INVOKED = attrgetter("invoked")
# How the nemesis's entries begin when they end a fault, or are dsim's own marks.
_NO_FAULT = ("stop", "heal", "recover", "resume", "restart", "none", "dsim-recording")


def counts_of(operations: list[Operation]) -> Counts:
    counts: Counts = {}
    for op in operations:
        if op.f not in counts:
            counts[op.f] = {"ok": 0, "fail": 0, "info": 0}
        counts[op.f][op.status] += 1
    return counts


def never_succeeded(counts: Counts) -> list[str]:
    idle = [(f, count) for f, count in counts.items() if not count["ok"]]
    warnings = [
        f"no {f[:40]} ever succeeded: {count['fail']:,} failed and {count['info']:,} timed out"
        for f, count in idle[:_MAX_NAMED]
    ]
    if len(idle) > _MAX_NAMED:
        warnings.append(f"{len(idle) - _MAX_NAMED:,} more functions never succeeded")
    return warnings


def dead_after_fault(
    operations: list[Operation], nemesis: Sequence[NemesisEntry], unit: str
) -> list[str]:
    """A system that stops answering cannot answer wrongly, so the check says little about it."""
    last = next((op.invoked for op in reversed(operations) if op.status == "ok"), -1)
    dead = []
    for fault, end in _faults(nemesis):
        until = None if end is None or fault.rank > last else end
        first = bisect_left(operations, fault.rank, key=_INVOKED)
        stop = None if until is None else bisect_left(operations, until.rank, key=_INVOKED)
        tried = operations[first:stop]
        # Those that are still open may only have been cut off by the end of the history.
        if any(op.completed is not None for op in tried) and all(o.status != "ok" for o in tried):
            dead.append((fault, until, len(tried)))
        if until is None:
            break
    if not dead:
        return []
    fault, until, count = dead[0]
    ended = "" if until is None else f", until its {shown(until.f)} at {unit} {until.at:,}"
    more = f". The same holds for {len(dead) - 1:,} more of its faults" if len(dead) > 1 else ""
    return [
        f"nothing succeeded after the fault began with the nemesis's {shown(fault.f)} at {unit} "
        f"{fault.at:,}{ended}: 0 of {count:,} operations completed with ok{more}"
    ]


def _faults(nemesis: Sequence[NemesisEntry]) -> Iterator[tuple[NemesisEntry, NemesisEntry | None]]:
    """The entries that begin and end each stretch of faults."""
    begun = None
    for entry in nemesis:
        if not entry.f.startswith(_NO_FAULT):
            begun = begun or entry
        elif begun:
            yield begun, entry
            begun = None
    if begun:
        yield begun, None


def nothing_observed(spec: Spec | None, any_invoked: bool, any_ok: bool) -> str:
    """Why linearizability had nothing to judge, and what to do."""
    if not any_invoked:
        return NO_OPERATIONS
    if not any_ok or spec is None:
        return (
            "no operation completed with ok, so there is nothing to check. Let the clients go on "
            "until some succeed, such as after the faults have ended"
        )
    return (
        "no operation that observes the state succeeded, so no fault could have shown. "
        f"{spec.how_to_observe}"
    )

"""Jepsen's total-queue: what goes in comes out, in any order, and nothing else does."""

from collections.abc import Hashable

from dsim_traces.operations import Operation
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown, thawed
from dsim_verify.workloads.functions import DEQUEUES, ENQUEUES, is_list
from dsim_verify.workloads.part import Part, Proof, ended, listed
from dsim_verify.workloads.sets import DUPLICATED, LOST, UNEXPECTED

ByElement = dict[Hashable, list[Operation]]


def check_queue(part: Part) -> None:
    put: ByElement = {}
    for op in part.having(ENQUEUES):
        put.setdefault(frozen(op.value), []).append(op)
    taken: ByElement = {}
    emptied = None
    for op in part.having((*DEQUEUES, "drain")):
        for element in _taken_by(op):
            taken.setdefault(element, []).append(op)
        # Jepsen's clients record an empty queue as a dequeue that failed.
        is_empty = op.status != "info" and op.result is None
        if (op.status == "ok") if op.f == "drain" else is_empty:
            emptied = op
    part.exercised = bool(taken)
    unexpected, duplicated = [], []
    for element, takers in taken.items():
        tries, first = put.get(element, []), min(takers, key=ended)
        possible = [op for op in tries if op.status != "fail"]
        if not possible or possible[0].invoked > ended(first):
            unexpected.append(element)
            why = "its enqueue failed or had not begun" if tries else "nobody enqueued it"
            part.refute(UNEXPECTED, f"{shown(element)} came out, but {why}.", *tries[:1], first)
        elif len(takers) > len(possible):
            duplicated.append(element)
            if part.settings.get("exactly_once"):
                message = f"{shown(element)} came out more often than it went in."
                part.refute(DUPLICATED, message, *possible, *takers)
    if duplicated and DUPLICATED not in part.proofs:
        part.warnings.append(
            f"some elements came out more often than they went in: {listed(duplicated)}. "
            "To forbid that, give --set exactly_once=true"
        )
    lost = _check_losses(part, put, taken, emptied)
    found = {"lost": lost, "duplicated": duplicated, "unexpected": unexpected}
    part.facts |= {name: list(map(thawed, elements)) for name, elements in found.items()}
    counts = ", ".join(f"{len(elements):,} {name}" for name, elements in found.items())
    part.summary.append(f"elements: {len(taken):,} came out, {counts}")


def _check_losses(
    part: Part, put: ByElement, taken: ByElement, emptied: Operation | None
) -> list[Hashable]:
    lost: list[Hashable] = []
    waiting: list[Hashable] = []
    for element, tries in put.items():
        acknowledged = [op for op in tries if op.status == "ok"]
        due = sum(ended(op) < emptied.invoked for op in acknowledged) if emptied else 0
        out = len(taken.get(element, ()))
        lost += [element] * (due - out)
        waiting += [element] * (len(acknowledged) - max(due, out))
    open_takers = part.having((*DEQUEUES, "drain"), "info")
    if emptied and len(lost) > len(open_takers) and all(op.f != "drain" for op in open_takers):
        message = f"These were acknowledged, and never came out: {listed(lost)}."
        if open_takers:
            message += f" The dequeues that timed out can have taken only {len(open_takers):,}."
        needed = dict.fromkeys(lost[: len(open_takers) + 1])
        context = [op for each in needed for op in (*put[each], *taken.get(each, ()))]
        # A drain in the proof brings its other elements along, whose enqueues are then needed.
        drained = {each for op in {*context, emptied} if op.f == "drain" for each in _taken_by(op)}
        for each in drained:
            context += (*put.get(each, ()), *taken[each])
        part.proofs[LOST] = Proof(message, [*put[lost[0]][:4], emptied], context + open_takers)
    elif lost:
        part.undecided.append(
            f"some elements never came out ({listed(lost)}), but a dequeue or drain that timed "
            "out may have taken them"
        )
    if waiting:
        part.undecided.append(
            f"some elements may still be in the queue ({listed(waiting)}). End the history with "
            "a drain, or dequeue until the queue is empty"
        )
    return lost


def _taken_by(op: Operation) -> list[Hashable]:
    if op.f in ENQUEUES or op.result is None:
        return []
    if op.f != "drain":
        return [frozen(op.result)]
    if not is_list(op.result):
        raise MisfitError(f"a drain gives a list, not {shown(op.result)}", op)
    return list(map(frozen, op.result))

"""Rewrites Jepsen's `drain`, which dequeues until the queue is empty, as those dequeues.

A drain that completed is a dequeue for each element that it lists, and then one that finds the
queue empty. If no other operation on its queue begins or ends meanwhile, they follow one another.
Otherwise no instants can be fixed between them, so each spans the whole drain. That only adds
orders, so it raises no false alarm.

A drain that timed out may take every element, at any later time. So it is a timed-out dequeue for
each, and a later drain that timed out adds nothing.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown

# A rank of the history, and a place among the dequeues that share it.
_Moment = tuple[int, int]
_Span = tuple[Operation, _Moment, _Moment | None]


def without_drains(
    operations: list[Operation], functions: Mapping[str, str], initial_size: int
) -> tuple[list[Operation], int]:
    """The history, ranked anew, and how many drains of several elements lost their order."""
    moments: defaultdict[Hashable, list[int]] = defaultdict(list)
    enqueued: Counter[Hashable] = Counter()
    for op in operations:
        if op.status != "fail":
            key = frozen(op.key)
            moments[key].append(op.invoked)
            if op.status == "ok" and op.completed is not None:
                moments[key].append(op.completed)
            enqueued[key] += functions.get(op.f) == "enqueue"
    for ranks in moments.values():
        ranks.sort()

    spans: list[_Span] = []
    abandoned: set[Hashable] = set()
    unordered = 0
    for op in operations:
        key = frozen(op.key)
        if op.f != "drain":
            spans += _side_by_side(op, [op])
        elif op.status == "ok":
            dequeues = [_dequeue(op, element) for element in (*_elements(op), None)]
            if moments[key][bisect(moments[key], op.invoked)] == op.completed:
                spans += _in_turn(op, dequeues)
            else:
                spans += _side_by_side(op, dequeues)
                unordered += len(dequeues) > 2
        elif op.status == "info" and key not in abandoned:
            abandoned.add(key)
            spans += _side_by_side(op, [_dequeue(op, None)] * (initial_size + enqueued[key]))
    return _ranked(spans), unordered


def _elements(drain: Operation) -> list[Json]:
    elements = [] if drain.result is None else drain.result
    if not isinstance(elements, list | tuple) or None in elements:
        cause = f"a drain gives a list of elements other than nil, not {shown(elements)}"
        raise MisfitError(cause, drain)
    return list(elements)


def _dequeue(drain: Operation, element: Json) -> Operation:
    return replace(drain, f="dequeue", value=None, result=element)


def _side_by_side(whole: Operation, parts: list[Operation]) -> list[_Span]:
    end = whole.completed
    return [
        (part, (whole.invoked, at), None if end is None else (end, at))
        for at, part in enumerate(parts)
    ]


def _in_turn(whole: Operation, parts: list[Operation]) -> list[_Span]:
    end = whole.completed or 0
    return [
        (part, (end, 2 * at) if at else (whole.invoked, 0), (end, 2 * at + 1))
        for at, part in enumerate(parts)
    ]


def _ranked(spans: list[_Span]) -> list[Operation]:
    moments = sorted(moment for _, *ends in spans for moment in ends if moment is not None)
    rank = {moment: at for at, moment in enumerate(moments)}
    return [
        replace(op, invoked=rank[start], completed=None if end is None else rank[end])
        for op, start, end in sorted(spans, key=lambda span: span[1])
    ]

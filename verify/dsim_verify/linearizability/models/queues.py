"""Queues, first in first out or in any order. A dequeue of nil saw an empty queue."""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, State
from dsim_verify.linearizability.models.queue_drains import without_drains
from dsim_verify.linearizability.models.queue_repeats import decide_with_repeats
from dsim_verify.linearizability.models.queue_stays import decide_queue
from dsim_verify.linearizability.moves import PARTIAL, READ, TOTAL, Machine, Move
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown

_MAX_RELATED = 3


class _Queue(Spec):
    """The state is a tuple. An enqueue has its element as `value`, and a dequeue as `result`."""

    functions: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("enqueue", "enq", "push", "offer", "put", "add"), "enqueue"),
        **dict.fromkeys(("dequeue", "deq", "pop", "poll", "take", "remove"), "dequeue"),
        "drain": "drain",
    }
    how_to_observe = "Have the clients dequeue, also after the faults have ended"
    ordered: ClassVar[bool]
    initial: tuple[Hashable, ...]

    def __init__(self, initial: Json = DEFAULT) -> None:
        elements = [] if initial is DEFAULT else initial
        if not isinstance(elements, list | tuple) or None in elements:
            raise MisfitError(
                f"{self.name} starts as a list of elements other than nil, not {shown(elements)}"
            )
        held = map(frozen, elements)
        self.initial = tuple(held if self.ordered else sorted(held, key=repr))

    def rewritten(self, operations: list[Operation]) -> tuple[list[Operation], list[str]]:
        if all(op.f != "drain" for op in operations):
            return operations, []
        operations, unordered = without_drains(operations, self.functions, len(self.initial))
        warning = (
            f"other operations began or ended during {unordered:,} of the drains, so the order "
            "of the elements within those was not checked"
        )
        return operations, [warning] if unordered and self.ordered else []

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        if f == "dequeue":
            return None, frozen(operation.result) if operation.status == "ok" else None
        if f == "drain":
            raise MisfitError("only a history may have a drain. Record each dequeue", operation)
        # As in Knossos, the element may be known only on completion.
        element = operation.result if operation.value is None else operation.value
        if element is None:
            raise MisfitError("an enqueue needs an element: nil stands for no element", operation)
        return frozen(element), None

    def shortcut(self, calls: list[Call], budget: Budget) -> Decision | None:
        problem = self.initial, calls, self.ordered, budget
        return decide_queue(*problem) or decide_with_repeats(*problem)

    def observes(self, call: Call) -> bool:
        return call.f == "dequeue"

    def is_read(self, call: Call) -> bool:
        return call.has_result and _element(call) is None

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        return ((),) if self.is_read(call) else ()

    def machine(self, calls: list[Call]) -> Machine:
        # An element that no dequeue has to give can only be in the way.
        wanted = {call.result for call in calls if call.returned != NEVER}
        moves = []
        for call in calls:
            element, optional = _element(call), call.returned == NEVER
            if call.f == "enqueue":
                if not optional or element in wanted:
                    moves.append(Move(call, TOTAL, (call.f, element)))
            elif not call.has_result:
                moves.append(Move(call, TOTAL, call.f))
            elif element is not None:
                moves.append(Move(call, PARTIAL, (call.f, element)))
            elif not optional:
                moves.append(Move(call, READ, (call.f, None), needs=(), gives=()))
        return Machine(self.initial, moves, self.step)

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call]:
        # A run of a queue is still one when every trace of some values is erased. Each element
        # left over may need a timed-out dequeue, and the earliest of those can do what any can.
        elements = {*self.initial, *map(_element, chosen)} - {None}
        kept = {*chosen, *(call for call in calls if _element(call) in elements)}
        left_over = len(self.initial) + sum(
            1 if call.f == "enqueue" else -(call.returned != NEVER and call.result is not None)
            for call in kept
        )
        blind = [call for call in calls if call.f == "dequeue" and not call.has_result]
        kept.update(blind[: max(left_over, 0)])
        return [call for call in calls if call in kept]

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        element = _element(call)
        same = [] if element is None else [c for c in calls if _element(c) == element]
        nearest = sorted(same, key=lambda other: abs(other.invoked - call.invoked))
        found = set(nearest[: _MAX_RELATED + 1])
        # An element that arrived before this rank had to leave before the call could return.
        if element is None:
            limit = call.invoked
        else:
            arrivals = [c.invoked for c in same if c.f == "enqueue" and c.invoked < call.returned]
            limit = max(arrivals, default=0) if self.ordered else 0
        taken = Counter(c.result for c in calls if c.invoked < call.returned)
        in_the_way = []
        for other in calls:
            if other.f == "enqueue" and other.returned < limit:
                taken[other.value] -= 1
                if taken[other.value] < 0:
                    in_the_way.append(other)
        found.update(in_the_way[-_MAX_RELATED:])
        return [other for other in calls if other in found and other is not call]


class FifoQueue(_Queue):
    name = "fifo-queue"
    description = "enqueue and dequeue, first in first out"
    ordered = True

    def step(self, state: Any, call: Call) -> Iterable[State]:
        if call.f == "enqueue":
            return ((*state, call.value),)
        if call.has_result and call.result != (state[0] if state else None):
            return ()
        return (state[1:],)

    def refusal(self, state: Any, call: Call) -> str:
        if not state:
            return f"the queue was empty, so it could not give {shown(call.result)}"
        if call.result is None:
            return f"the queue was not empty: its head was {shown(state[0])}"
        return f"the queue's head was {shown(state[0])}, not {shown(call.result)}"


class UnorderedQueue(_Queue):
    """The state is kept sorted, so that the order of arrival leaves no mark on it."""

    name = "unordered-queue"
    description = "enqueue and dequeue, in any order"
    ordered = False

    def step(self, state: Any, call: Call) -> Iterable[State]:
        if call.f == "enqueue":
            grown = list(state)
            insort(grown, call.value, key=repr)
            return (tuple(grown),)
        if not state:
            return (state,) if call.result is None else ()
        if not call.has_result:
            return [_without(state, element) for element in dict.fromkeys(state)]
        return (_without(state, call.result),) if call.result in state else ()

    def refusal(self, state: Any, call: Call) -> str:
        if not state:
            return f"the queue was empty, so it could not give {shown(call.result)}"
        if call.result is None:
            return f"the queue was not empty: it held {shown(state)}"
        return f"the queue held {shown(state)}, with no {shown(call.result)}"


def _element(call: Call) -> Any:
    return call.value if call.f == "enqueue" else call.result


def _without(state: tuple[Hashable, ...], element: Hashable) -> State:
    at = state.index(element)
    return state[:at] + state[at + 1 :]

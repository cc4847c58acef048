"""A set, with `add`, `remove`, `contains`, and `read` of the whole.

`contains` completes with true or false, or with [element, true or false]. An `add` or `remove` may
complete in the same way, to say whether it changed the set. Any other completion says nothing.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, State
from dsim_verify.linearizability.models.growing_set import decide_growing_set
from dsim_verify.linearizability.moves import OVERWRITE, PARTIAL, READ, TOTAL, Machine, Move
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import frozen, is_pair, shown

_MAX_RELATED = 3


class Set(Spec):
    """The state is a frozenset.

    A read's `result` is a tuple, which takes far less memory than a set. The other calls have their
    element as `value`, and as `result` whether they found it present, or None if they do not say.
    """

    name = "set"
    description = "add, remove, contains, and read of the whole set"
    functions: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("add", "insert"), "add"),
        **dict.fromkeys(("remove", "delete"), "remove"),
        **dict.fromkeys(("contains", "contains?"), "contains"),
        "read": "read",
    }
    initial: frozenset[Hashable]

    def __init__(self, initial: Json = DEFAULT) -> None:
        elements = [] if initial is DEFAULT else initial
        if not isinstance(elements, list | tuple):
            raise MisfitError(f"a set starts as a list of elements, not {shown(elements)}")
        self.initial = frozenset(map(frozen, elements))

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        value, result = operation.value, operation.result
        if f == "read":
            return None, _listed(operation) if operation.status == "ok" else None
        if f == "contains" and is_pair(value) and value[1] is None:
            value = value[0]
        if value is None and f != "contains" and not isinstance(result, bool):
            value = result  # As in Knossos, the element may be known only on completion.
        element = frozen(value)
        if operation.status != "ok":
            return element, None
        if is_pair(result) and frozen(result[0]) == element:
            result = result[1]
        elif f != "contains" and result is value:
            return element, None  # The element may itself be true or false.
        if isinstance(result, bool):
            return element, result != (f == "add")
        if f != "contains" and is_pair(result) and isinstance(result[1], bool) and result != value:
            cause = f"the {f} of {shown(value)} completes with the element {shown(result[0])}"
            raise MisfitError(cause, operation)
        if f == "contains":
            cause = f"contains gives true, false or [element, true or false], not {shown(result)}"
            raise MisfitError(cause, operation)
        return element, None

    def step(self, state: Any, call: Call) -> Iterable[State]:
        result = call.result
        if call.f == "read":
            fits = result is None or (len(result) == len(state) and frozenset(result) == state)
            return (state,) if fits else ()
        present = call.value in state
        if result is not None and result != present:
            return ()
        if call.f == "contains" or present == (call.f == "add"):
            return (state,)
        return (state ^ {call.value},)

    def refusal(self, state: Any, call: Call) -> str:
        if call.f != "read":
            verb = "held" if call.value in state else "did not hold"
            return f"the set {verb} {shown(call.value)}"
        clauses = []
        if missed := state.difference(call.result):
            clauses.append(f"the set held {_some(missed)}, which the read missed")
        if extra := set(call.result) - state:
            clauses.append(f"the set did not hold {_some(extra)}, which the read saw")
        repeated = [element for element, count in Counter(call.result).items() if count > 1]
        return ", and ".join(clauses) or f"the read listed {_some(repeated)} more than once"

    def nearest(self, state: Any, call: Call, unused: list[Call]) -> State:
        seen = frozenset(call.result or () if call.f == "read" else ())
        return seen.intersection(other.value for other in unused if other.f == "add").union(state)

    def split(self, calls: list[Call]) -> Iterable[tuple[Spec, list[Call]]]:
        if all(call.f == "add" and call.result is None for call in calls) or any(
            call.f == "read" and call.has_result for call in calls
        ):
            return [(self, calls)]
        parts: dict[Hashable, list[Call]] = {}
        for call in calls:
            if call.f != "read":
                parts.setdefault(call.value, []).append(call)
        return ((self._only(element), part) for element, part in parts.items())

    def _only(self, element: Hashable) -> "Set":
        part = Set()
        part.initial = self.initial & {element}
        return part

    def shortcut(self, calls: list[Call], budget: Budget) -> Decision | None:
        return decide_growing_set(self.initial, calls, budget)

    def observes(self, call: Call) -> bool:
        return call.result is not None

    def is_read(self, call: Call) -> bool:
        return call.f in ("read", "contains") or call.result == (call.f == "add")

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        return (frozenset(call.result),) if call.f == "read" and call.has_result else ()

    def machine(self, calls: list[Call]) -> Machine:
        elements = self.initial.union(call.value for call in calls if call.f != "read")
        seen = {call.value for call in calls if call.result is True}
        for call in calls:
            if call.f == "read" and call.returned != NEVER:
                seen.update(call.result)
        moves = []
        for call in calls:
            unseen = call.f == "add" and call.value not in seen
            if call.returned == NEVER and (unseen or self.is_read(call)):
                continue
            kind = READ if self.is_read(call) else TOTAL if call.result is None else PARTIAL
            move = Move(call, kind, (call.f, call.value, call.result))
            if call.f == "read":
                if len(members := frozenset(call.result)) == len(call.result):
                    move.needs = move.gives = members
            elif len(elements) == 1:
                # With one element, the set is a register of two states.
                held = call.result if call.f == "contains" else call.f == "add"
                move.gives = elements if held else frozenset()
                if call.result is None:
                    move.kind = OVERWRITE
                else:
                    move.needs = elements if call.result else frozenset()
            moves.append(move)
        return Machine(self.initial, moves, self.step)

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call]:
        # Elements do not affect each other, and one that is left alone stays as it began.
        elements: set[Hashable] = set()
        for call in chosen:
            if call.f != "read":
                elements.add(call.value)
            elif call.has_result:
                elements.update(call.result, self.initial)
        kept = set(chosen)
        return [c for c in calls if c in kept or (c.value in elements and not self.is_read(c))]

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        changes = [c for c in calls if c is not call and not self.is_read(c)]
        if call.f != "read":
            same = [c for c in changes if c.value == call.value and c.invoked < call.returned]
            return same[-_MAX_RELATED:]
        members = set(call.result or ())
        last = {c.value: c for c in changes if c.returned < call.invoked}
        added = {c.value for c in changes if c.f == "add" and c.invoked < call.returned}
        found = [c for c in last.values() if (c.f == "add") != (c.value in members)]
        found += [c for c in changes if c.value in members and c.value not in added]
        reads = [c for c in calls if c.f == "read" and c.returned < call.invoked]
        if not found and reads and (lost := set(reads[-1].result) - members):
            found = [*(c for c in changes if c.value in lost), reads[-1]]
        return sorted(set(found[-_MAX_RELATED:]), key=lambda other: other.invoked)


def _listed(read: Operation) -> tuple[Hashable, ...]:
    # A store that has never heard of the set gives nil.
    result = () if read.result is None else read.result
    if not isinstance(result, list | tuple | set | frozenset):
        raise MisfitError(f"a read of a set gives a list of elements, not {shown(result)}", read)
    # Reads are long, and integers and strings need no freezing.
    return tuple(result if set(map(type, result)) <= {int, str} else map(frozen, result))


def _some(elements: Iterable[Hashable]) -> str:
    names = sorted(map(shown, elements))
    more = len(names) - _MAX_RELATED
    return ", ".join(names[:_MAX_RELATED]) + (f" and {more:,} more" if more > 0 else "")

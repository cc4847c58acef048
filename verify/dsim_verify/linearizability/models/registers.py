"""One value that can be read, written and, in a `cas-register`, compared and set."""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.calls import NEVER, Call, State
from dsim_verify.linearizability.models.recency import Recency
from dsim_verify.linearizability.moves import ASK, OVERWRITE, PARTIAL, READ, UNSEEN, Machine, Move
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown

# A delete is a write of the absent value. Its answer is not checked.
DELETES = ("delete", "del")


def refuse_argument(delete: Operation) -> None:
    """It would most likely be the key, and ignoring it would clear another object."""
    if delete.value is not None:
        cause = f"a {delete.f} takes no value, not {shown(delete.value)}"
        raise MisfitError(f'{cause}. Put its key under "key"', delete)


class Register(Spec):
    name = "register"
    description = "One value, with read and write. It starts as nil"
    functions: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("read", "r", "get"), "read"),
        **dict.fromkeys(("write", "w", "put", "set", *DELETES), "write"),
    }

    def __init__(self, initial: Json = DEFAULT, *, nil_matches_any: bool = False) -> None:
        self.initial = None if initial is DEFAULT else frozen(initial)
        self._nil_matches_any = nil_matches_any
        if nil_matches_any:
            self.how_to_observe += ". With --nil-matches-any, a read of nil observes nothing"

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        """A cas has the result False if it completed and says that the comparison failed."""
        if f == "read":
            return None, frozen(operation.result)
        if operation.f in DELETES:
            refuse_argument(operation)
            return None, None
        value = operation.result if operation.value is None else operation.value
        if f == "write":
            return frozen(value), None
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise MisfitError(f"a cas takes [expected, new], not {shown(value)}", operation)
        return (frozen(value[0]), frozen(value[1])), operation.result is not False

    def step(self, state: State, call: Call) -> Iterable[State]:
        if call.f == "write":
            return (call.value,)
        if call.f == "read":
            return (state,) if state == call.result or self._sees_nothing(call) else ()
        expected, new = call.value
        if call.result:
            return (new,) if state == expected else ()
        return () if state == expected else (state,)

    def refusal(self, state: State, call: Call) -> str:
        if call.f == "cas" and not call.result:
            return f"the register held {shown(state)}, so the cas would have succeeded"
        return f"the register held {shown(state)}, not {shown(self._needs(call))}"

    def observes(self, call: Call) -> bool:
        return call.f == "cas" or (call.f == "read" and not self._sees_nothing(call))

    def is_read(self, call: Call) -> bool:
        return call.f == "read" or (call.f == "cas" and not call.result)

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        state = self._needs(call) if self.is_read(call) else _gives(call)
        return () if state is ASK else (state,)

    def machine(self, calls: list[Call]) -> Machine:
        moves = []
        for call in calls:
            f = call.f
            if f == "write":
                moves.append(Move(call, OVERWRITE, None, ASK, call.value))
            elif f == "cas" and call.result and call.value[0] != call.value[1]:
                moves.append(Move(call, PARTIAL, None, *call.value))
            elif call.returned != NEVER:
                moves.append(Move(call, READ, None, self._needs(call)))
        # A refused cas is served by any value but one, so then every value matters.
        merge = not any(call.f == "cas" and not call.result for call in calls)
        return register_machine(self.initial, moves, self.step, merge=merge)

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call] | None:
        """Adds every call that could be the last change before a chosen one, and so on."""
        changes = [call for call in calls if not self.is_read(call)]
        recency = Recency(changes)
        by_value: dict[Hashable, list[Call]] = {}
        for call in changes:
            by_value.setdefault(_gives(call), []).append(call)
        sources: dict[Hashable, Callable[[Call], list[Call]]] = {}
        kept = dict.fromkeys(chosen)
        waiting = list(kept)
        while waiting:
            call = waiting.pop()
            if call.f == "write" or (call.f == "read" and self._sees_nothing(call)):
                continue
            needs = self._needs(call)
            if needs not in sources:
                sources[needs] = recency.among(changes if needs is ASK else by_value.get(needs, []))
            for source in sources[needs](call):
                if source not in kept:
                    kept[source] = None
                    waiting.append(source)
        return sorted(kept, key=lambda call: call.invoked)

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        """The last call that left the value seen, and the first that surely replaced it."""
        needs = self._needs(call)
        changes = [other for other in calls if other is not call and not self.is_read(other)]
        sources = [other for other in changes if _gives(other) == needs]
        begun = bisect(sources, call.returned, key=lambda other: other.invoked)
        source = sources[begun - 1 : begun] if begun else []
        written = source[0].returned if source else -1
        later = [c for c in changes if written < c.invoked and c.returned < call.invoked]
        return source + ([other for other in later if other.f == "write"] or later)[:1]

    def _sees_nothing(self, read: Call) -> bool:
        return not read.has_result or (self._nil_matches_any and read.result is None)

    def _needs(self, call: Call) -> State:
        if call.f == "read":
            return ASK if self._sees_nothing(call) else call.result
        return call.value[0] if call.f == "cas" and call.result else ASK


class CasRegister(Register):
    name = "cas-register"
    description = "One value, with read, write and cas [expected new]. It starts as nil"
    functions: ClassVar[dict[str, str]] = {
        **Register.functions,
        **dict.fromkeys(("cas", "compare-and-set", "compare-and-swap"), "cas"),
    }


def _gives(change: Call) -> State:
    return change.value if change.f == "write" else change.value[1]  # type: ignore[no-any-return]


def register_machine(initial: State, moves: list[Move], step: Any, *, merge: bool) -> Machine:
    """For moves whose changes all have a fixed outcome. `merge` joins values that none needs."""
    needed_by: dict[State, list[Move]] = {}
    for move in moves:
        if move.needs in needed_by:
            needed_by[move.needs].append(move)
        else:
            needed_by[move.needs] = [move]
    producers = {initial: 1}
    until: dict[State, int] = {}
    kept = []
    for move in moves:
        if move.kind != READ:
            gives = move.gives
            if gives in needed_by:
                producers[gives] = producers.get(gives, 0) + 1
                if merge and move.returned == NEVER:
                    if gives not in until:
                        until[gives] = max(other.returned for other in needed_by[gives])
                    move.until = until[gives]
            elif merge:
                if move.returned == NEVER:
                    continue
                move.gives = gives = UNSEEN
            move.twin = (move.needs, gives)
        kept.append(move)
    dependants = {
        state: [move for move in needed_by.get(state, ()) if move.returned != NEVER]
        for state, number in producers.items()
        if number == 1
    }
    return Machine(initial, kept, step, dependants)

"""A map of strings, with get, put and append. Each key is checked apart."""

from bisect import bisect, bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.calls import NEVER, Call, State
from dsim_verify.linearizability.models.recency import Recency
from dsim_verify.linearizability.models.registers import DELETES, refuse_argument, register_machine
from dsim_verify.linearizability.moves import ASK, OVERWRITE, READ, TOTAL, UNSEEN, Machine, Move
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown


class KeyValue(Spec):
    name = "kv"
    description = 'A string for each key, with get, put and append. Each starts as ""'
    functions: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("get", "read"), "get"),
        **dict.fromkeys(("put", "write", "set", *DELETES), "put"),
        "append": "append",
    }

    def __init__(self, initial: Json = DEFAULT) -> None:
        """`initial` is an object with a value for some keys, or one value for all."""
        self._by_key = initial if isinstance(initial, dict) else {}
        self.initial = "" if initial is DEFAULT or isinstance(initial, dict) else frozen(initial)

    def for_key(self, key: Json) -> Spec:
        # JSON writes every key as a string.
        name = key if isinstance(key, str) else shown(key)
        if name not in self._by_key and not (type(key) is int and key in self._by_key):
            return self
        spec = KeyValue()
        spec.initial = frozen(self._by_key[name if name in self._by_key else key])
        return spec

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        if f == "get":
            return None, frozen(operation.result)
        if operation.f in DELETES:
            refuse_argument(operation)
            return None if self.initial is None else "", None
        value = operation.result if operation.value is None else operation.value
        if f == "append" and not isinstance(value, str):
            raise MisfitError(f"an append takes a string, not {shown(value)}", operation)
        return frozen(value), None

    def step(self, state: State, call: Call) -> Iterable[State]:
        if call.f == "get":
            return (state,) if state == call.result or not call.has_result else ()
        if call.f == "put" or state is None:
            return (call.value,)
        return (state + call.value,) if isinstance(state, str) else ()

    def refusal(self, state: State, call: Call) -> str:
        if call.f == "append":
            return f"the key held {shown(state)}, which is not a string"
        return f"the key held {shown(state)}, not {shown(call.result)}"

    def observes(self, call: Call) -> bool:
        return call.f == "get"

    def is_read(self, call: Call) -> bool:
        return call.f == "get"

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        if call.f == "put":
            return (call.value,)
        return (call.result,) if call.f == "get" and call.has_result else ()

    def machine(self, calls: list[Call]) -> Machine:
        if all(call.f != "append" for call in calls):
            moves = [
                Move(call, OVERWRITE, None, ASK, call.value)
                if call.f == "put"
                else Move(call, READ, None, call.result)
                for call in calls
                if call.f == "put" or call.returned != NEVER
            ]
            return register_machine(self.initial, moves, self.step, merge=True)
        if not self._holds_only_text(calls):
            return super().machine(calls)
        return _appending_machine(self.initial, calls)

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call] | None:
        """Adds every put and append that could be a part of what a chosen get saw."""
        if not self._holds_only_text(calls) and any(call.f == "append" for call in calls):
            return None
        changes = [call for call in calls if call.f != "get"]
        recency = Recency(call for call in changes if call.f == "put")
        kept = dict.fromkeys(chosen)
        for get in chosen:
            if get.f == "get" and get.has_result:
                kept |= {c: None for c in recency.visible(changes, get) if _is_part(c, get.result)}
        return sorted(kept, key=lambda call: call.invoked)

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        """The last changes that the get saw, and the first after them that it missed."""
        if call.f != "get":
            return []
        changes = [other for other in calls if other.f != "get" and other.invoked < call.returned]
        parts = [other for other in changes if _is_part(other, call.result)]
        base = [other for other in parts if other.f == "put"][-1:]
        start = base[0].returned if base else -1
        missed = [
            other
            for other in changes
            if start < other.invoked
            and other.returned < call.invoked
            and not _is_part(other, call.result)
        ]
        appends = [other for other in parts if other.f == "append" and other.returned > start]
        return base + appends[-50:] + missed[:1]

    def _holds_only_text(self, calls: list[Call]) -> bool:
        values = [self.initial, *(call.value for call in calls if call.f == "put")]
        return all(value is None or isinstance(value, str) for value in values)


def _is_part(change: Call, seen: object) -> bool:
    if not isinstance(seen, str):
        return change.f == "put" and change.value == seen
    if change.f == "append":
        return change.value in seen
    return change.value is None or (isinstance(change.value, str) and seen.startswith(change.value))


def _appending_machine(initial: State, calls: list[Call]) -> Machine:
    """A string that begins no get's result stays unseen, whatever is appended to it."""
    gets = [call for call in calls if call.f == "get" and call.returned != NEVER]
    gets = sorted((get for get in gets if isinstance(get.result, str)), key=lambda c: c.returned)
    results: list[str] = sorted({get.result for get in gets})

    def merged(text: Any) -> State:
        if text is None:
            return None
        place = bisect_left(results, text)
        return text if place < len(results) and results[place].startswith(text) else UNSEEN

    def step(state: Any, append: Call) -> Iterable[State]:
        return (UNSEEN if state is UNSEEN else merged((state or "") + append.value),)

    # One search through all results finds the last get that could have seen a value.
    all_seen = "\n".join(get.result for get in gets)
    ends = list(accumulate(len(get.result) + 1 for get in gets))
    moves = []
    for call in calls:
        if call.f == "get":
            if call.returned != NEVER:
                moves.append(Move(call, READ, None, call.result))
            continue
        if call.f == "put":
            gives = merged(call.value)
            move = Move(call, OVERWRITE, (gives,), ASK, gives)
        else:
            move = Move(call, TOTAL, call.value)
        if call.returned == NEVER and call.value:
            found = -1 if move.gives is UNSEEN else all_seen.rfind(call.value)
            if found < 0:
                continue
            move.until = gets[bisect(ends, found)].returned
        moves.append(move)
    return Machine(merged(initial), moves, step)

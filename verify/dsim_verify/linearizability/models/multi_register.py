"""Several registers that one transaction can read and write at once."""

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted, State
from dsim_verify.linearizability.models.recency import Recency
from dsim_verify.linearizability.models.registers import register_machine
from dsim_verify.linearizability.moves import ASK, OVERWRITE, PARTIAL, READ, TOTAL, Machine, Move
from dsim_verify.linearizability.search import search
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown, thawed

# Names with values. A state has those that are not nil.
Pairs = frozenset[tuple[Hashable, Hashable]]
_ACTIONS = {"read": "read", "r": "read", "write": "write", "w": "write"}
_SHAPE = 'a list such as [["read", "x", 1], ["write", "y", 2]]'
# What a transaction needs of a register if it contradicts itself.
_NOTHING = object()


class MultiRegister(Spec):
    """A call's value is what it leaves written, and its result what it needs to find."""

    name = "multi-register"
    description = "Named registers, with txn [[read x 1] [write y 2]]. Each starts as nil"
    functions: ClassVar[dict[str, str]] = {"txn": "txn", "read": "read", "write": "write"}

    def __init__(self, initial: Json = DEFAULT) -> None:
        if initial is DEFAULT or initial is None:
            initial = {}
        if not isinstance(initial, dict):
            raise MisfitError(f'it starts as an object such as {{"x": 0}}, not {shown(initial)}')
        self.initial = _without_nil({_name(name): frozen(value) for name, value in initial.items()})

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        ok = operation.status == "ok"
        asked, answer = operation.value, operation.result
        answered = ok and isinstance(answer, list | tuple | dict)
        if f == "write" and isinstance(asked, dict):
            # A completion that names none of these registers only acknowledges.
            answered = isinstance(answer, dict) and not asked.keys().isdisjoint(answer)
        elif f != "read" and answered and type(asked) is list and len(answer) < len(asked):
            cause = f"the completion must repeat all {len(asked):,} steps, writes included"
            raise MisfitError(cause, operation)
        steps = _steps(f, answer if answered else asked, operation)
        if answered and asked:
            _refuse_other_steps(f, steps, operation)
        if ok and not answered and any(action == "read" for action, _, _ in steps):
            raise MisfitError(f"the completion must say what was read, as {_SHAPE}", operation)
        writes: dict[Hashable, Hashable] = {}
        needs: dict[Hashable, Hashable] = {}
        for action, name, value in steps:
            if action == "write":
                writes[name] = value
            elif ok:
                known = writes[name] if name in writes else needs.setdefault(name, value)
                if known != value:
                    needs[name] = _NOTHING
        return frozenset(writes.items()), frozenset(needs.items())

    def step(self, state: Any, call: Call) -> Iterable[State]:
        values = dict(state)
        for name, value in call.result:
            if values.get(name) != value:
                return ()
        if not call.value:
            return (state,)
        values.update(call.value)
        return (_without_nil(values),)

    def refusal(self, state: Any, call: Call) -> str:
        values = dict(state)
        name, value = min(((n, v) for n, v in call.result if values.get(n) != v), key=shown)
        if value is _NOTHING:
            return f"it read {shown(name)} as other than it had just read or written"
        return f"{shown(name)} held {shown(values.get(name))}, not {shown(value)}"

    def observes(self, call: Call) -> bool:
        """A transaction that reads only its own writes needs nothing, but could still be wrong."""
        steps = call.operation.result
        return bool(call.result) or (
            isinstance(steps, list | tuple)
            and any(_is_step(step) and _ACTIONS[str(step[0]).lower()] == "read" for step in steps)
        )

    def is_read(self, call: Call) -> bool:
        return not call.value

    def split(self, calls: list[Call]) -> Iterable[tuple[Spec, list[Call]]]:
        """Registers that no transaction joins are independent."""
        group_of: dict[Hashable, set[Hashable]] = {}
        for call in calls:
            joined: set[Hashable] = set()
            for name in _names(call):
                group = group_of.setdefault(name, {name})
                if group is not joined:
                    smaller, joined = sorted((group, joined), key=len)
                    joined |= smaller
                    group_of.update(dict.fromkeys(smaller, joined))
        parts: dict[int, tuple[Spec, list[Call]]] = {}
        nameless: set[Hashable] = set()
        for call in calls:
            group = next((group_of[name] for name in _names(call)), nameless)
            if id(group) not in parts:
                part = copy(self)
                part.initial = frozenset(pair for pair in self.initial if pair[0] in group)  # type: ignore[attr-defined]
                parts[id(group)] = (part, [])
            parts[id(group)][1].append(call)
        return parts.values()

    def shortcut(self, calls: list[Call], budget: Budget) -> Decision | None:
        """An order of the whole is also an order for each register alone."""
        moves: dict[Hashable, list[Move]] = {}
        for call in calls:
            writes, needs = dict(call.value), dict(call.result)
            for name in writes.keys() | needs.keys():
                found, left = needs.get(name, ASK), writes.get(name, ASK)
                if left is not ASK and left != found:
                    move = Move(call, OVERWRITE if found is ASK else PARTIAL, None, found, left)
                    moves.setdefault(name, []).append(move)
                elif call.returned != NEVER:
                    moves.setdefault(name, []).append(Move(call, READ, None, found))
        initial = dict(self.initial)  # type: ignore[call-overload]
        alone = len(moves) == 1 and all(call.value or call.result for call in calls)
        reached = budget.reached
        for name in sorted(moves, key=shown):
            machine = register_machine(initial.get(name), moves[name], self.step, merge=True)
            try:
                decision = search(machine, budget)
            finally:
                budget.reached = budget.reached if alone else reached
            if alone:
                return decision
            if not isinstance(decision, Linearizable):
                return Refuted(0, decision.latest)
        return None

    def machine(self, calls: list[Call]) -> Machine:
        names = {name for call in calls for name in _names(call)}
        initial: Any = self.initial
        untouched = {name: value for name, value in initial if name not in names}
        moves = []
        for call in calls:
            twin = (call.value, call.result)
            if not call.value:
                if call.returned != NEVER:
                    moves.append(Move(call, READ, twin))
            elif call.result:
                moves.append(Move(call, PARTIAL, twin))
            elif len(call.value) == len(names):
                gives = _without_nil(untouched | dict(call.value))
                moves.append(Move(call, OVERWRITE, twin, ASK, gives))
            else:
                moves.append(Move(call, TOTAL, twin))
        return Machine(initial, moves, self.step)

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call] | None:
        """Adds every transaction that could have written what a chosen one read, and so on."""
        writers: dict[Hashable, list[Call]] = {}
        for call in calls:
            for name, _ in call.value:
                writers.setdefault(name, []).append(call)
        recency = {name: Recency(changes) for name, changes in writers.items()}
        kept = dict.fromkeys(chosen)
        waiting = list(kept)
        while waiting:
            call = waiting.pop()
            for name, value in call.result:
                for source in recency[name].visible(writers[name], call) if name in writers else ():
                    if source not in kept and (name, value) in source.value:
                        kept[source] = None
                        waiting.append(source)
        return sorted(kept, key=lambda call: call.invoked)

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        """For each value read, the last call that wrote it and the first that replaced it."""
        found = []
        earlier = [other for other in calls if other is not call and other.invoked < call.returned]
        for name, value in sorted(call.result, key=shown):
            writers = [other for other in earlier if name in dict(other.value)]
            source = [other for other in writers if (name, value) in other.value][-1:]
            written = source[0].returned if source else -1
            later = [c for c in writers if written < c.invoked and c.returned < call.invoked]
            found += source + later[:1]
        return found

    def plain(self, state: Any) -> Json:
        return {name: thawed(value) for name, value in sorted(state, key=shown)}


def _name(name: Json) -> str:
    """JSON writes the keys of an object as strings, so 1 and "1" are one name."""
    return name if isinstance(name, str) else repr(thawed(frozen(name)))


def _steps(f: str, value: Json, operation: Operation) -> list[tuple[str, Hashable, Hashable]]:
    if f != "txn" and isinstance(value, dict):
        return [(f, _name(name), frozen(item)) for name, item in value.items()]
    if value is None and f == "read":
        return []
    if isinstance(value, list | tuple) and all(map(_is_step, value)):
        return [(_ACTIONS[str(step[0]).lower()], _name(step[1]), frozen(step[2])) for step in value]
    raise MisfitError(f"a {f} takes {_SHAPE}, not {shown(value)}", operation)


def _is_step(step: Json) -> bool:
    return isinstance(step, list | tuple) and len(step) == 3 and str(step[0]).lower() in _ACTIONS


def _refuse_other_steps(
    f: str, done: list[tuple[str, Hashable, Hashable]], operation: Operation
) -> None:
    """A completion is its invocation with the values read filled in."""
    asked = operation.value
    if f == "read":
        listed = asked if isinstance(asked, list | tuple | dict) else [asked]
        names = {_name(each[1] if _is_step(each) else each) for each in listed}
        # A register that is left out may be nil, and a read may show more than it was asked for.
        got = {name for _, name, _ in done}
        fits = (names <= got or got <= names) and all(step[0] == "read" for step in done)
    else:
        steps = _steps(f, asked, operation)
        if isinstance(asked, dict):
            steps, done = sorted(steps, key=shown), sorted(done, key=shown)
        # As in Knossos, a value to write may be known only on completion.
        fits = len(steps) == len(done) and all(
            (action, name) == step[:2] and (action == "read" or value in (None, step[2]))
            for (action, name, value), step in zip(steps, done, strict=True)
        )
    if not fits:
        raise MisfitError(
            f"the {f} {shown(asked)} completes as {shown(operation.result)}, which is not what "
            "was invoked. Only the values read may differ",
            operation,
        )


def _names(call: Call) -> list[Hashable]:
    return [name for pairs in (call.value, call.result) for name, _ in pairs]


def _without_nil(values: dict[Any, Hashable]) -> Pairs:
    return frozenset(pair for pair in values.items() if pair[1] is not None)

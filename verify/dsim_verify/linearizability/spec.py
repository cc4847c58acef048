"""What a model tells the checker. Its abstract methods define it; the rest is for speed."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, State
from dsim_verify.linearizability.moves import PARTIAL, READ, Machine, Move
from dsim_verify.linearizability.values import frozen, shown, thawed

# Stands for no --initial, since null is a value.
DEFAULT: Any = object()


class MisfitError(Exception):
    """An operation or an initial value makes no sense to the model. The message is the cause."""

    def __init__(self, cause: str, operation: Operation | None = None) -> None:
        super().__init__(cause)
        self.operation = operation


class Spec(ABC):
    """One object. States are hashable, and `initial` is made from --initial by the constructor."""

    name: str
    description: ClassVar[str]
    # Each function that a history may use, with the model's own name for it.
    functions: ClassVar[dict[str, str]]
    initial: State
    # What to do about a history in which no call `observes`.
    how_to_observe = "Have the clients read, also after the faults have ended"

    @abstractmethod
    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        """The `value` and `result` of the call, or MisfitError. `f` is the model's own name."""

    @abstractmethod
    def step(self, state: State, call: Call) -> Iterable[State]:
        """Every state that `call` can leave: none if the model refuses it."""

    @abstractmethod
    def refusal(self, state: State, call: Call) -> str:
        """Why `step` refuses, as a clause that tells of the state: "the register held 2, not 3"."""

    @abstractmethod
    def observes(self, call: Call) -> bool:
        """Whether a call that completed, and that `step` has accepted, could have shown a fault."""

    def rewritten(self, operations: list[Operation]) -> tuple[list[Operation], list[str]]:
        """A whole history in operations that are one call each, and any warnings."""
        return operations, []

    def calls(self, operations: Iterable[Operation]) -> list[Call]:
        """Of operations in the order of invocation. Those that failed are dropped."""
        calls = []
        functions, read = self.functions, self.read
        for op in operations:
            f = functions.get(op.f)
            if f is None:
                known = ", ".join(dict.fromkeys(functions.values()))
                raise MisfitError(f'{self.name} has no function "{op.f}", only {known}', op)
            if op.status != "fail":
                value, result = read(f, op)
                ok = op.status == "ok"
                returned: Any = op.completed if ok else NEVER
                calls.append(Call(f, value, result, ok, op.invoked, returned, op))
        return calls

    def for_key(self, key: Json) -> "Spec":
        """The object that operations with this `key` act on. Each key is checked apart."""
        return self

    def split(self, calls: list[Call]) -> Iterable[tuple["Spec", list[Call]]]:
        """Parts of one key's history that cannot affect each other."""
        return [(self, calls)]

    def shortcut(self, calls: list[Call], budget: Budget) -> Decision | None:
        """A method quicker than the search, or None if its precondition does not hold."""
        return None

    def is_read(self, call: Call) -> bool:
        """Whether the call never changes the state."""
        return False

    def machine(self, calls: list[Call]) -> Machine:
        moves = [
            Move(call, READ if self.is_read(call) else PARTIAL, twin_of(call))
            for call in calls
            if call.returned != NEVER or not self.is_read(call)
        ]
        return Machine(self.initial, moves, self.step)

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        """The state just after `call`, if that does not depend on what came before."""
        return ()

    def closure(self, chosen: Sequence[Call], calls: list[Call]) -> list[Call] | None:
        """`chosen` and those of `calls` that they could depend on, in the order of invocation.

        If `calls` are linearizable, so is the answer. So an answer that is not shows a true
        reason, and not merely a read whose write was left out. None if the model cannot tell.
        """
        return None

    def related(self, call: Call, calls: list[Call]) -> list[Call]:
        """A few calls that help a reader see why `call` is wrong, such as the write it saw."""
        return []

    def nearest(self, state: State, call: Call, unused: list[Call]) -> State:
        """`state` after those timed-out calls that bring it closer to what `call` saw."""
        return state

    def plain(self, state: State) -> Json:
        return thawed(state)

    def show(self, state: State) -> str:
        return shown(self.plain(state))


def twin_of(call: Call) -> Hashable:
    return call.f, frozen(call.value), frozen(call.result), call.has_result

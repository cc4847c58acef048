"""A lock, as in Knossos: anyone may release it while it is held."""

from collections.abc import Iterable
from typing import Any, ClassVar

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.calls import NEVER, Call, State
from dsim_verify.linearizability.moves import PARTIAL, READ, Machine, Move
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.values import shown

# The state that each function needs, and the one that it leaves.
_EFFECTS = {"acquire": ("free", "held"), "release": ("held", "free")}


class Mutex(Spec):
    name = "mutex"
    description = "A lock, with acquire and release. It starts free"
    functions: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("acquire", "lock"), "acquire"),
        **dict.fromkeys(("release", "unlock"), "release"),
    }

    def __init__(self, initial: Json = DEFAULT) -> None:
        if initial is True or initial == "held":
            self.initial = "held"
        elif initial is DEFAULT or initial is None or initial is False or initial == "free":
            self.initial = "free"
        else:
            raise MisfitError(f'a mutex starts as "free" or "held", not {shown(initial)}')

    def read(self, f: str, operation: Operation) -> tuple[Any, Any]:
        """The result is False if the call completed and says that the lock refused it."""
        return None, operation.result is not False

    def step(self, state: State, call: Call) -> Iterable[State]:
        needs, gives = _EFFECTS[call.f]
        return (gives,) if state == (needs if call.result else gives) else ()

    def refusal(self, state: State, call: Call) -> str:
        if not call.result:
            return f"the lock was {state}, so the {call.f} would have succeeded"
        return "the lock was held already" if state == "held" else "the lock was not held"

    def observes(self, call: Call) -> bool:
        return True

    def is_read(self, call: Call) -> bool:
        return not call.result

    def settles(self, call: Call) -> tuple[State] | tuple[()]:
        return (_EFFECTS[call.f][1],)

    def machine(self, calls: list[Call]) -> Machine:
        moves = [
            Move(call, PARTIAL, call.f, *_EFFECTS[call.f])
            if call.result
            else Move(call, READ, None, _EFFECTS[call.f][1])
            for call in calls
            if call.result or call.returned != NEVER
        ]
        return Machine(self.initial, moves, self.step)

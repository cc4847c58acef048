"""What the search needs to know about each call. The more a model says, the less it tries."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Final

from dsim_verify.linearizability.calls import NEVER, Call, State

# It never changes the state.
READ: Final = 0
# It is accepted in every state, and leaves the same one whatever it found.
OVERWRITE: Final = 1
# It is accepted in every state.
TOTAL: Final = 2
# Nothing is promised.
PARTIAL: Final = 3

# Stands for every state that nothing in the history can observe: until the next OVERWRITE, only
# TOTAL calls are accepted, and they lead here again.
UNSEEN: Final = object()
# In `needs` or `gives`: call the machine's `step` to find out.
ASK: Final = object()


class Move:
    __slots__ = ("bit", "call", "gives", "invoked", "kind", "needs", "returned", "twin", "until")

    def __init__(
        self, call: Call, kind: int, twin: Hashable, needs: State = ASK, gives: State = ASK
    ) -> None:
        self.call = call
        self.invoked = call.invoked
        self.returned = call.returned
        self.kind = kind
        # Equal for moves that do the same in every state.
        self.twin = twin
        # The only state that accepts it, and the state that it then leaves.
        self.needs = needs
        self.gives = gives
        # The rank after which an optional move can be of no more use. Twins have the same.
        self.until = NEVER
        self.bit = 0


@dataclass
class Machine:
    initial: State
    # In the order of invocation. Optional calls that cannot help may be left out.
    moves: list[Move]
    # The states after a move. Not asked of an OVERWRITE, or if `needs` is given.
    step: Callable[[State, Call], Iterable[State]]
    # For states that can arise only once: moves, none optional, that need that state.
    dependants: Mapping[State, list[Move]] = field(default_factory=dict)

    @cached_property
    def returns(self) -> list[Move]:
        """The moves that are not optional, in the order of return."""
        required = [move for move in self.moves if move.returned != NEVER]
        return sorted(required, key=attrgetter("returned"))

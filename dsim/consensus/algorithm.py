"""The interface between a consensus algorithm and the world."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from dsim.consensus.store import Command, Result


class Algorithm(Protocol):
    """One server, as a state machine that does no I/O.

    It is made afresh at every boot, from the Node through which it acts.
    """

    def start(self, saved: Sequence[Any]) -> None:
        """`saved` holds the records that earlier boots saved, oldest first."""

    def on_command(self, command: Command) -> None: ...

    def on_message(self, sender: str, message: Any) -> None: ...

    def on_timer(self, name: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Answer:
    number: int
    result: Result


@dataclass(frozen=True, slots=True)
class Redirect:
    number: int
    leader: str | None

"""Timers, which unlike SimPy's timeouts can be cancelled."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from dsim.kernel.mistakes import CALLBACK, refuse_if_not_run

if TYPE_CHECKING:
    from dsim.kernel.engine import Engine
    from dsim.kernel.lives import Life


class Timer:
    __slots__ = ("_callback", "_engine", "_life", "_name", "pending")

    def __init__(
        self, engine: "Engine", life: "Life", name: str, callback: Callable[[], object]
    ) -> None:
        self._engine = engine
        self._life = life
        self._name = name
        self._callback = callback
        self.pending = True

    def cancel(self) -> None:
        """Does nothing if the timer has fired or is cancelled already."""
        if self.pending:
            self.pending = False
            self._engine.note_cancelled()

    def fire(self) -> None:
        if self._life.running:
            self.pending = False
            self._engine.begin(self._life, {"kind": "timer", "name": self._name})
            if (result := self._callback()) is not None:
                refuse_if_not_run(result, self._callback, CALLBACK)
        else:
            self.pending = self._life.alive
            self._engine.hold(self._life, Timer.fire, self)

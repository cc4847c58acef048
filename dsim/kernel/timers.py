"""Timers, which unlike SimPy's timeouts can be cancelled."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from dsim.kernel.mistakes import CALLBACK, refuse_if_not_run
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.kernel.boots import Boot
    from dsim.kernel.engine import Engine


class Timer:
    __slots__ = ("_boot", "_callback", "_engine", "_name", "pending")

    def __init__(
        self, engine: "Engine", boot: "Boot", name: str | None, callback: Callable[[], object]
    ) -> None:
        if not callable(callback):
            raise UsageError(
                f"a timer's callback must be a function, not {type(callback).__name__}. "
                "Pass it without calling it, as in timer(delay, sim.stop)"
            )
        self._engine = engine
        self._boot = boot
        self._name = name
        self._callback = callback
        self.pending = True

    def cancel(self) -> None:
        """Does nothing if the timer has fired or is cancelled already."""
        if self.pending:
            self.pending = False
            self._engine._note_cancelled()

    def fire(self) -> None:
        if self._boot.running:
            self.pending = False
            if self._name is not None:
                self._engine.begin(self._boot, {"kind": "timer", "name": self._name})
            if (result := self._callback()) is not None:
                refuse_if_not_run(result, self._callback, CALLBACK)
        else:
            self.pending = self._boot.alive
            self._engine.hold(self._boot, Timer.fire, self)

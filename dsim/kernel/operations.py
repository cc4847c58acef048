"""Client operations, recorded in Jepsen's vocabulary for the linearizability checker."""

from typing import Any

from dsim.kernel.engine import Engine
from dsim_traces.errors import UsageError

_AS_INVOKED: Any = object()


class Operation:
    """An operation that has been invoked. Complete it once, with `ok`, `fail` or `info`."""

    def __init__(
        self,
        engine: Engine,
        running: dict[str | int, "Operation"],
        process: str | int,
        f: str,
        value: object,
        key: object,
    ) -> None:
        if type(process) not in (str, int) or type(f) is not str:
            raise UsageError('name the process, then the function: sim.invoke("c1", "write", 5)')
        self._engine = engine
        self._running = running
        self._boot = engine.boot
        self._process, self._f = process, f
        self._fields = {"process": process, "f": f} | ({} if key is None else {"key": key})
        self._value = value
        self._outcome: str | None = None
        if not engine.boot.alive:
            return
        if earlier := running.get(process):
            if earlier._boot.alive:
                raise UsageError(
                    f"{process} invokes {f} while its {earlier._f} is open. Complete that one "
                    "first (info() if nobody knows how it ended), or use another process"
                )
            earlier.info()  # A crash cut it off.
        self._emit("invoke", value)
        running[process] = self
        engine.properties.has_operations = True

    def ok(self, value: object = _AS_INVOKED) -> None:
        """It happened. A read passes what it saw."""
        self._complete("ok", self._value if value is _AS_INVOKED else value)

    def fail(self) -> None:
        """It did not happen, and never will."""
        self._complete("fail", self._value)

    def info(self) -> None:
        """Nobody knows: it may take effect at any later time, or never."""
        self._complete("info", self._value)

    def _complete(self, outcome: str, value: object) -> None:
        if not self._engine.boot.alive:
            return
        if self._outcome is not None:
            raise UsageError(
                f"the {self._f} of {self._process} is completed twice: "
                f"with {self._outcome}(), then with {outcome}()"
            )
        self._emit(outcome, value)
        self._outcome = outcome
        del self._running[self._process]

    def _emit(self, event: str, value: object) -> None:
        # Histories have only one kind of sequence.
        value = list(value) if type(value) is tuple else value
        self._engine.emit(event, {**self._fields, "value": value})

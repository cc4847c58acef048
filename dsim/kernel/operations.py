"""Client operations, recorded in Jepsen's vocabulary for the linearizability checker."""

from typing import Any

from dsim.kernel.engine import Engine

_AS_INVOKED: Any = object()


class Operation:
    """An operation that has been invoked. Complete it once, with `ok`, `fail` or `info`."""

    def __init__(
        self, engine: Engine, process: str | int, f: str, value: object, key: object
    ) -> None:
        self._engine = engine
        self._fields = {"process": process, "f": f} | ({} if key is None else {"key": key})
        self._value = value
        self._emit("invoke", value)

    def ok(self, value: object = _AS_INVOKED) -> None:
        """It happened. A read passes what it saw."""
        self._emit("ok", self._value if value is _AS_INVOKED else value)

    def fail(self) -> None:
        """It did not happen, and never will."""
        self._emit("fail", self._value)

    def info(self) -> None:
        """Nobody knows: it may take effect at any later time, or never."""
        self._emit("info", self._value)

    def _emit(self, event: str, value: object) -> None:
        # Histories have only one kind of sequence.
        value = list(value) if type(value) is tuple else value
        self._engine.emit(event, {**self._fields, "value": value})

"""The public names with which users write a model of their own."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any

from dsim_traces.errors import UsageError


class Refuse(Exception):
    """Raise or return it from a step that cannot happen. Its text is the reason."""


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """An object as one client alone would see it.

    `step(state, op)` returns the next state and changes nothing. `op` has `f`, `value`, `result`,
    `key`, `process` and `timed_out`.
    """

    initial: Any
    step: Callable[[Any, Any], Any]
    _: KW_ONLY
    # Operations for which this differs act on separate objects.
    key: Callable[[Any], Any] | None = None
    # Functions that never change the state. Naming them makes a check much quicker.
    reads: Collection[str] = ()

    def __post_init__(self) -> None:
        if not callable(self.step):
            raise UsageError("a Model takes the initial state, then a function step(state, op)")
        if self.key is not None and not callable(self.key):
            raise UsageError("the key of a Model is a function, such as lambda op: op.key")

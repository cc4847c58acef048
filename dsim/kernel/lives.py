"""Who owns a process or a timer, and so what ends with a crash."""

from collections.abc import Callable, Generator
from functools import cache
from opcode import opmap
from types import CodeType
from typing import Any, Protocol

Code = Generator[Any, Any, Any]
# An entry taken out of the queue: the step that caused it, its action and the argument.
Held = tuple[int, Callable[[Any], None], Any]


class Clock(Protocol):
    def now(self) -> float: ...

    def monotonic(self) -> float: ...


class Life:
    """One boot of a host, or with no node, the scenario itself. What it starts belongs to it."""

    __slots__ = ("alive", "clock", "code", "held", "node", "on_end", "on_wait", "running")

    def __init__(self, node: str | None) -> None:
        self.node = node
        self.clock: Clock | None = None
        self.alive = True
        # Alive and not paused. What falls due during a pause is held.
        self.running = True
        self.held: list[Held] = []
        # The generators of its unfinished processes. A dict keeps their order.
        self.code: dict[Code, None] = {}
        # Called whenever one of its processes has begun to wait.
        self.on_wait: Callable[[], None] | None = None
        # Called within the step that ends it.
        self.on_end: Callable[[], None] | None = None


def has_clean_up(code: Any) -> bool:
    """Whether closing this generator could run a `finally`, an `except` or an `__exit__`."""
    while code is not None:
        if not hasattr(code, "gi_code") or _has_handler(code.gi_code):
            return True
        code = code.gi_yieldfrom
    return False


@cache
def _has_handler(code: CodeType) -> bool:
    return opmap["PUSH_EXC_INFO"] in code.co_code[::2]

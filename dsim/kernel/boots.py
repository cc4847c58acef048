"""Who owns a process or a timer, and so what ends with a crash."""

import sys
from collections.abc import Callable, Generator
from functools import cache
from itertools import count
from opcode import opmap
from types import CodeType, FrameType
from typing import Any, Protocol, TypeVar

from dsim.patching.ownership import is_machinery

Code = Generator[Any, Any, Any]
# An entry taken out of the queue: the step that caused it, its action and the argument.
Held = tuple[int, Callable[[Any], None], Any]

T = TypeVar("T")

_GENTLE_CLOSES = 20
_MAX_CLOSES = 100


class Clock(Protocol):
    def now(self) -> float: ...

    def monotonic(self) -> float: ...


class Slots:
    """Where a higher layer keeps its state for a boot, a host or a run, under the state's class."""

    def __init__(self) -> None:
        self._values: dict[type, Any] = {}

    def find(self, kind: type[T]) -> T | None:
        return self._values.get(kind)

    def put(self, kind: type[T], value: T) -> T:
        self._values[kind] = value
        return value


class Boot:
    """One boot of a host, or with no node, the scenario itself. What it starts belongs to it."""

    __slots__ = (
        *("alive", "block", "clock", "code", "held", "node"),
        *("on_end", "on_signal", "on_wait", "running", "slots"),
    )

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
        # Called in order, within the step that ends it.
        self.on_end: list[Callable[[], None]] = []
        # A runtime whose code can handle signals sets this. It is given the signal's number.
        self.on_signal: Callable[[int], None] | None = None
        # A runtime whose code blocks sets this. When that code calls `host.sleep`, `host.receive`
        # or `disk.sync`, this gets the event, and the call returns whatever this returns.
        self.block: Callable[[Any], Any] | None = None
        self.slots = Slots()


def close_for_good(code: Any) -> None:
    """Closes a generator or a coroutine, even one that loops around a bare `except:`.

    Left open, that would spin for ever when it is collected.
    """
    outer = sys.gettrace()
    for attempt in range(_MAX_CLOSES):
        # Each wait in a `finally` block takes another try. After many, it is thrown out by force.
        if is_forced := attempt >= _GENTLE_CLOSES:
            sys.settrace(_raising_at_line(attempt % _GENTLE_CLOSES))
        try:
            code.close()
        except BaseException:
            continue
        else:
            return
        finally:
            if is_forced:
                sys.settrace(outer)


def _raising_at_line(number: int) -> Any:
    """One of the first lines to be run is in the handler, and so outside its `try`."""
    lines = count()

    def trace(frame: FrameType, event: str, _: object) -> Any:
        if event == "line" and next(lines) == number:
            raise GeneratorExit
        return None if is_machinery(frame) else trace

    return trace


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

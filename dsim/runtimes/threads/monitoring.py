"""Hears of each start of the user's and libraries' functions, through `sys.monitoring`.

A change to the events of the whole process has Python instrument every function anew, dsim's own
too, which is a fifth of the cost of a short run. So a search leaves the events on between runs.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from dsim.patching.addresses import address_hash
from dsim.patching.lingering import undo_soon
from dsim.runtimes.threads.owners import Analysis, analysed, analysis_of
from dsim_traces.errors import UsageError

# Python 3.11 lacks it.
monitoring: Any = getattr(sys, "monitoring", None)
# To hear of this many starts costs less than to turn them off, and on again for the next run.
_CHEAP_STARTS = 1_000


class Tool:
    """Its `on_start` is called at least for the first start of each function in each use."""

    def __init__(self) -> None:
        self.id = _free_id()
        self.on_start: Callable[[Analysis], None] | None = None
        self._starts = 0
        events = monitoring.events
        for event in events.PY_START, events.PY_RESUME:
            monitoring.register_callback(self.id, event, self._hear)
        monitoring.set_events(self.id, events.PY_START | events.PY_RESUME)
        monitoring.restart_events()  # An earlier owner of the id has turned most of them off.

    def renew(self) -> None:
        if self._starts > _CHEAP_STARTS:
            monitoring.restart_events()
        self._starts = 0

    def free(self) -> None:
        events = monitoring.events
        monitoring.set_events(self.id, 0)
        for event in events.PY_START, events.PY_RESUME, events.INSTRUCTION:
            monitoring.register_callback(self.id, event, None)
        monitoring.free_tool_id(self.id)

    def _hear(self, code: CodeType, _: int) -> object:
        analysis = analysed.get(address_hash(code)) or analysis_of(sys._getframe(1))
        if analysis.role not in ("user", "library"):
            return monitoring.DISABLE
        if (on_start := self.on_start) is not None:
            on_start(analysis)
        self._starts += 1
        return monitoring.DISABLE if self._starts > _CHEAP_STARTS else None


_idle: list[Tool] = []


@contextmanager
def tool_in_use(
    on_start: Callable[[Analysis], None], on_instruction: Callable[[CodeType, int], object]
) -> Iterator[Tool]:
    try:
        tool = _idle.pop()
    except IndexError:
        tool = Tool()
    try:
        monitoring.register_callback(tool.id, monitoring.events.INSTRUCTION, on_instruction)
        tool.renew()
        tool.on_start = on_start
        yield tool
    finally:
        tool.on_start = None
        monitoring.register_callback(tool.id, monitoring.events.INSTRUCTION, None)
        _idle.append(tool)
        undo_soon(_free_idle_tools)


def _free_idle_tools() -> None:
    with suppress(IndexError):  # Another real thread may take the last.
        while True:
            _idle.pop().free()


def _free_id() -> int:
    """3 and 4 have no use assigned to them."""
    for number in 3, 4, 5, 2:
        with suppress(ValueError):
            monitoring.use_tool_id(number, "dsim")
            return number
    raise UsageError("threads cannot be simulated while other tools use all of sys.monitoring")

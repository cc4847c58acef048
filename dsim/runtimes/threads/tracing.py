"""Has running code report the sites that it reaches.

From Python 3.12, `sys.monitoring` reports only the instructions that are sites. Python 3.11 has
only `sys.settrace`, which reports all of a function's instructions, and is several times slower.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any

from dsim.runtimes.threads.owners import Analysis, analysed, analysis_of
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.thread import running
from dsim_traces.errors import UsageError


class _Opcodes:
    """The trace function belongs to the real thread, so it is set at each switch."""

    def __init__(self, *, libraries: bool) -> None:
        self._libraries = libraries

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        analysis = analysed.get(id(frame.f_code)) or analysis_of(frame)
        if not _is_watched(analysis, self._libraries):
            return None
        frame.f_trace_lines = False
        frame.f_trace_opcodes = True
        if analysis.on_opcode is None:
            analysis.on_opcode = _opcode_reporter(analysis)
        return analysis.on_opcode

    @property
    def function(self) -> Any:
        return self.on_call

    def watch_running_frames(self) -> None:
        for frame, _ in walk_stack(sys._getframe()):
            if frame.f_trace is None:
                frame.f_trace = self.on_call(frame, "call", None)

    @contextmanager
    def installed(self) -> Iterator[None]:
        yield


def _opcode_reporter(analysis: Analysis) -> Callable[[FrameType, str, object], Any]:
    site_at = analysis.sites.get

    def on_opcode(frame: FrameType, event: str, _: object) -> Any:
        if (site := site_at(frame.f_lasti)) and event == "opcode" and (thread := running.thread):
            thread.reach(site)
        return on_opcode

    return on_opcode


def _is_watched(analysis: Analysis, libraries: bool) -> bool:
    return analysis.role == "user" or (libraries and analysis.role == "library")


if sys.version_info >= (3, 12):
    from sys import monitoring

    class _Monitoring:
        function = None

        def __init__(self, *, libraries: bool) -> None:
            self._libraries = libraries
            self._watched: list[CodeType] = []
            self._tool = 0
            self._latest: tuple[CodeType | None, dict[int, Site]] = None, {}

        def watch_running_frames(self) -> None:
            for frame, _ in walk_stack(sys._getframe()):
                self._watch(frame)

        @contextmanager
        def installed(self) -> Iterator[None]:
            events = monitoring.events
            callbacks = {
                events.PY_START: self._on_start,
                events.PY_RESUME: self._on_start,
                events.INSTRUCTION: self._on_instruction,
            }
            self._tool = tool = _free_tool()
            try:
                for event, callback in callbacks.items():
                    monitoring.register_callback(tool, event, callback)
                monitoring.set_events(tool, events.PY_START | events.PY_RESUME)
                monitoring.restart_events()  # An earlier run has turned most of them off.
                yield
            finally:
                monitoring.set_events(tool, 0)
                while self._watched:
                    monitoring.set_local_events(tool, self._watched.pop(), 0)
                for event in callbacks:
                    monitoring.register_callback(tool, event, None)
                monitoring.free_tool_id(tool)

        def _on_start(self, code: CodeType, _: int) -> object:
            self._watch(sys._getframe(1))
            return monitoring.DISABLE

        def _watch(self, frame: FrameType) -> None:
            code = frame.f_code
            if _is_watched(analysis_of(frame), self._libraries):
                self._watched.append(code)
                monitoring.set_local_events(self._tool, code, monitoring.events.INSTRUCTION)

        def _on_instruction(self, code: CodeType, offset: int) -> object:
            # Even `id` is slow here, since it calls the audit hooks.
            latest, sites = self._latest
            if code is not latest:
                sites = (analysed.get(id(code)) or analysis_of(sys._getframe(1))).sites
                self._latest = code, sites
            if (site := sites.get(offset)) is None:
                return monitoring.DISABLE
            if (thread := running.thread) and thread.is_traced:
                thread.reach(site)
            return None

    def _free_tool() -> int:
        """3 and 4 have no use assigned to them."""
        for tool in 3, 4, 5, 2:
            with suppress(ValueError):
                monitoring.use_tool_id(tool, "dsim")
                return tool
        raise UsageError("threads cannot be simulated while other tools use all of sys.monitoring")

    Tracer = _Monitoring
else:
    Tracer = _Opcodes

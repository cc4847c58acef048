"""Has running code report the sites that it reaches.

From Python 3.12, `sys.monitoring` reports only the instructions that are sites. Python 3.11 has
only `sys.settrace`, which reports all of a function's instructions, and is several times slower.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import CodeType, FrameType
from typing import Any

from dsim.patching.addresses import address_hash
from dsim.runtimes.threads.owners import Analysis, analysed, analysis_of
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.thread import running


class _Opcodes:
    """The trace function belongs to the real thread, so it is set at each switch."""

    def __init__(self, *, libraries: bool) -> None:
        self._libraries = libraries

    def on_call(self, frame: FrameType, event: str, _: object) -> Any:
        analysis = analysed.get(address_hash(frame.f_code)) or analysis_of(frame)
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

    from dsim.runtimes.threads.monitoring import tool_in_use

    class _Monitoring:
        function = None

        def __init__(self, *, libraries: bool) -> None:
            self._libraries = libraries
            self._watched: set[Analysis] = set()
            self._tool = 0
            self._latest: tuple[CodeType | None, dict[int, Site]] = None, {}

        def watch_running_frames(self) -> None:
            frame: FrameType | None = sys._getframe(1)
            while frame is not None:
                self._watch(analysis_of(frame))
                frame = frame.f_back

        @contextmanager
        def installed(self) -> Iterator[None]:
            with tool_in_use(self._watch, self._on_instruction) as tool:
                self._tool = tool.id
                try:
                    yield
                finally:
                    tool.on_start = None
                    while self._watched:
                        monitoring.set_local_events(tool.id, self._watched.pop().code, 0)

        def _watch(self, analysis: Analysis) -> None:
            if analysis not in self._watched and _is_watched(analysis, self._libraries):
                self._watched.add(analysis)
                monitoring.set_local_events(
                    self._tool, analysis.code, monitoring.events.INSTRUCTION
                )

        def _on_instruction(self, code: CodeType, offset: int) -> object:
            latest, sites = self._latest
            if code is not latest:
                sites = (analysed.get(address_hash(code)) or analysis_of(sys._getframe(1))).sites
                self._latest = code, sites
            if (site := sites.get(offset)) is None:
                return monitoring.DISABLE
            if (thread := running.thread) and thread.is_traced:
                thread.reach(site)
            return None

    Tracer = _Monitoring
else:
    Tracer = _Opcodes

"""Lets a debugger follow simulated threads, which need `sys.settrace` too on Python 3.11.

So the debugger is never installed. One function gets all events, and passes lines to the debugger
and instructions to the threads' own tracer. The replay then goes on as it was recorded.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType
from typing import Any

from dsim.patching.current import suspended
from dsim.runtimes.threads.thread import Thread, debuggers, running


class ThreadFollower:
    """`on_turn` is called in a thread as it gets or gives up its turn, with its innermost frame."""

    def __init__(
        self,
        is_own: Callable[[FrameType], bool],
        on_turn: Callable[[Thread, FrameType | None], None],
        on_event: Callable[[FrameType, str, Any], object],
    ) -> None:
        self._is_own, self._on_turn, self._on_event = is_own, on_turn, on_event
        self._terminal = sys.stdin, sys.stdout, sys.stderr

    @contextmanager
    def following(self) -> Iterator[None]:
        outer = sys.gettrace()
        debuggers.append(self._join_in)
        try:
            yield
        finally:
            debuggers.remove(self._join_in)
            sys.settrace(outer)

    @contextmanager
    def at_terminal(self) -> Iterator[None]:
        """A program has streams of its own, and what the user evaluates must pass no site."""
        own, tracing = (sys.stdin, sys.stdout, sys.stderr), sys.gettrace()
        sys.stdin, sys.stdout, sys.stderr = self._terminal
        sys.settrace(None)
        try:
            with suspended():
                yield
        finally:
            sys.stdin, sys.stdout, sys.stderr = own
            sys.settrace(tracing)

    def _join_in(self, thread: Thread) -> None:
        frames = [frame for frame, _ in walk_stack(sys._getframe()) if self._is_own(frame)]
        for frame in frames:
            frame.f_trace = self._on_call(frame, "resume", None)
        sys.settrace(self._on_call)
        self._on_turn(thread, frames[0] if frames else None)
        if thread.error is not None and not thread.is_traced:
            # It has ended. Python 3.15 crashes if its error is raised again while this is set.
            sys.settrace(None)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        thread = running.thread
        if thread is None:
            return None
        tracer = thread.process.trace_function if thread.is_traced else None
        on_opcode = tracer and tracer(frame, "call", None)
        if not self._is_own(frame):
            return on_opcode
        frame.f_trace_lines = True

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event != "opcode":
                self._on_event(frame, event, argument)
            elif on_opcode:
                on_opcode(frame, event, argument)
            return frame.f_trace  # It is replaced whenever the thread has lost its turn.

        return on_event

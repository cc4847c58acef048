"""Stops a replay in the debugger: at the first line of a chosen step, or where that step raised."""

import pdb
import sys
from contextlib import AbstractContextManager
from itertools import islice
from types import FrameType, TracebackType
from typing import Any

from dsim.kernel.exceptions import frames_of, summary
from dsim.patching.current import current
from dsim.patching.ownership import MACHINERY, is_machinery, shows_code_under_test
from dsim.runs.runner import FilePath, Run
from dsim.runs.thread_debugger import ThreadFollower
from dsim.runtimes.threads.thread import Thread, running
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source
from dsim_traces.steps import Step

# It only passes messages and time-outs on to the algorithm, which is what people came to see.
_DRIVER = "dsim.consensus.node"


class _Debugger(pdb.Pdb):
    def __init__(self) -> None:
        super().__init__(nosigint=True, skip=[f"{prefix}*" for prefix in MACHINERY])

    def interaction(self, *where: Any) -> None:
        """Quitting interrupts, since BdbQuit would pass for an exception in simulated code."""
        super().interaction(*where)
        if self.quitting:
            raise KeyboardInterrupt


class _ThreadDebugger(_Debugger):
    """It is fed the events of all threads, and leaves the trace functions alone."""

    def __init__(self, follower: ThreadFollower) -> None:
        with follower.at_terminal():
            super().__init__()
        self._follower = follower
        self.reset()
        self.botframe = sys._getframe()  # No thread has this one, so `continue` stops in none.

    def interaction(self, *where: Any) -> None:
        with self._follower.at_terminal():
            super().interaction(*where)

    def get_stack(self, frame: Any, traceback: Any) -> Any:
        stack, position = super().get_stack(frame, traceback)
        shown = [each for each in stack if not is_machinery(each[0])]
        return (shown, len(shown) - 1) if shown else (stack, position)

    def set_continue(self) -> None:
        self._set_stopinfo(self.botframe, None, -1)  # type: ignore[attr-defined]


class Breakpoint:
    def __init__(self, trace: FilePath, step: int) -> None:
        self.stopped = False
        self._step = step
        with Source(trace) as source:
            reader = TraceReader(source, partial=True)
            body = next(islice(reader.bodies(), step - 1, None), None)
            self._recorded = None if body is None else reader.parse(body)
        effects = self._recorded["effects"] if self._recorded else []
        self._raised = any(effect.keys() == {"raised"} for effect in effects)
        self._outer = sys.gettrace()
        self._in_threads: _ThreadDebugger | None = None

    def attach(self, run: Run) -> AbstractContextManager[None]:
        """Execute the run within what it returns."""
        self._engine = run.sim.engine
        self._package = str(run.recipe.scenario.function.__module__).partition(".")[0]
        self._engine.log.observers.append(self._after_step)
        self._follower = ThreadFollower(self._is_own, self._on_turn, self._on_thread_event)
        self._arm()
        return self._follower.following()

    def why_not_stopped(self) -> str:
        if self._recorded is None or self._engine.log.count < self._step:
            return f"The replay did not reach step {self._step:,}, so the debugger did not open."
        return (
            f"Step {self._step:,} ({self._recorded['kind']}) runs none of the scenario's code, "
            "so the debugger did not open. `dsim show` lists the steps around it."
        )

    def _arm(self) -> None:
        if self._engine.log.count == max(1, self._step - 1) and not self._raised:
            sys.settrace(self._watch)

    def _after_step(self, step: Step, *_: bytes) -> None:
        if step["step"] != self._step:
            self._arm()
            return
        sys.settrace(self._outer)
        if self._engine.error is not None and not (self._raised and self.stopped):
            self._post_mortem(self._engine.error, _Debugger())

    def _is_due(self) -> bool:
        log = self._engine.log
        return not self.stopped and log.current is not None and log.count == self._step

    def _on_turn(self, thread: Thread, frame: FrameType | None) -> None:
        if not self._is_due():
            return
        if not self._raised and frame is not None:
            self._stop_in_thread(frame)
        elif self._raised and thread.error is not None:
            self._post_mortem(thread.error, _ThreadDebugger(self._follower))

    def _on_thread_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if self._in_threads is not None:
            if current.run is not None and self._engine.boot.alive:
                self._in_threads.trace_dispatch(frame, event, argument)
        elif event == "line" and self._is_due() and not self._raised:
            self._stop_in_thread(frame)

    def _stop_in_thread(self, frame: FrameType) -> None:
        assert running.thread is not None
        self.stopped = True
        self._in_threads = debugger = _ThreadDebugger(self._follower)
        debugger.message(f"Step {self._step:,} runs the thread {running.thread.name}.")
        debugger.enterframe = frame  # type: ignore[attr-defined]
        debugger.interaction(frame, None)

    def _watch(self, frame: FrameType, event: str, argument: object) -> Any:
        if not self._is_due() or not self._is_own(frame):
            return None
        if frame.f_globals["__name__"] == _DRIVER:
            return None
        # Waiting for a line lets `message = yield ...` finish, so that the message is a local.
        if event not in ("line", "return"):
            return self._watch
        self.stopped = True
        debugger = _Debugger()
        debugger.set_trace(frame)
        return debugger.trace_dispatch(frame, event, argument)

    def _post_mortem(self, error: BaseException, debugger: _Debugger) -> None:
        traceback = None
        for frame, line in reversed(frames_of(error)):
            if self._is_own(frame):
                traceback = TracebackType(traceback, frame, frame.f_lasti, line)
        if traceback is not None:
            self.stopped = True
            debugger.message(f"Step {self._step:,} raised {summary(error)!r}. Post-mortem:")
            debugger.reset()
            debugger.interaction(None, traceback)

    def _is_own(self, frame: FrameType) -> bool:
        return shows_code_under_test(frame, self._package)

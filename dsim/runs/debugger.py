"""Stops a replay in the debugger: at the first line of a chosen step, or where that step raised."""

import pdb
import sys
from itertools import islice
from types import FrameType, TracebackType
from typing import Any

from dsim.kernel.exceptions import frames_of, summary
from dsim.patching.ownership import MACHINERY, is_under_test
from dsim.runs.runner import FilePath, Run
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

    def attach(self, run: Run) -> None:
        self._engine = run.sim.engine
        self._package = str(run.recipe.scenario.function.__module__).partition(".")[0]
        self._engine.log.observers.append(self._after_step)
        self._arm()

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
        if self._engine.error is not None:
            self._post_mortem(self._engine.error)

    def _watch(self, frame: FrameType, event: str, argument: object) -> Any:
        log = self._engine.log
        if self.stopped or not log.current or log.count != self._step or not self._is_own(frame):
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

    def _post_mortem(self, error: BaseException) -> None:
        traceback = None
        for frame, line in reversed(frames_of(error)):
            if self._is_own(frame):
                traceback = TracebackType(traceback, frame, frame.f_lasti, line)
        if traceback is not None:
            self.stopped = True
            debugger = _Debugger()
            debugger.message(f"Step {self._step:,} raised {summary(error)!r}. Post-mortem:")
            debugger.reset()
            debugger.interaction(None, traceback)

    def _is_own(self, frame: FrameType) -> bool:
        # The methods that `dataclass` writes have no source to show.
        generated = frame.f_code.co_filename.startswith("<")
        return not generated and is_under_test(frame.f_globals, self._package)

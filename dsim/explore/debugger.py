"""Stops a replay in the debugger, at the first line of simulated code in a chosen step."""

import pdb
import sys
from types import FrameType
from typing import Any

from dsim.explore.runner import Run
from dsim.kernel.exceptions import is_machinery


class _Debugger(pdb.Pdb):
    def interaction(self, *where: Any) -> None:
        """Quitting interrupts, since BdbQuit would pass for an exception in simulated code."""
        super().interaction(*where)
        if self.quitting:
            raise KeyboardInterrupt


def break_at(step: int, run: Run) -> None:
    log = run.sim.engine.log

    def watch(frame: FrameType, event: str, argument: object) -> None:
        module = str(frame.f_globals.get("__name__")).partition(".")[0]
        foreign = module in sys.stdlib_module_names or module.startswith("dsim_")
        if log.current and log.count == step and not foreign and not is_machinery(frame):
            _Debugger(nosigint=True).set_trace(frame)

    def arm(*_: object) -> None:
        if log.count == step - 1:
            sys.settrace(watch)
        elif log.count == step and sys.gettrace() is watch:
            sys.settrace(None)

    if step == 1:
        sys.settrace(watch)
    log.observers.append(arm)

"""Refuses the calls that would end or copy the process, and warns of real threads."""

import os
import sys
import threading
from collections.abc import Iterator
from functools import wraps
from traceback import walk_stack
from typing import Any

from dsim.patching.current import ActiveRun, active_runs, current
from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import Owner, owner_of_code
from dsim.patching.patcher import Patch, during_runs
from dsim.patching.refusals import refuse

_ENDS_PROCESS = "would end dsim itself. To end a host, return or call host.crash()"
_COPIES_PROCESS = "would copy dsim itself. Make the other process a host"
# The other os.exec* and os.spawn* functions, and multiprocessing, call these.
_REFUSED = {
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), _ENDS_PROCESS),
    **dict.fromkeys(("fork", "forkpty"), _COPIES_PROCESS),
}
_REAL_THREAD = (
    "started a real thread. It is outside the simulation, so what it does may not replay. "
    "Start threads from a host that is a plain function or an `async def`."
)


def _is_called_by_user() -> bool:
    """Frames beyond dsim's own belong to whoever started the run."""
    for frame, _ in walk_stack(sys._getframe(3)):
        owner = owner_of_code(frame.f_code, frame.f_globals)
        if owner in (Owner.USER, Owner.DSIM):
            return owner is Owner.USER
    return False


def _start_real_thread(run: ActiveRun, thread: threading.Thread) -> None:
    """A simulated thread never comes here."""
    if run.sim.engine.boot.node is not None and not is_importing_library():
        where = f"A generator or a timer's callback on {run.sim.engine.boot.node}"
        run.sim.warn(f"{where} {_REAL_THREAD}")
    elif not is_importing_library() and _is_called_by_user():
        run.sim.warn(f"The scenario's own code {_REAL_THREAD}")
    _real_start(thread)


_real_start = threading.Thread.start


def process_patches() -> Iterator[Patch]:
    yield from (_refusing(name) for name in _REFUSED if hasattr(os, name))
    yield during_runs(threading.Thread, "start", _start_real_thread, copies=False)


def _refusing(name: str) -> Patch:
    real = getattr(os, name)

    @wraps(real)
    def stand_in(*arguments: Any, **keywords: Any) -> Any:
        run = current.run
        if run is None and _REFUSED[name] is _ENDS_PROCESS:
            run = next(filter(_may_have_started_this_thread, active_runs), None)
        if run is None:
            return real(*arguments, **keywords)
        return refuse(run, f"os.{name}() {_REFUSED[name]}")

    return Patch(os, name, staticmethod(stand_in), copies=True)


def _may_have_started_this_thread(run: ActiveRun) -> bool:
    return threading.current_thread() not in run.older_threads and os.getpid() == run.process

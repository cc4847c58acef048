"""Refuses the calls that would end or copy the process, or give a host a real thread."""

import os
import threading
from collections.abc import Iterator
from functools import wraps
from typing import Any

from dsim.patching.current import ActiveRun, active_runs, current
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Patch, during_runs
from dsim.patching.refusals import refusal, refuse

_ENDS_PROCESS = "would end dsim itself. To end a host, return or call host.crash()"
_COPIES_PROCESS = "would copy dsim itself. Make the other process a host"
# The other os.exec* and os.spawn* functions, and multiprocessing, call these.
_REFUSED = {
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), _ENDS_PROCESS),
    **dict.fromkeys(("fork", "forkpty"), _COPIES_PROCESS),
}


def _start_real_thread(run: ActiveRun, thread: threading.Thread) -> None:
    """A simulated thread never comes here. The scenario's own set-up may start real ones."""
    if run.sim.engine.boot.node is not None and not is_importing_library():
        raise refusal(
            "threading.Thread.start() in a generator or a timer's callback",
            "Start threads from a host that is a plain function or an `async def`",
        )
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

"""Refuses the calls that would end or copy the process."""

import os
import threading
from collections.abc import Iterator
from functools import wraps
from typing import Any

from dsim.patching.current import ActiveRun, active_runs, current
from dsim.patching.patcher import Patch
from dsim.patching.refusals import refuse

_ENDS_PROCESS = "would end dsim itself. To end a host, return or call host.crash()"
_COPIES_PROCESS = "would copy dsim itself. Make the other process a host"
# The other os.exec* and os.spawn* functions, and multiprocessing, call these.
_REFUSED = {
    **dict.fromkeys(("_exit", "abort", "execv", "execve"), _ENDS_PROCESS),
    **dict.fromkeys(("fork", "forkpty"), _COPIES_PROCESS),
}


def process_patches() -> Iterator[Patch]:
    return (_refusing(name) for name in _REFUSED if hasattr(os, name))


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

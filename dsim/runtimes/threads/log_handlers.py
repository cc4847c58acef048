"""Keeps a logging handler that a simulated process has made inside the simulation.

Handlers run with the real clock, files and network, which is right for those of pytest or of the
scenario. A program's own would rotate real files, or send its records to a real address.
"""

import logging
from typing import Any

from dsim.patching.current import active_runs, current
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.threads.thread import running

_MARK = "_dsim_is_simulated"


def _begin(handler: logging.Handler, /, *arguments: Any, **keywords: Any) -> None:
    _BEGIN.displaced(handler, *arguments, **keywords)
    # A plain StreamHandler only writes to a stream that is open already, whichever kind that is.
    is_plain = type(handler) is logging.StreamHandler
    if running.thread is not None and current.run and not (is_plain or is_importing_library()):
        setattr(handler, _MARK, True)


def _handle(handler: logging.Handler, record: logging.LogRecord) -> Any:
    thread, outer = running.thread, current.run
    if (
        thread is not None and thread.is_doomed
    ):  # A real thread would not have logged its unwinding.
        return False
    if thread is None or not vars(handler).get(_MARK):
        return _HANDLE.displaced(handler, record)
    current.run = next((run for run in active_runs if run.sim is thread.process.host.sim), outer)
    try:
        return _HANDLE.displaced(handler, record)
    finally:
        current.run = outer


_BEGIN = Patch(logging.Handler, "__init__", _begin)
_HANDLE = Patch(logging.Handler, "handle", _handle)
LOG_HANDLERS = Group("logging handlers", lambda: [_BEGIN, _HANDLE])

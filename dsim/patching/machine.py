"""Shows simulated threads the same machine everywhere: process ids, processors and clocks."""

import errno
import os
import sched
import signal
import socketserver
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import Owner, owner_of_module
from dsim.patching.patcher import Group, Patch, real_of
from dsim.patching.refusals import refusal

PROCESSORS = 4
# Linux gives out no id this high, so a signal that is sent to one reaches no real process.
PARENT_ID = 2**22 + 1


class _ProcessId:
    def __init__(self, number: int) -> None:
        self.number = number


def process_id(run: ActiveRun) -> int:
    """That of the boot which is running."""
    engine = run.sim.engine
    if (own := engine.boot.slots.find(_ProcessId)) is None:
        last = engine.slots.find(_ProcessId) or engine.slots.put(_ProcessId, _ProcessId(PARENT_ID))
        last.number += 1
        own = engine.boot.slots.put(_ProcessId, _ProcessId(last.number))
    return own.number


def _for_programs(name: str, simulated: Callable[..., object]) -> Patch:
    real = real_of(getattr(os, name))

    @wraps(real)
    def either(*arguments: Any, **keywords: Any) -> Any:
        run = current.run
        if run is None or run.thread is None or _needs_the_truth(name):
            return real(*arguments, **keywords)
        return simulated(run, *arguments, **keywords)

    return Patch(os, name, staticmethod(either), copies=True)


def _needs_the_truth(name: str) -> bool:
    """dsim and `logging` ask about the real process, and so does a library that is imported."""
    names = sys._getframe(2).f_globals
    if name == "getpid" and (is_importing_library() or names.get("__name__") == "logging"):
        return True
    return owner_of_module(names) is Owner.DSIM


def _kill(run: ActiveRun, process: int, number: int, /) -> None:
    if process in (0, process_id(run)):
        signal.raise_signal(number)
    elif number:
        raise refusal("os.kill() of another process", "Use host.signal() in the scenario")
    elif process != PARENT_ID:  # A host has no other process, as a stale lock file may name.
        raise ProcessLookupError(errno.ESRCH, os.strerror(errno.ESRCH))


def _is_in_thread() -> bool:
    return current.run is not None and current.run.thread is not None


_real_monotonic, _real_sleep = real_of(time.monotonic), real_of(time.sleep)


def _monotonic() -> float:
    """Outside simulated threads, the standard library's copies time real waits."""
    now: float = time.monotonic() if _is_in_thread() else _real_monotonic()
    return now


def _sleep(seconds: float) -> None:
    (time.sleep if _is_in_thread() else _real_sleep)(seconds)


def _begin_scheduler(self: Any, timefunc: Any = _monotonic, delayfunc: Any = _sleep) -> None:
    _SCHEDULER.displaced(self, timefunc, delayfunc)


_SCHEDULER = Patch(sched.scheduler, "__init__", _begin_scheduler)
_ANSWERS: dict[str, Callable[..., object]] = {
    "getpid": process_id,
    "kill": _kill,
    "killpg": _kill,
    "getpgrp": process_id,
    "getpgid": lambda run, pid: process_id(run),
    "getppid": lambda _: PARENT_ID,
    "cpu_count": lambda _: PROCESSORS,
    "process_cpu_count": lambda _: PROCESSORS,
    "sched_getaffinity": lambda _, pid: set(range(PROCESSORS)),
}


def _patches() -> Iterator[Patch]:
    yield from (_for_programs(name, each) for name, each in _ANSWERS.items() if hasattr(os, name))
    yield _SCHEDULER
    for home, name in (sched, "_time"), (socketserver, "time"), (subprocess, "_time"):
        yield Patch(home, name, _monotonic)


# A pool is shut down only if its kept copy of `getpid` agrees with the one in `os`.
MACHINE = Group("the machine", _patches, also_in=("multiprocessing.util",))

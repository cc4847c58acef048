"""The way from a program into this package.

A thread keeps its turn while any other module of the package is on its stack. So the points at
which it may lose its turn, before a call and after one that found nothing, have to be here.
"""

import errno
from collections.abc import Callable
from functools import wraps
from typing import Any

from dsim.patching.current import current
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Patch
from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Descriptors, descriptors_of, reservations
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim.world.net.readiness import os_error

_NOTHING = Wait("nothing")
# Finalizers call these, and must get through after their process has ended.
_CLOSING = ("close", "socket.close")
# A library may run a real program on import, as `ctypes` does to find a C library, and read it so.
_FOR_PROBES = ("pipe", "pipe2", "poll", "select")


def current_table() -> Descriptors | None:
    """That of the process whose code is running, in a thread or in a callback."""
    if (run := current.run) is None:
        return None
    thread = running.thread
    process = thread.process if thread else run.sim.engine.boot.slots.find(Process)
    return descriptors_of(process) if process else None


def call(
    table: Descriptors, name: str, work: Callable[..., Any], /, *given: Any, **named: Any
) -> Any:
    thread = running.thread
    if thread is None or (name in _CLOSING and thread.process.has_ended):
        return work(*given, **named)
    if thread.is_doomed or not thread.process.boot.alive:
        thread.block(_NOTHING)  # It does not come back.
    if not is_importing_library():
        thread.synchronise(name)
    try:
        return work(*given, **named)
    except OSError as error:
        # Our frames hold views of the caller's buffer, which it must be able to resize at once.
        raise error.with_traceback(None)  # noqa: B904
    finally:
        if table.has_polled:
            table.has_polled = False
            thread.poll()


def system_call(name: str, work: Callable[..., Any], table_of: Callable[[Any], Descriptors]) -> Any:
    """Makes a method of `work`."""

    def method(self: object, /, *given: Any, **named: Any) -> Any:
        return call(table_of(self), name, work, self, *given, **named)

    return method


def in_processes(home: object, name: str, simulated: Callable[..., object]) -> Patch:
    """Calls `simulated(table, ...)` in a simulated process, and the real function elsewhere."""
    real = vars(home)[name]

    @wraps(real, updated=())
    def either(*given: Any, **named: Any) -> Any:
        if (table := current_table()) is None or (name in _FOR_PROBES and is_importing_library()):
            return real(*given, **named)
        return call(table, name, simulated, table, *given, **named)

    # A class that keeps the real function as an attribute counts on its not becoming a method.
    return Patch(home, name, staticmethod(either), copies=True)


def on_descriptors(home: object, name: str, simulated: Callable[..., object]) -> Patch:
    """Like `in_processes`, but only if the first argument is a simulated descriptor."""
    real = vars(home)[name]
    takes_files = getattr(home, "__name__", "") == "fcntl"

    @wraps(real)
    def either(*given: Any, **named: Any) -> Any:
        if (table := current_table()) is not None:
            if takes_files and given and hasattr(given[0], "fileno"):
                given = (given[0].fileno(), *given[1:])
            if table.covers(given[0] if given else named.get("fd", named.get("out_fd"))):
                return call(table, name, simulated, table, *given, **named)
        elif given and type(given[0]) is int and given[0] in reservations.numbers:
            if name == "close" and reservations.is_orphan(given[0]):
                return None
            raise os_error(errno.EBADF)
        return real(*given, **named)

    return Patch(home, name, staticmethod(either), copies=True)


def on_instances(
    home: type, name: str, stand_ins: dict[int, Any], simulated: Callable[..., Any], *, acts: bool
) -> Patch:
    """Patches a method for the objects whose ids are in `stand_ins`, each of which has a `table`.

    `acts` says whether other threads could notice the call.
    """
    real, label = vars(home)[name], f"{home.__name__}.{name}"

    @wraps(real)
    def either(self: object, /, *given: Any, **named: Any) -> Any:
        if (stand_in := stand_ins.get(id(self))) is None:
            if acts and name != "close" and current_table():
                check_real_use(self, label)
            return real(self, *given, **named)
        if acts:
            return call(stand_in.table, label, simulated, stand_in, *given, **named)
        return simulated(stand_in, *given, **named)

    return Patch(home, name, either, copies=True)


def check_real_use(real: Any, label: str) -> None:
    if real.fileno() >= 0:
        raise refusal(
            f"{label}() on a real socket, which was made outside the run,",
            "Make the socket within the host's own code",
        )

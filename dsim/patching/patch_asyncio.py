"""What changes in the process while simulated event loops run, all of it put back afterwards."""

import asyncio
import sys
import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import starmap
from typing import Any

import simpy

from dsim.patching.garbage import NO_COLLECTION
from dsim.patching.imports import IMPORTS, is_importing_library
from dsim.patching.ordered_set import OrderedSet
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusal

SOCKET = "Use asyncio.open_connection, start_server or create_datagram_endpoint"
_THREAD = "Use a task or asyncio.to_thread, and make a web framework's endpoints `async def`"
PROCESS = "Make it a host"

# The audit events of calls that would leave the simulation, with what to call each and the advice.
AUDITED = {
    **{
        f"socket.{name}": (f"socket.{name}()", SOCKET)
        for name in ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "gethostbyname")
    },
    "_thread.start_new_thread": ("threading.Thread.start()", _THREAD),
    "_thread.start_joinable_thread": ("threading.Thread.start()", _THREAD),
    "subprocess.Popen": ("subprocess.Popen()", PROCESS),
    **{
        f"os.{name}": (f"os.{name}()", PROCESS)
        for name in ("system", "fork", "forkpty", "exec", "spawn", "posix_spawn")
    },
}
# Libraries do these on import to learn about the machine, as when `ctypes` looks for a C library.
PROBES = ("socket.bind", "subprocess.Popen", "os.posix_spawn")
_real_all_tasks = asyncio.all_tasks
_real_acquire = asyncio.Lock.acquire
_real_start = threading.Thread.start
_real_wait = threading.Condition.wait


def _simulated_loop() -> Any:
    loop = asyncio._get_running_loop()
    return loop if getattr(loop, "is_simulated", False) else None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in AUDITED and _simulated_loop():
        if event == "socket.bind" and arguments[1][:2] == ("::1", 0):
            return  # Libraries do this on import, to see whether the machine has IPv6.
        if event in PROBES and is_importing_library():
            return
        raise refusal(*AUDITED[event])


def _all_tasks(loop: Any = None) -> set[asyncio.Task[Any]]:
    loop = loop or asyncio.get_running_loop()
    if getattr(loop, "is_simulated", False):
        return OrderedSet(task for task in loop.tasks if not task.done())
    return _real_all_tasks(loop)


async def _acquire(lock: Any) -> bool:
    """Notes who holds the lock, for the report of a deadlock."""
    task = _note_waiting()
    await _real_acquire(lock)
    lock._dsim_holders = [task]
    return True


async def _enter_semaphore(semaphore: Any) -> None:
    """Only `async with` makes a holder. A bare `acquire` is often a wait for a signal."""
    task = _note_waiting()
    await semaphore.acquire()
    vars(semaphore).setdefault("_dsim_holders", []).append(task)


async def _leave_semaphore(semaphore: Any, *_: object) -> None:
    semaphore.release()
    with suppress(AttributeError, ValueError, RuntimeError):
        semaphore._dsim_holders.remove(asyncio.current_task())


def _note_waiting() -> Any:
    task: Any = asyncio.current_task()
    if task is not None and (loop := _simulated_loop()):
        task._dsim_waits_from = loop.engine.now
    return task


def _wait_for_thread(condition: threading.Condition, timeout: float | None = None) -> bool:
    """Queues, events and futures of threads all wait here."""
    if timeout != 0 and _simulated_loop():
        raise refusal("Waiting for another thread", "Use asyncio's queues, events and futures")
    return _real_wait(condition, timeout)


def _start_thread(thread: threading.Thread) -> None:
    """Not every Python has an audit event for this."""
    _audit("_thread.start_new_thread", ())
    _real_start(thread)


def _await_event(event: simpy.Event) -> Any:
    loop = _simulated_loop()
    if loop is None:
        raise TypeError("only the code of an async host can await a SimPy event")
    return loop.future_of(event).__await__()


_CHANGES = (
    (asyncio.tasks, "set", OrderedSet),
    (asyncio.taskgroups, "set", OrderedSet),
    (asyncio.tasks, "all_tasks", _all_tasks),
    (asyncio, "all_tasks", _all_tasks),
    (asyncio.Lock, "acquire", _acquire),
    (asyncio.Semaphore, "__aenter__", _enter_semaphore),
    (asyncio.Semaphore, "__aexit__", _leave_semaphore),
    (threading.Thread, "start", _start_thread),
    (threading.Condition, "wait", _wait_for_thread),
    (simpy.Event, "__await__", _await_event),
)


def _anyio_patches() -> Iterator[Patch]:
    """It cancels the scopes of a task group in the order of a set."""
    with suppress(ImportError):
        yield Patch(import_module("anyio._backends._asyncio"), "set", OrderedSet)


_ASYNCIO = Group("asyncio", lambda: starmap(Patch, _CHANGES))
_ANYIO = Group("anyio", _anyio_patches)
# An audit hook cannot be removed, so it acts only where a simulated loop is running.
sys.addaudithook(_audit)


def _finalize(generator: AsyncGenerator[Any, Any]) -> None:
    if loop := _simulated_loop():
        loop.close_generator(generator)


@contextmanager
def patched_asyncio() -> Iterator[None]:
    hooks, outer = sys.get_asyncgen_hooks(), asyncio._get_running_loop()
    # From Python 3.14 a thread has one current task for all loops, so the caller's must leave.
    caller = asyncio.current_task(outer) if outer else None
    with IMPORTS, NO_COLLECTION, _ASYNCIO, _ANYIO if "anyio" in sys.modules else nullcontext():
        if outer and caller:
            asyncio._leave_task(outer, caller)
        try:
            sys.set_asyncgen_hooks(firstiter=None, finalizer=_finalize)
            yield
        finally:
            asyncio._set_running_loop(outer)
            if outer and caller:
                asyncio._enter_task(outer, caller)
            sys.set_asyncgen_hooks(*hooks)

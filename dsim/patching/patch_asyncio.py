"""What changes in the process while simulated event loops run, all of it put back afterwards."""

import asyncio
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import simpy

from dsim.patching import audit_events
from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import is_importing_library
from dsim.patching.ordered_set import OrderedSet
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusal

SOCKET = "Use asyncio.open_connection, start_server or create_datagram_endpoint"
PROCESS = "Make it a host"

# The audit events of calls that would leave the simulation, with what to call each and the advice.
AUDITED = {
    **{
        f"socket.{name}": (f"socket.{name}()", SOCKET)
        for name in ("connect", "bind", "sendto", "sendmsg", "getaddrinfo", "gethostbyname")
    },
    "subprocess.Popen": ("subprocess.Popen()", PROCESS),
    **{
        f"os.{name}": (f"os.{name}()", PROCESS)
        for name in ("system", "fork", "forkpty", "exec", "spawn", "posix_spawn")
    },
}
# Libraries do these on import to learn about the machine, as when `ctypes` looks for a C library.
PROBES = ("socket.bind", "subprocess.Popen", "os.posix_spawn")
_real_all_tasks = asyncio.all_tasks
_LoopBound: Any = vars(asyncio.mixins)["_LoopBoundMixin"]
_real_get_loop = _LoopBound._get_loop
_real_acquire = asyncio.Lock.acquire


def _simulated_loop() -> Any:
    loop = asyncio._get_running_loop()
    return loop if getattr(loop, "is_simulated", False) else None


def _audit(
    event: str,
    arguments: tuple[Any, ...],
    _audited: Any = AUDITED,
    _loop: Any = asyncio._get_running_loop,
) -> None:
    # Its defaults keep it working when the interpreter has cleared this module's globals.
    if (loop := _loop()) and getattr(loop, "is_simulated", False):
        if event == "socket.bind" and arguments[1][:2] == ("::1", 0):
            return  # Libraries do this on import, to see whether the machine has IPv6.
        if event in PROBES and (is_importing_library() or current.run is None):
            return
        raise refusal(*_audited[event])


def _all_tasks(loop: Any = None) -> set[asyncio.Task[Any]]:
    loop = loop or asyncio.get_running_loop()
    if getattr(loop, "is_simulated", False):
        known = loop.ledger.tasks
        # Those that were made by calling `Task` have names that count up.
        others = [task for task in _real_all_tasks(loop) if task not in known]
        others.sort(key=lambda task: (len(task.get_name()), task.get_name()))
        return OrderedSet(task for task in [*known, *others] if not task.done())
    return _real_all_tasks(loop)


async def _acquire(lock: Any) -> bool:
    """Notes who holds the lock, for the report of a deadlock."""
    task = _note_waiting()
    _forget_the_dead(lock)
    if any(_has_ended(each.get_loop()) for each in vars(lock).get("_dsim_holders", ()) if each):
        lock._locked, lock._dsim_holders = False, []
    await _real_acquire(lock)
    lock._dsim_holders = [task]
    return True


async def _enter_semaphore(semaphore: Any) -> None:
    """Only `async with` makes a holder. A bare `acquire` is often a wait for a signal."""
    task = _note_waiting()
    _forget_the_dead(semaphore)
    holders = vars(semaphore).get("_dsim_holders", [])
    while holders and holders[0] and _has_ended(holders[0].get_loop()):
        del holders[0]
        semaphore._value += 1
    await semaphore.acquire()
    vars(semaphore).setdefault("_dsim_holders", []).append(task)


async def _leave_semaphore(semaphore: Any, *_: object) -> None:
    loop = _simulated_loop()
    if loop and _has_ended(loop):
        return  # The next to enter takes its place back.
    semaphore.release()
    with suppress(AttributeError, ValueError, RuntimeError):
        semaphore._dsim_holders.remove(asyncio.current_task())


def _has_ended(loop: Any) -> bool:
    return hasattr(loop, "ledger") and bool(loop.ledger.process.has_ended)


def _forget_the_dead(primitive: Any) -> None:
    """A module's lock, event or queue outlives a process here, where a real one would be new."""
    if _has_ended(primitive._loop):
        primitive._loop = None
        for name in "_waiters", "_getters", "_putters":
            if waiters := vars(primitive).get(name):
                waiters.clear()


def _get_loop(primitive: Any) -> Any:
    _forget_the_dead(primitive)
    return _real_get_loop(primitive)


def _note_waiting() -> Any:
    task: Any = asyncio.current_task()
    if task is not None and (loop := _simulated_loop()):
        task._dsim_waits_from = loop.ledger.engine.now
    return task


def _await_event(event: simpy.Event) -> Any:
    loop = _simulated_loop()
    if not hasattr(loop, "future_of"):
        raise TypeError("only the code of an async host can await a SimPy event")
    return loop.future_of(event).__await__()


class OrderedWeakSet(weakref.WeakSet[Any]):
    """For a loop's asynchronous generators and a server's clients, which are closed in turn."""

    def __init__(self) -> None:
        super().__init__()
        self.data = _Members()


class _Members(OrderedSet):
    def copy(self) -> OrderedSet:
        return OrderedSet(self)


def _import(name: str, importer: object, **keywords: object) -> object:
    module = _IMPORT.displaced(name, importer, **keywords)
    if name == _ANYIO_BACKEND and current.run is not None:
        current.run.switch_on(_ANYIO)
    return module


def _asyncio_patches() -> Iterator[Patch]:
    for module in "tasks", "taskgroups", "base_events", "staggered":
        yield Patch(import_module(f"asyncio.{module}"), "set", OrderedSet)
    ordered = SimpleNamespace(**{**vars(weakref), "WeakSet": OrderedWeakSet})
    yield Patch(asyncio.base_events, "weakref", ordered)
    yield Patch(asyncio.tasks, "all_tasks", _all_tasks, copies=True)
    yield Patch(_LoopBound, "_get_loop", _get_loop)
    yield Patch(asyncio.Lock, "acquire", _acquire)
    yield Patch(asyncio.Semaphore, "__aenter__", _enter_semaphore)
    yield Patch(asyncio.Semaphore, "__aexit__", _leave_semaphore)
    yield Patch(simpy.Event, "__await__", _await_event)
    yield _IMPORT


_IMPORT = Patch(sys.modules["_frozen_importlib"], "_find_and_load_unlocked", _import)
_ASYNCIO = Group("asyncio", _asyncio_patches, also_in=("asyncio",))
# It cancels the scopes of a task group in the order of a set.
_ANYIO_BACKEND = "anyio._backends._asyncio"
_ANYIO = Group("anyio", lambda: [Patch(sys.modules[_ANYIO_BACKEND], "set", OrderedSet)])
# An audit hook cannot be removed, so it acts only where a simulated loop is running.
audit_events.handle(AUDITED, _audit)


def patch_asyncio(run: ActiveRun) -> None:
    run.switch_on(_ASYNCIO)
    if _ANYIO_BACKEND in sys.modules:
        run.switch_on(_ANYIO)

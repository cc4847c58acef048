"""Lets `trio.run` work in a simulated thread. Its epoll, sockets and clock are simulated already.

What is left is the state that trio keeps once for a real process, and its shuffling of tasks.
"""

import socket
import sys
from collections.abc import Iterator
from math import inf
from typing import Any

from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import after_imports
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running

_CORE = "trio._core._run"
_THREAD_CACHE = "trio._core._thread_cache"


class _TrioState:
    """It is made while its process runs, so the first `exchange` takes the state out of force."""

    def __init__(self, process: Process) -> None:
        core: Any = sys.modules[_CORE]
        self._holders = [
            vars(core.GLOBAL_RUN_CONTEXT),
            vars(sys.modules["sniffio"].thread_local),
            sys.modules[_THREAD_CACHE].THREAD_CACHE._idle_workers,  # noqa: SLF001
        ]
        self._others = [dict(holder) for holder in self._holders]
        self._holders[-1].clear()  # Those workers are real threads.
        seed = process.host.sim.choices.stream(f"trio {process.host.name}").randbytes(16)
        core._r.seed(seed)  # noqa: SLF001
        process.exchanges.append(self.exchange)

    def exchange(self) -> None:
        for position, holder in enumerate(self._holders):
            other, self._others[position] = self._others[position], dict(holder)
            holder.clear()
            holder.update(other)


def _socket_calls() -> Patch:
    """trio keeps the methods of sockets as they were when it was imported."""

    def call(sock: object, wait: object, method: Any, *given: Any, **named: Any) -> Any:
        method = getattr(socket.socket, getattr(method, "__name__", ""), method)
        return patch.displaced(sock, wait, method, *given, **named)

    patch = Patch(vars(sys.modules["trio._socket"])["_SocketType"], "_nonblocking_helper", call)
    return patch


def _waits_with_no_limit() -> Iterator[Patch]:
    """With nothing to do, trio wakes once a day, and so the run would never end."""

    def get_events(manager: object, timeout: float) -> Any:
        return patch.displaced(manager, -1 if timeout == inf else timeout)

    patch = Patch(vars(sys.modules[_CORE])["TheIOManager"], "get_events", get_events)
    yield from (patch, Patch(sys.modules[_CORE], "_MAX_TIMEOUT", inf))


def _patches() -> Iterator[Patch]:
    def set_up(*given: Any, **named: Any) -> Any:
        if (thread := running.thread) and not thread.process.slots.find(_TrioState):
            thread.process.slots.put(_TrioState, _TrioState(thread.process))
        return patch.displaced(*given, **named)

    patch = Patch(sys.modules[_CORE], "setup_runner", set_up)
    yield from (patch, _socket_calls(), *_waits_with_no_limit())
    # It would hand a simulated thread's ident to the C library, which takes it for an address.
    yield Patch(sys.modules[_THREAD_CACHE], "set_os_thread_name", None)
    # trio's own switch for tests: the order of tasks then depends on nothing but its generator.
    yield Patch(sys.modules[_CORE], "_ALLOW_DETERMINISTIC_SCHEDULING", True)


_TRIO = Group("trio", _patches)


def switch_on(run: ActiveRun) -> None:
    if "trio._socket" in sys.modules:
        run.switch_on(_TRIO)


def _after_import(name: str) -> None:
    if name == "trio" and current.run is not None:
        switch_on(current.run)


after_imports.append(_after_import)

"""Starts an event loop at each boot of an async host, and judges the loops when the run ends."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from dsim.kernel.boots import close_for_good
from dsim.kernel.engine import Engine
from dsim.patching.patch_asyncio import patched_asyncio
from dsim.runtimes.aio.connection import ConnectedLoop
from dsim.runtimes.aio.deadlock import deadlock_among
from dsim.runtimes.aio.listening import listening_on
from dsim.runtimes.aio.loop import Loop
from dsim.runtimes.aio.mailbox import Mailbox
from dsim.runtimes.aio.runtime import Runtime
from dsim.world.host import Host
from dsim.world.inbox import Inbox
from dsim.world.unanswered import warn_if_unanswered


def start(host: Host, code: Coroutine[Any, Any, Any]) -> None:
    """Starts the host's function, within the step of its boot."""
    engine = host.sim.engine
    shared = engine.slots.find(_Loops) or engine.slots.put(_Loops, _Loops(engine))
    if earlier := shared.loops.get(host.name):
        shared.futures.look()
        earlier.report_unseen_failures()
    loop = shared.loops[host.name] = Loop(host, shared)  # type: ignore[abstract]
    assert isinstance(host.inbox, Inbox)
    host.inbox = loop.mailbox = Mailbox(loop, host.inbox)
    loop.boot.slots.put(ConnectedLoop, loop)  # type: ignore[type-abstract]
    loop.boot.code[_Remains(loop)] = None  # type: ignore[index]
    loop.is_awake = True
    loop.main = loop.create_task(code, name="main")
    loop.unwatched.add(loop.main)
    loop.run_ready()


class _Loops(Runtime):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        # The latest boot of each async host.
        self.loops: dict[str, Loop] = {}
        engine.at_end.append(self._conclude)

    def _conclude(self, idle: bool) -> None:
        engine = self._engine
        for loop in self.loops.values():
            loop.report_unseen_failures()
        if not engine.properties.broken:
            loops = [loop for loop in self.loops.values() if loop.boot.running]
            if violation := deadlock_among(loops, engine.log.count, engine.now, idle=idle):
                engine.report(violation)
                return
            for loop in loops:
                dialled = [each.local[1] not in loop.servers for each in loop.connections]
                has_dialled = any(dialled) if dialled else None
                waits = listening_on(loop)
                warn_if_unanswered(loop.host, waits, idle=idle, has_dialled=has_dialled)


class _Remains:
    """Keeps a crashed boot's tasks from the garbage collector, and closes them after the run."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def close(self) -> None:
        loop = self._loop
        loop.drop_connections()
        with patched_asyncio():
            asyncio._set_running_loop(loop)
            for task in list(loop.tasks):
                close_for_good(task.get_coro())

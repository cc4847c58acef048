"""The runtimes of code that can be suspended by itself: generators and coroutines."""

import inspect
from collections.abc import Coroutine

from dsim.kernel.boots import Boot
from dsim.kernel.engine import Task
from dsim.patching.current import current
from dsim.patching.no_sockets import NO_SOCKETS, WithoutSockets
from dsim.patching.subprocesses import SUBPROCESSES
from dsim.runtimes.generator_files import watch_files_of
from dsim.runtimes.surviving_globals import watch_globals
from dsim.runtimes.system.sqlite.switch import switch_on_for_generator
from dsim.world.host import Host, HostFunction


class Generators:
    """Runs a generator as a SimPy process."""

    def accepts(self, function: HostFunction) -> bool:
        return inspect.isgeneratorfunction(function)

    def start(self, host: Host, boot: Boot, function: HostFunction) -> None:
        boot.slots.put(WithoutSockets, WithoutSockets())
        if current.run is not None:
            current.run.switch_on(NO_SOCKETS)
            current.run.switch_on(SUBPROCESSES)
        watch_files_of(function)
        switch_on_for_generator(host, function)
        boot.slots.put(Task, Task(host.sim.engine, boot, function(host), at_once=True))


class Coroutines:
    """Runs a coroutine on a simulated asyncio loop."""

    def accepts(self, function: HostFunction) -> bool:
        return inspect.iscoroutinefunction(function)

    def start(self, host: Host, boot: Boot, function: HostFunction) -> None:
        from dsim.runtimes.aio.booting import start  # asyncio is slow to import.

        watch_globals(host, boot, function)
        start(host, function(host))


def is_resumable(returned: object) -> bool:
    return hasattr(returned, "gi_frame") or isinstance(returned, Coroutine)


def hand_on(host: Host, boot: Boot, returned: object) -> None:
    """Starts the generator or the coroutine that a plain function returned."""
    runtime = Coroutines() if isinstance(returned, Coroutine) else Generators()
    runtime.start(host, boot, lambda _: returned)


def main_process_of(host: Host) -> Task | None:
    """The process of the host's function, if that is a generator."""
    return host.boot.slots.find(Task)

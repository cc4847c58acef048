"""Chooses the runtime of a host's function, without calling the function."""

from dsim.kernel.boots import Boot
from dsim.runtimes.resumable import Coroutines, Generators
from dsim.world.host import Host, HostFunction, Runtime


class PlainFunctions:
    """Runs a function that may block, as its host's main thread."""

    def accepts(self, function: HostFunction) -> bool:
        return True

    def start(self, host: Host, boot: Boot, function: HostFunction) -> None:
        from dsim.runtimes.blocking import start  # Threads are slow to import.

        start(host, boot, function)


# The first that accepts a function runs it, and the last accepts any.
RUNTIMES: tuple[Runtime, ...] = (Generators(), Coroutines(), PlainFunctions())


def runtime_for(function: HostFunction) -> Runtime:
    return next(runtime for runtime in RUNTIMES if runtime.accepts(function))

"""Chooses the runtime of a host's function, without calling the function."""

from dsim.kernel.boots import Boot
from dsim.kernel.mistakes import definition_of
from dsim.runtimes.resumable import Coroutines, Generators, hand_on
from dsim.world.host import Host, HostFunction, Runtime
from dsim_traces.errors import UsageError


class PlainFunctions:
    """Runs a function, such as a lambda, that returns a generator or a coroutine."""

    def accepts(self, function: HostFunction) -> bool:
        return True

    def start(self, host: Host, boot: Boot, function: HostFunction) -> None:
        if not hand_on(host, boot, function(host)):
            raise UsageError(
                f"the function of host {host.name} is not a generator. It must wait with yield, "
                "as in `sender, message = yield host.receive()`, or be an `async def` with no yield"
                + definition_of(function)
            )


# The first that accepts a function runs it, and the last accepts any.
RUNTIMES: tuple[Runtime, ...] = (Generators(), Coroutines(), PlainFunctions())


def runtime_for(function: HostFunction) -> Runtime:
    return next(runtime for runtime in RUNTIMES if runtime.accepts(function))

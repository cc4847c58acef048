"""Runs a plain function as the main thread of its host."""

from functools import partial
from typing import Any

from simpy import Event, Timeout

from dsim.kernel.boots import Boot
from dsim.runtimes.resumable import hand_on, is_resumable
from dsim.runtimes.supervisor import new_process
from dsim.runtimes.surviving_globals import watch_globals
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim.world.host import Host, HostFunction
from dsim.world.inbox import Receipt
from dsim_traces.errors import UsageError

_MESSAGE = Wait("a message", "request")
_TIME = Wait("time to pass", "time")
_DISK = Wait("the disk", "time")


def start(host: Host, boot: Boot, function: HostFunction) -> None:
    """A function may turn out to return a generator or a coroutine, which is then run instead."""
    process = new_process(host, boot)
    boot.block = wait_for
    watch_globals(host, boot, function)
    returned: list[object] = []

    def main() -> None:
        try:
            returned.append(function(host))
        except SystemExit as exit:
            if exit.code not in (None, 0) and not process.excuses(exit):
                raise
        except KeyboardInterrupt as interrupt:
            if not process.excuses(interrupt):
                raise
        if not (returned and is_resumable(returned[0])):
            process.shut_down()
        elif len(process.threads) > 1:
            raise UsageError(
                f"The function of host {host.name} started a thread, and then returned a generator "
                "or a coroutine. Start threads in a plain function that returns neither, or "
                "inside an `async def`"
            )

    process.on_main_end = partial(_hand_on, process, returned)
    process.run(process.add_main(main))


def _hand_on(process: Process, returned: list[object]) -> None:
    if returned and is_resumable(returned[0]):
        process.boot.block = process.boot.on_signal = None
        process.end()
        hand_on(process.host, process.boot, returned.pop())


def wait_for(event: Event) -> Any:
    """Blocks the calling thread until `event` fires, and gives its value."""
    thread = running.thread
    if thread is None:  # A timer's callback or a generator, which is given the event.
        return event
    wait = (
        _MESSAGE if isinstance(event, Receipt) else _TIME if isinstance(event, Timeout) else _DISK
    )
    if isinstance(event, Timeout):  # A timer belongs to the host, and a crash cancels it.
        delay = event._delay  # noqa: SLF001
        thread.process.engine.timer(thread.process.boot, delay, None, thread.wake)
    elif not event.processed:
        event.callbacks.append(lambda _: thread.wake())
    while not event.processed:
        thread.block(wait)
    return event.value

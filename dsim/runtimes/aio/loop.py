"""The event loop of one boot of an async host: CPython's own, but for how it is driven."""

import asyncio
from typing import Any

import simpy

from dsim.patching.refusals import refusing
from dsim.runtimes.aio.mailbox import Mailbox
from dsim.runtimes.aio.scheduling import Scheduler

_AWAIT = "The simulation runs the loop: await instead"


class Loop(Scheduler):
    mailbox: Mailbox
    _transports: Any

    run_forever = refusing("loop.run_forever()", _AWAIT)
    run_until_complete = refusing("loop.run_until_complete()", _AWAIT)
    stop = refusing("loop.stop()", _AWAIT)
    close = refusing("loop.close()", _AWAIT)

    def create_task(self, coro: Any, **options: Any) -> Any:
        return self.ledger.create_task(coro, **options)

    def future_of(self, event: simpy.Event) -> asyncio.Future[Any]:
        future = self.create_future()

        def wake(_: simpy.Event) -> None:
            event.defused = True
            if future.done():
                return
            if event.ok:
                future.set_result(event.value)
            else:
                future.set_exception(event.value)  # type: ignore[arg-type]

        if event.processed:
            wake(event)
        else:
            event.callbacks.append(wake)
        return future

    def listens(self) -> bool:
        """Whether a message or a connection could wake it."""
        watches = "_selector" in vars(self) and self._selector.get_map()
        return bool(watches or self.dialled() or self.mailbox.waiters)

    def dialled(self) -> list[bool]:
        """For each open connection, whether this end began it."""
        return [
            each._server is None
            for each in self._transports.values()
            if not each.is_closing() and not isinstance(each, asyncio.DatagramTransport)
        ]

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        self.ledger.handle(context)

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        self.ledger.judge(context)

    def is_running(self) -> bool:
        return self.boot.alive

    def is_closed(self) -> bool:
        return not self.boot.alive

    def set_debug(self, enabled: bool) -> None:
        """Debug mode times callbacks, and here they take no time."""

    def __del__(self) -> None:
        """There is nothing real to close."""

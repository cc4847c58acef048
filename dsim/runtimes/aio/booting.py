"""Starts an event loop at each boot of an async host."""

from collections.abc import Coroutine
from typing import Any

from dsim.runtimes.aio.loop import Loop
from dsim.runtimes.aio.mailbox import Mailbox
from dsim.runtimes.supervisor import new_process
from dsim.world.host import Host
from dsim.world.inbox import Inbox


def start(host: Host, code: Coroutine[Any, Any, Any]) -> None:
    """Starts the host's function, within the step of its boot."""
    process = new_process(host, host.boot)
    process.clock_ticks = False
    loop = Loop(process)
    process.call_soon = loop.call_soon_threadsafe
    assert isinstance(host.inbox, Inbox)
    host.inbox = loop.mailbox = Mailbox(loop, host.inbox)
    loop.is_awake = True
    loop.ledger.main = loop.create_task(code, name="main")
    loop.run_ready()

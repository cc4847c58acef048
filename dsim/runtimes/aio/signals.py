"""A simulated loop's signal handlers, which leave those of the real process alone."""

from asyncio import Handle, iscoroutine
from inspect import iscoroutinefunction
from typing import Any

from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.threads.thread import running


def add_signal_handler(ledger: Ledger, sig: int, callback: Any, *args: Any) -> None:
    loop = ledger.loop
    if iscoroutine(callback) or iscoroutinefunction(callback):
        raise TypeError("coroutines cannot be used with add_signal_handler()")
    loop._check_signal(sig)
    loop._check_closed()
    if running.thread is not ledger.process.main:
        raise RuntimeError("set_wakeup_fd only works in main thread of the main interpreter")
    loop._signal_handlers[sig] = Handle(callback, args, loop)


def remove_signal_handler(ledger: Ledger, sig: int) -> bool:
    ledger.loop._check_signal(sig)
    return ledger.loop._signal_handlers.pop(sig, None) is not None

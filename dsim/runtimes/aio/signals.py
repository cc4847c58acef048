"""A simulated loop's signal handlers. They need no pipe, since nothing real has to be woken."""

import signal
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
    try:
        signal.signal(sig, lambda number, _: _schedule(loop, number))
    except OSError:
        raise RuntimeError(f"sig {sig:d} cannot be caught") from None
    loop._signal_handlers[sig] = Handle(callback, args, loop)


def _schedule(loop: Any, number: int) -> None:
    if (handle := loop._signal_handlers.get(number)) and not loop.is_closed():
        loop.call_soon_threadsafe(handle._callback, *handle._args, context=handle._context)


def remove_signal_handler(ledger: Ledger, sig: int) -> bool:
    ledger.loop._check_signal(sig)
    if ledger.loop._signal_handlers.pop(sig, None) is None:
        return False
    if running.thread is not None:  # A loop that is collected after the run closes itself.
        signal.signal(sig, signal.default_int_handler if sig == signal.SIGINT else signal.SIG_DFL)
    return True

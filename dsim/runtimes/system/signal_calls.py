"""The functions of `signal`, which act on the simulated process that calls them."""

import _signal  # type: ignore[import-not-found]
import errno
import signal
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from operator import index
from typing import Any

from dsim.patching.current import current
from dsim.patching.patcher import Patch
from dsim.patching.refusals import refusal, refusing
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.system.signals import DEFAULT, IGNORE, Signals, signals_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim.world.net.readiness import os_error
from dsim_traces.durations import SECOND

_SIGNAL = Wait("a signal", "request")


def _checked(number: int) -> int:
    if not 0 < index(number) < signal.NSIG:
        raise ValueError("signal number out of range")
    return index(number)


def _need_main_thread(signals: Signals, call: str) -> None:
    process = signals.process
    if running.thread not in (None, process.main) and not process.has_ended:
        raise ValueError(f"{call} only works in main thread of the main interpreter")


def _set_handler(signals: Signals, number: int, handler: Any, /) -> Any:
    _need_main_thread(signals, "signal")
    before = _get_handler(signals, number)
    if not callable(handler) and handler not in (DEFAULT, IGNORE):
        raise TypeError(
            "signal handler must be signal.SIG_IGN, signal.SIG_DFL, or a callable object"
        )
    if number in (signal.SIGKILL, signal.SIGSTOP):
        raise os_error(errno.EINVAL)
    signals.handlers[number] = handler
    return before


def _get_handler(signals: Signals, number: int, /) -> Any:
    return signals.handlers.get(_checked(number), DEFAULT)


def _raise_signal(signals: Signals, number: int, /) -> None:
    if not 0 <= index(number) < signal.NSIG:
        raise os_error(errno.EINVAL)
    if number:
        signals.arrive(index(number))


def _set_wakeup(signals: Signals, number: int, /, *, warn_on_full_buffer: bool = True) -> int:
    _need_main_thread(signals, "set_wakeup_fd")
    process = signals.process
    if number != -1 and not process.has_ended and descriptors_of(process).get(number).is_blocking:
        raise ValueError(f"the fd {number} must be in non-blocking mode")
    before, signals.wakeup_descriptor = signals.wakeup_descriptor, number
    return before


def _get_timer(signals: Signals, which: int, /) -> tuple[float, float]:
    if which != signal.ITIMER_REAL:
        raise refusal("A timer that counts processor time", "Use signal.ITIMER_REAL")
    if signals.alarm is None:
        return 0.0, 0.0
    left_us = max(1, signals.alarm_due_us - signals.process.host.clock.monotonic())
    return left_us / SECOND, signals.alarm_interval_us / SECOND


def _set_timer(
    signals: Signals, which: int, seconds: float, interval: float = 0, /
) -> tuple[float, float]:
    before = _get_timer(signals, which)
    if seconds < 0 or interval < 0:
        raise signal.ItimerError(errno.EINVAL, "Invalid argument")
    signals.set_alarm(*(each and max(1, each * SECOND) for each in (seconds, interval)))
    return before


def _alarm(signals: Signals, seconds: int, /) -> int:
    left, _ = _set_timer(signals, signal.ITIMER_REAL, max(0, index(seconds)))
    return max(1, round(left)) if left else 0


def _wait(signals: Signals) -> None:
    if (thread := running.thread) is None:
        raise refusal("Waiting for a signal in a callback", "Wait in a thread")
    signals.waiters.wait(thread, _SIGNAL)


def _pause(signals: Signals) -> None:
    before = signals.handled
    while signals.handled == before:
        _wait(signals)


def _wait_for_one_of(signals: Signals, numbers: Iterable[int], /) -> int:
    wanted = set(map(_checked, numbers))
    blocked_here = wanted - signals.blocked
    signals.block(signals.blocked | wanted)
    try:
        while not signals.held & wanted:
            _wait(signals)
        signals.held.remove(number := min(signals.held & wanted))
        return number
    finally:
        signals.block(signals.blocked - blocked_here)


def _set_mask(signals: Signals, how: int, numbers: Iterable[int], /) -> set[int]:
    """Only the main thread's mask counts, since handlers run there."""
    before, given = set(signals.blocked), set(map(_checked, numbers))
    masks: dict[int, set[int]] = {
        signal.SIG_BLOCK: before | given,
        signal.SIG_UNBLOCK: before - given,
        signal.SIG_SETMASK: given,
    }
    if how not in masks:
        raise os_error(errno.EINVAL)
    if running.thread is signals.process.main:
        signals.block(masks[how])
    return before


def _in_processes(home: object, name: str, simulated: Callable[..., object]) -> Patch:
    real = vars(home)[name]

    @wraps(real)
    def either(*given: Any, **named: Any) -> Any:
        thread, run = running.thread, current.run
        process = thread.process if thread else run and run.sim.engine.boot.slots.find(Process)
        return simulated(signals_of(process), *given, **named) if process else real(*given, **named)

    return Patch(home, name, staticmethod(either), copies=home is signal)


# `signal` has wrappers around these, which look them up in `_signal` at each call.
_WRAPPED: dict[str, Callable[..., object]] = {
    "signal": _set_handler,
    "getsignal": _get_handler,
    "pthread_sigmask": _set_mask,
    "sigpending": lambda signals: set(signals.held),
    "sigwait": _wait_for_one_of,
}
_PLAIN: dict[str, Callable[..., object]] = {
    "raise_signal": _raise_signal,
    "pthread_kill": lambda signals, thread, number: _raise_signal(signals, number),
    "set_wakeup_fd": _set_wakeup,
    "alarm": _alarm,
    "setitimer": _set_timer,
    "getitimer": _get_timer,
    "pause": _pause,
    "siginterrupt": lambda signals, number, flag: None,
    **{
        name: refusing(f"signal.{name}()", "Use signal.sigwait() or a handler")
        for name in ("sigwaitinfo", "sigtimedwait")
    },
}


def signal_patches() -> Iterator[Patch]:
    for home, calls in (_signal, _WRAPPED), (signal, _PLAIN):
        yield from (_in_processes(home, *each) for each in calls.items() if hasattr(home, each[0]))

"""Stops waiting for users' code that does not come back.

A signal would reach only the main thread. So the code runs in a thread of its own, which the caller
can leave behind. It is a bare thread, so that Python does not wait for it on exit.
"""

import contextvars
from _thread import TIMEOUT_MAX, allocate_lock, get_ident, start_new_thread
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float, work: Callable[[], T], otherwise: Callable[[], T]) -> T:
    """What `work` returns or raises, or what `otherwise` returns if it takes longer."""
    results: list[T] = []
    errors: list[BaseException] = []
    running: list[int] = []
    finished, changing = allocate_lock(), allocate_lock()

    def run() -> None:
        with suppress(SystemExit):
            running.append(get_ident())
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)
            with changing:
                running.clear()
            finished.release()

    finished.acquire()
    start_new_thread(contextvars.copy_context().run, (run,))
    try:
        in_time = finished.acquire(timeout=min(seconds, TIMEOUT_MAX))
    finally:
        # The lock keeps the thread from ending, after which another could have its number.
        with changing:
            for thread in running:
                _interrupt(thread)
    if not in_time:
        return otherwise()
    if errors:
        raise errors[0]
    return results[0]


def _interrupt(thread: int) -> None:
    """Raises SystemExit in the thread when it next runs Python code, so a loop ends."""
    with suppress(ImportError, AttributeError):  # Only CPython with ctypes can.
        import ctypes

        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(thread), ctypes.py_object(SystemExit))

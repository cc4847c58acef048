"""Turns an operation that never waits into one that blocks its thread in virtual time."""

import errno
from collections.abc import Callable
from typing import Any, TypeVar

from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Descriptors, OpenThing, release
from dsim.runtimes.system.hangs import DescriptorWait, Watched
from dsim.runtimes.threads.thread import running
from dsim.world.net.readiness import WRITABLE, os_error
from dsim_traces.durations import SECOND

T = TypeVar("T")


class Patience:
    """How long one call may wait in all. None is for ever."""

    def __init__(self, table: Descriptors, seconds: float | None) -> None:
        self._table = table
        self._left_us = None if seconds is None else seconds * SECOND
        self._is_poll = seconds == 0

    def wait(self, what: str, watched: Watched, *, selects: bool = True) -> bool:
        """Waits until something changes. Returns False, at once, if the time has run out."""
        if self._is_poll and running.thread is not None:
            now, self._is_poll = self._table.process.engine.now, False
            self._left_us = max((it.nap_after_poll_us(now) for it, _ in watched), default=0)
        if self._left_us is not None and self._left_us <= 0:
            self._table.has_polled = True
            return False
        if (thread := running.thread) is None:
            raise refusal(f"Waiting for {what} in a callback", "Wait in a thread or a task")
        wait = DescriptorWait(what, thread, watched, selects=selects)
        engine, wake = self._table.process.engine, thread.wake
        began = engine.now
        for thing, _ in watched:
            thing.listeners[wake] = None
        try:
            was_woken = thread.block(wait, self._left_us)
        finally:
            for thing, _ in watched:
                thing.listeners.pop(wake, None)
        if self._left_us is not None:
            self._left_us = self._left_us - (engine.now - began) if was_woken else 0
        return True

    def until_done(self, thing: OpenThing, events: int, attempt: Callable[[], T]) -> T:
        """Raises BlockingIOError if the time runs out."""
        # As on Linux, closing a descriptor does not end a call that is blocked on it.
        thing.references += 1
        self._table.in_use.append(thing)
        if events == WRITABLE:
            thing.last_writer = running.thread
        try:
            while True:
                try:
                    return attempt()
                except BlockingIOError:
                    pass
                what = f"room in {thing.label}" if events == WRITABLE else thing.label
                if not self.wait(what, [(thing, events)], selects=False):
                    raise os_error(errno.EAGAIN)
        finally:
            if not self._table.process.has_ended:
                self._table.in_use.remove(thing)
                release(thing)

    def write_all(self, thing: OpenThing, data: memoryview) -> int:
        """As a blocking write(2): an error is kept back if some bytes went out before it."""
        done = self.until_done(thing, WRITABLE, lambda: thing.write(data))
        while done < len(data):
            try:
                done += self.until_done(thing, WRITABLE, lambda: thing.write(data[done:]))  # noqa: B023
            except OSError:
                break
        return done


def bytes_of(data: Any) -> memoryview:
    """Release it before an error leaves, or the traceback would keep a bytearray from resizing."""
    try:
        view = memoryview(data)
    except TypeError:
        raise TypeError(f"a bytes-like object is required, not {type(data).__name__!r}") from None
    return view.cast("B") if view.nbytes else memoryview(b"")

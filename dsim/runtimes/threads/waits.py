"""What a blocked thread is waiting for, and the queues in which threads wait."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, Protocol

from dsim.runtimes.threads.sites import Site


class Waiter(Protocol):
    def block(self, wait: "Wait", timeout_us: float | None = None) -> bool: ...

    def wake(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Hold:
    """A thread that others cannot go on without: it has a lock, or they have joined it."""

    thread: Any
    since: Site | None = None
    # False if another thread could release the lock, as when it is used as a signal.
    is_exclusive: bool = True


@dataclass(frozen=True, slots=True)
class Wait:
    # It goes into the hash, and ends the sentence "the thread waits for ...".
    what: str
    # Who can end it. "thread" is another of this process, "request" is any client or message
    # that may come, and "answer" is a peer that was asked for something.
    kind: Literal["thread", "time", "request", "answer"] = "thread"
    hold: Callable[[], Hold | None] | None = None

    @property
    def is_interruptible(self) -> bool:
        """As on Linux, a signal does not end a wait for a device."""
        return self.kind != "time" or self.what in ("time to pass", "the processor")


class WaitQueue:
    """A woken thread must look again, since another may have come first."""

    __slots__ = ("_waiters",)

    def __init__(self) -> None:
        self._waiters: dict[Waiter, None] = {}

    def __bool__(self) -> bool:
        return bool(self._waiters)

    def wait(self, thread: Waiter, wait: Wait, timeout_us: float | None = None) -> bool:
        """Returns False if the time ran out first."""
        self._waiters[thread] = None
        try:
            return thread.block(wait, timeout_us)
        finally:
            self._waiters.pop(thread, None)

    def forget(self, threads: Container[Waiter]) -> None:
        """For those that will never run again, and so must not use up a wake-up."""
        self._waiters = {thread: None for thread in self._waiters if thread not in threads}

    def wake(self, most: int | None = None) -> None:
        for thread in list(islice(self._waiters, most)):
            del self._waiters[thread]
            thread.wake()

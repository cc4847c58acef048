"""A process's table of file descriptors, and what they refer to."""

import errno
import fcntl
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

from dsim.runtimes.threads.process import Process
from dsim.world.net.readiness import READABLE, WRITABLE, os_error

# Far above the real descriptors of most processes, and well below the limit of select().
FIRST_NUMBER = 512
Awaited = Literal["thread", "request", "answer"]
Listener = Callable[[], object]
_real_open, _real_close, _real_fcntl = os.open, os.close, fcntl.fcntl


def foremost(kinds: Iterable[Awaited]) -> Awaited:
    """A thread that a new request could wake is idle, whatever else it waits for."""
    found = set(kinds)
    return "request" if "request" in found else "answer" if "answer" in found else "thread"


class OpenThing:
    """What one or more descriptors refer to. No method waits: it raises BlockingIOError."""

    # It ends the sentence "the thread waits for ...", and goes into the hash.
    label = "a file"
    mode = 0o600
    flags = os.O_RDWR
    # Whether this end began the conversation, and the thread that last wrote to it.
    is_client = False
    last_writer: object = None

    def __init__(self) -> None:
        self.is_blocking = True
        self.references = 0
        # Called in order whenever `readiness` may have changed. They must not wait.
        self.listeners: dict[Listener, None] = {}

    @property
    def has_lost_peer(self) -> bool:
        """Whether the other end has gone without a word, and nothing will find that out."""
        return False

    def readiness(self) -> int:
        return READABLE | WRITABLE

    def awaited(self, events: int) -> Awaited:
        """Who could end a wait for `events`. See `Wait.kind`."""
        return "thread"

    def read(self, size: int) -> bytes:
        raise os_error(errno.EINVAL)

    def write(self, data: memoryview) -> int:
        """May take less than all. A blocking caller then waits, and offers the rest."""
        raise os_error(errno.EINVAL)

    def unread_bytes(self) -> int:
        return 0

    def stat(self) -> os.stat_result:
        return os.stat_result((self.mode, 0, 0, 1, 0, 0, 0, 0, 0, 0))

    def close(self) -> None:
        """Called when its last descriptor is closed, or its process has ended."""

    def notify(self) -> None:
        for listener in list(self.listeners):
            listener()


class _Reservations:
    """Keeps the real system from giving out a number that a simulated process uses.

    Each such number is really open on something that can be neither read nor written. So compiled
    code that is handed one gets an error, and never somebody else's file.
    """

    def __init__(self) -> None:
        self.numbers: set[int] = set()
        self._held: list[int] = []

    def reserve(self, number: int) -> bool:
        """Returns False if a real file has the number."""
        if number not in self.numbers:
            source = _real_open("/", getattr(os, "O_PATH", os.O_RDONLY))
            try:
                got = number if source == number else _real_fcntl(source, _DUPLICATE, number)
            except OSError:  # It is above the limit, so no real file can have it.
                pass
            else:
                if got != number:
                    _real_close(got)
                    return False
                self._held.append(got)
            finally:
                if source != number:
                    _real_close(source)
            self.numbers.add(number)
        return True

    @contextmanager
    def kept(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.numbers.clear()
            while self._held:
                _real_close(self._held.pop())


_DUPLICATE = fcntl.F_DUPFD_CLOEXEC
reservations = _Reservations()


class Descriptors:
    def __init__(self, process: Process) -> None:
        self.process = process
        self.things: dict[int, OpenThing] = {}
        # Those that a call is blocked on, which stay open even if their descriptors are closed.
        self.in_use: list[OpenThing] = []
        self.inheritable: set[int] = set()
        # Set by a call that found nothing and did not wait, so that time may pass after it.
        self.has_polled = False
        self._lowest_free = FIRST_NUMBER
        process.on_end.append(self._close_all)

    def covers(self, number: object) -> bool:
        """Whether the number is the simulation's, even if it is not open."""
        return isinstance(number, int) and (number in self.things or number in reservations.numbers)

    def get(self, number: int) -> OpenThing:
        if (thing := self.things.get(number)) is None:
            raise os_error(errno.EBADF)
        return thing

    def add(self, thing: OpenThing, number: int | None = None) -> int:
        """Gives it the lowest free number, or else `number`, such as 1 for standard output."""
        if self.process.has_ended:
            raise os_error(errno.EBADF)
        thing.references += 1
        if number is None:
            number = self._lowest_free
            while number in self.things or not reservations.reserve(number):
                number += 1
            self._lowest_free = number + 1
        elif number in self.things:
            self.close(number)
        self.things[number] = thing
        return number

    def duplicate(self, number: int) -> int:
        return self.add(self.get(number))

    def close(self, number: int) -> None:
        if self.process.has_ended:
            return
        thing = self.get(number)
        del self.things[number]
        self.inheritable.discard(number)
        if number >= FIRST_NUMBER:
            self._lowest_free = min(self._lowest_free, number)
        release(thing)

    def _close_all(self) -> None:
        things, self.things = [*self.things.values(), *self.in_use], {}
        for thing in things:
            thing.listeners.clear()
            thing.references = 0
        for thing in dict.fromkeys(things):
            thing.close()


def release(thing: OpenThing) -> None:
    thing.references -= 1
    if thing.references == 0:
        thing.close()


def descriptors_of(process: Process) -> Descriptors:
    return process.slots.find(Descriptors) or process.slots.put(Descriptors, Descriptors(process))

"""A process's table of file descriptors, and what they refer to."""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from dsim.patching.refusals import past_limit
from dsim.runtimes.threads.process import Process
from dsim.world.net.readiness import READABLE, WRITABLE, os_error

# Far above the real descriptors of most processes, and well below the limit of select().
FIRST_NUMBER = 512
MAX_DESCRIPTORS = 65_536
Awaited = Literal["thread", "request", "answer"]
Listener = Callable[[], object]
_real_open, _real_close, _real_fcntl = os.open, os.close, fcntl.fcntl
_real_stat, _real_fstat = os.stat, os.fstat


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

    def nap_after_poll_us(self, now: float) -> int:
        """Called when a call that may not wait has found it not ready. How long that call takes."""
        return 0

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

    An object can outlive its process, and close its descriptor much later, in `__del__`. By then
    the number may mean something else. So each descriptor is an `int` object of its own, and those
    that a process left open are known by their identity for as long as anything holds them. Their
    numbers stay reserved after the run, so that a late `os.close` does no harm there either.
    """

    def __init__(self) -> None:
        self.numbers: set[int] = set()
        self._held: list[int] = []
        self._orphans: dict[int, int] = {}

    def note_orphan(self, number: int) -> None:
        self._orphans[id(number)] = number

    def is_orphan(self, number: object) -> bool:
        return id(number) in self._orphans

    def reserve(self, number: int) -> bool:
        """Returns False if a real file has the number."""
        if number not in self.numbers:
            source = _real_open("/", _PATH_ONLY)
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
        left, self._held = self._held, []
        for number in left:
            with suppress(OSError):  # A late close has taken it.
                if _is_placeholder(number):
                    _real_close(number)
        for number in self._orphans_in_use():
            self.reserve(number)
        try:
            yield
        finally:
            self.numbers.clear()
            in_use, held = self._orphans_in_use(), self._held
            self._held = [number for number in held if number in in_use]
            for number in held:
                if number not in in_use:
                    _real_close(number)

    def _orphans_in_use(self) -> set[int]:
        orphans = self._orphans
        # The dict and the call's argument are two references.
        for key in [key for key in list(orphans) if sys.getrefcount(orphans[key]) <= 2]:
            del orphans[key]
        return set(map(_copy_of, orphans.values()))


class _Unshared(int):
    __slots__ = ()


def _copy_of(number: int) -> int:
    """Another object. Python shares plain integers up to 256, and from 3.15 up to 1,024."""
    copy, other = -(-number), -(-number)  # noqa: B002
    return _Unshared(copy) if copy is other and copy >= FIRST_NUMBER else copy


def _is_placeholder(number: int) -> bool:
    is_root = os.path.samestat(_real_fstat(number), _real_stat("/"))
    return is_root and _real_fcntl(number, fcntl.F_GETFL) & _PATH_ONLY == _PATH_ONLY


_PATH_ONLY: int = getattr(os, "O_PATH", os.O_RDONLY)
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
        if (thing := self.things.get(number)) is None or reservations.is_orphan(number):
            raise os_error(errno.EBADF)
        return thing

    def add(self, thing: OpenThing, number: int | None = None) -> int:
        """Gives it the lowest free number, or else `number`, such as 1 for standard output."""
        if self.process.has_ended:
            raise os_error(errno.EBADF)
        if number is None and len(self.things) >= MAX_DESCRIPTORS:
            raise past_limit(
                f"{self.process.host.name} would have over {MAX_DESCRIPTORS:,} files and "
                "sockets open",
                "Look for ones that are never closed",
            )
        thing.references += 1
        if number is None:
            number = self._lowest_free
            while number in self.things or not reservations.reserve(number):
                number += 1
            self._lowest_free = number + 1
            number = _copy_of(number)
        else:
            if number in self.things:
                self.close(number)
            number = _copy_of(number)  # The caller's may be a constant that each boot uses.
        self.things[number] = thing
        return number

    def duplicate(self, number: int) -> int:
        return self.add(self.get(number))

    def close(self, number: int) -> None:
        if self.process.has_ended or reservations.is_orphan(number):
            return
        thing = self.get(number)
        del self.things[number]
        self.inheritable.discard(number)
        if number >= FIRST_NUMBER:
            self._lowest_free = min(self._lowest_free, _copy_of(number))
        release(thing)

    def _close_all(self) -> None:
        for number, thing in self.things.items():
            # A socket object knows its own process.
            if number >= FIRST_NUMBER and not stat.S_ISSOCK(thing.mode):
                reservations.note_orphan(number)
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

"""What TCP and Unix stream sockets have in common, and all of the second."""

import errno
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from dsim.world.net.readiness import FAILED, HUNG_UP, PEER_DONE, READABLE, WRITABLE, os_error

_UNIX_BUFFER_BYTES = 212_992


def ignore() -> None:
    pass


class Stream(ABC):
    """One end of a connection. No method waits: it raises BlockingIOError."""

    def __init__(self, local: Any, remote: Any) -> None:
        self.local, self.remote = local, remote
        self.received = bytearray()
        # SO_ERROR, which the next call that fails reports, and clears.
        self.error = 0
        self.is_connecting = self.is_broken = self.is_closed = False
        self.reading_is_over = self.writing_is_over = False
        self.has_dialled = False
        # Whether this end has written since it last received anything.
        self.has_asked = False
        self.on_change: Callable[[], None] = ignore

    @property
    @abstractmethod
    def room(self) -> int: ...

    @abstractmethod
    def write(self, data: memoryview) -> int: ...

    @abstractmethod
    def end_writing(self) -> None: ...

    @abstractmethod
    def close(self, *, abort: bool = False) -> None: ...

    def _note_read(self, size: int) -> None:  # noqa: B027
        pass

    def end_reading(self) -> None:
        self.reading_is_over = True
        self.on_change()

    def take_error(self) -> int:
        error, self.error = self.error, 0
        return error

    def readiness(self) -> int:
        if self.is_connecting:
            return 0
        bits = READABLE * bool(self.received) | FAILED * bool(self.error)
        if self.room > 0 or self.writing_is_over:
            bits |= WRITABLE
        if self.reading_is_over:
            bits |= READABLE | PEER_DONE | HUNG_UP * self.writing_is_over
        return bits

    def read(self, size: int, *, peek: bool = False) -> bytes:
        """As on Linux, what arrived before a reset can still be read."""
        if not self.received:
            if self.error not in (0, errno.EPIPE):
                raise os_error(self.take_error())
            if not self.reading_is_over:
                raise os_error(errno.EAGAIN)
        data = bytes(self.received[:size])
        if data and not peek:
            del self.received[:size]
            self._note_read(len(data))
        return data


class Backlog:
    """The connections that a listening socket has not yet accepted."""

    def __init__(self, size: int, on_change: Callable[[], None]) -> None:
        self.size, self.on_change = size, on_change
        self.waiting: deque[Stream] = deque()

    @property
    def is_full(self) -> bool:
        return len(self.waiting) > self.size  # Linux takes one more than it was asked to.

    def add(self, stream: Stream) -> None:
        self.waiting.append(stream)
        self.on_change()

    def close(self) -> None:
        while self.waiting:
            self.waiting.popleft().close(abort=True)


class UnixStream(Stream):
    """It crosses no network, so what is written can be read at once."""

    peer: "UnixStream"
    capacity = _UNIX_BUFFER_BYTES

    @classmethod
    def pair(cls, one: Any = "", other: Any = "") -> tuple["UnixStream", "UnixStream"]:
        near, far = cls(one, other), cls(other, one)
        near.peer, far.peer = far, near
        return near, far

    @property
    def room(self) -> int:
        return self.capacity - len(self.peer.received)

    def write(self, data: memoryview) -> int:
        if self.writing_is_over:
            raise os_error(errno.EPIPE)
        if data and self.room <= 0:
            raise os_error(errno.EAGAIN)
        taken = data[: max(self.room, 0)]
        self.peer.received += taken
        self.has_asked, self.peer.has_asked = True, False
        self.peer.on_change()
        return len(taken)

    def end_writing(self) -> None:
        self.writing_is_over = self.peer.reading_is_over = True
        self.on_change()
        self.peer.on_change()

    def end_reading(self) -> None:
        self.peer.end_writing()

    def close(self, *, abort: bool = False) -> None:
        self.is_closed, self.on_change = True, ignore
        if self.received or abort:
            self.peer.error = errno.ECONNRESET
        self.received.clear()
        self.peer.writing_is_over = True
        self.end_writing()

    def _note_read(self, size: int) -> None:
        self.peer.on_change()

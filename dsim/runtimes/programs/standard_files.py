"""What descriptors 0, 1 and 2 of a program refer to. Each is a pipe that never fills."""

import errno
import os
import stat
from collections.abc import Callable

from dsim.runtimes.system.descriptors import Awaited, OpenThing
from dsim.world.net.readiness import HUNG_UP, READABLE, WRITABLE, os_error
from dsim_traces.durations import MS

_POLLS_PER_NAP = 4
_SHORTEST_NAP_US = 100
_LONGEST_NAP_US = 10 * MS


class Input(OpenThing):
    """It is at its end, unless its owner sets `is_open`."""

    label = "standard input"
    mode = stat.S_IFIFO | 0o600
    flags = os.O_RDONLY

    def __init__(self) -> None:
        super().__init__()
        self.is_open = False
        self._unread = bytearray()
        self._polls = 0
        self._polled_at: float = 0
        self._idle_since: float | None = None

    def feed(self, data: bytes) -> None:
        self._unread += data
        self._idle_since = None
        self.notify()

    def readiness(self) -> int:
        return READABLE * bool(self._unread) | HUNG_UP * (not self.is_open)

    def awaited(self, events: int) -> Awaited:
        return "request"

    def nap_after_poll_us(self, now: float) -> int:
        """A loop that spins on its input waits here, where input ends the wait.

        Charged as other loops are, it would become ever slower to notice a message or the time.
        """
        self._polls = self._polls + 1 if now == self._polled_at else 1
        self._polled_at = now
        if self._idle_since is None:
            self._idle_since = now
        if self._polls % _POLLS_PER_NAP:
            return 0
        return min(_SHORTEST_NAP_US + int(now - self._idle_since), _LONGEST_NAP_US)

    def unread_bytes(self) -> int:
        return len(self._unread)

    def read(self, size: int) -> bytes:
        if size and not self._unread and self.is_open:
            raise os_error(errno.EAGAIN)
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def write(self, data: memoryview) -> int:
        raise os_error(errno.EBADF)


class Output(OpenThing):
    label = "a pipe"
    mode = stat.S_IFIFO | 0o600
    flags = os.O_WRONLY

    def __init__(self, take: Callable[[bytes], None]) -> None:
        super().__init__()
        self._take = take

    def readiness(self) -> int:
        return WRITABLE

    def read(self, size: int) -> bytes:
        raise os_error(errno.EBADF)

    def write(self, data: memoryview) -> int:
        self._take(bytes(data))
        return len(data)

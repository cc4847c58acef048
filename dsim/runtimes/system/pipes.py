"""The two ends of a pipe."""

import errno
import stat

from dsim.runtimes.system.descriptors import OpenThing
from dsim.world.net.readiness import FAILED, HUNG_UP, READABLE, WRITABLE, os_error

_CAPACITY_BYTES = 65_536
# PIPE_BUF. A write of up to this size is never split.
_ATOMIC_BYTES = 4_096


class _End(OpenThing):
    label = "a pipe"
    mode = stat.S_IFIFO | 0o600
    other: "_End"

    def __init__(self, buffer: bytearray) -> None:
        super().__init__()
        self.buffer = buffer
        self.is_open = True

    def unread_bytes(self) -> int:
        return len(self.buffer)

    def close(self) -> None:
        self.is_open = False
        self.other.notify()


class _ReadingEnd(_End):
    def readiness(self) -> int:
        return READABLE * bool(self.buffer) | HUNG_UP * (not self.other.is_open)

    def read(self, size: int) -> bytes:
        if size and not self.buffer and self.other.is_open:
            raise os_error(errno.EAGAIN)
        data = bytes(self.buffer[:size])
        del self.buffer[:size]
        self.other.notify()
        return data

    def write(self, data: memoryview) -> int:
        raise os_error(errno.EBADF)


class _WritingEnd(_End):
    def readiness(self) -> int:
        has_room = len(self.buffer) + _ATOMIC_BYTES <= _CAPACITY_BYTES
        return WRITABLE * has_room | FAILED * (not self.other.is_open)

    def read(self, size: int) -> bytes:
        raise os_error(errno.EBADF)

    def write(self, data: memoryview) -> int:
        if not data:
            return 0
        if not self.other.is_open:
            raise os_error(errno.EPIPE)
        room = _CAPACITY_BYTES - len(self.buffer)
        if room < min(len(data), _ATOMIC_BYTES):
            raise os_error(errno.EAGAIN)
        self.buffer += data[:room]
        self.other.notify()
        return min(room, len(data))


def new_pipe() -> tuple[OpenThing, OpenThing]:
    buffer = bytearray()
    reading, writing = _ReadingEnd(buffer), _WritingEnd(buffer)
    reading.other, writing.other = writing, reading
    return reading, writing

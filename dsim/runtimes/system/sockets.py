"""What sockets of every kind have in common, as the kernel sees them."""

import errno
import socket
import stat
import struct
from typing import Any

from dsim.runtimes.system.descriptors import Awaited, Descriptors, OpenThing
from dsim.world.net.readiness import HUNG_UP, PEER_DONE, READABLE, WRITABLE, os_error
from dsim.world.net.streams import Backlog, Stream

_LEVEL = socket.SOL_SOCKET
_MOST_WAITING = 4_096  # net.core.somaxconn
_DEFAULTS: dict[tuple[int, int], int | bytes] = {
    (_LEVEL, socket.SO_SNDBUF): 212_992,
    (_LEVEL, socket.SO_RCVBUF): 212_992,
    (_LEVEL, socket.SO_LINGER): bytes(8),
    (_LEVEL, socket.SO_RCVTIMEO): bytes(16),
    (_LEVEL, socket.SO_SNDTIMEO): bytes(16),
}
_LEAST_BUFFER_BYTES = {socket.SO_SNDBUF: 4_608, socket.SO_RCVBUF: 2_304}
_SWITCHES = (socket.SO_REUSEADDR, socket.SO_REUSEPORT, socket.SO_KEEPALIVE, socket.SO_BROADCAST)


class Socket(OpenThing):
    label = "a socket"
    mode = stat.S_IFSOCK | 0o777
    backlog: Backlog | None = None
    # What `shutdown` has ended, unless there is a stream to keep it.
    reading_is_over = writing_is_over = False

    def __init__(self, table: Descriptors, family: int, kind: int, protocol: int) -> None:
        super().__init__()
        self.table, self.host = table, table.process.host
        self.family, self.kind, self.protocol = family, kind, protocol
        self.options: dict[tuple[int, int], int | bytes] = {}

    def bind(self, address: Any) -> None:
        raise NotImplementedError

    def connect(self, address: Any) -> None:
        """Raises BlockingIOError if it has only begun."""
        raise NotImplementedError

    def local_name(self) -> Any:
        raise NotImplementedError

    def peer_name(self) -> Any:
        raise NotImplementedError

    def receive(self, size: int, *, peek: bool) -> tuple[bytes, Any, int]:
        """The bytes, their sender, and how long the message was before it was cut to `size`."""
        raise NotImplementedError

    def send_to(self, data: memoryview, address: Any) -> int:
        return self.write(data)

    def shutdown(self, how: int) -> None:
        self.reading_is_over |= how != socket.SHUT_WR
        self.writing_is_over |= how != socket.SHUT_RD
        self.notify()

    def readiness(self) -> int:
        return (READABLE | PEER_DONE | HUNG_UP * self.writing_is_over) * self.reading_is_over

    def take_error(self) -> int:
        raise NotImplementedError

    def listen(self, size: int) -> None:
        raise os_error(errno.EOPNOTSUPP)

    def accept(self) -> tuple["Socket", Any]:
        raise os_error(errno.EOPNOTSUPP)

    def read(self, size: int) -> bytes:
        return self.receive(size, peek=False)[0] if size else b""

    def is_on(self, option: int, level: int = _LEVEL) -> bool:
        return bool(self.options.get((level, option)))

    def option(self, level: int, name: int) -> int | bytes:
        if level == _LEVEL:
            if name == socket.SO_ERROR:
                return self.take_error()
            facts = {
                socket.SO_TYPE: self.kind,
                socket.SO_ACCEPTCONN: self.backlog is not None,
                getattr(socket, "SO_DOMAIN", None): self.family,
            }
            if name in facts:
                return int(facts[name])
        return self.options.get((level, name), _DEFAULTS.get((level, name), 0))

    def set_option(self, level: int, name: int, value: int | bytes) -> None:
        """One that the simulation has no use for is kept, and changes nothing."""
        default = _DEFAULTS.get((level, name), 0)
        if isinstance(default, bytes) and (isinstance(value, int) or len(value) < len(default)):
            raise os_error(errno.EINVAL)
        if isinstance(default, int) and isinstance(value, bytes) and len(value) == 4:
            (value,) = struct.unpack("i", value)
        if level == _LEVEL and isinstance(value, int):
            if name in _LEAST_BUFFER_BYTES:
                value = max(2 * min(value, 212_992), _LEAST_BUFFER_BYTES[name])
            elif name in _SWITCHES:
                value = int(bool(value))
        self.options[level, name] = value
        self.apply_options()

    def apply_options(self) -> None:
        pass

    def kernel_timeout(self, events: int) -> float | None:
        name = socket.SO_SNDTIMEO if events == WRITABLE else socket.SO_RCVTIMEO
        if not isinstance(value := self.options.get((_LEVEL, name)), bytes):
            return None
        seconds, microseconds = struct.unpack_from("qq", value)
        return float(seconds + microseconds / 1e6) or None


class StreamSocket(Socket):
    def __init__(self, table: Descriptors, family: int, kind: int, protocol: int) -> None:
        super().__init__(table, family, kind, protocol)
        self.stream: Stream | None = None

    def attach(self, stream: Stream) -> None:
        self.stream, stream.on_change = stream, self.notify
        self.is_client = stream.has_dialled
        self.apply_options()

    def readiness(self) -> int:
        if self.backlog is not None:
            return READABLE * bool(self.backlog.waiting) | super().readiness()
        return self.stream.readiness() if self.stream else WRITABLE | HUNG_UP | super().readiness()

    def awaited(self, events: int) -> Awaited:
        """See "Waiting for ever" in docs/sockets.md."""
        if (stream := self.stream) is None:
            return "thread" if self.backlog is None else "request"
        if events & WRITABLE or (stream.has_dialled and stream.has_asked):
            return "answer"
        return "request"

    def unread_bytes(self) -> int:
        if self.backlog is not None:
            raise os_error(errno.EINVAL)
        return len(self.stream.received) if self.stream else 0

    def receive(self, size: int, *, peek: bool) -> tuple[bytes, Any, int]:
        if self.stream is None:
            raise os_error(errno.EINVAL if self.family == socket.AF_UNIX else errno.ENOTCONN)
        data = self.stream.read(size, peek=peek)
        return data, None, len(data)

    def write(self, data: memoryview) -> int:
        if self.stream is None:
            raise os_error(errno.ENOTCONN if self.family == socket.AF_UNIX else errno.EPIPE)
        return self.stream.write(data)

    def take_error(self) -> int:
        return self.stream.take_error() if self.stream else 0

    def listen(self, size: int) -> None:
        if self.stream is not None:
            raise os_error(errno.EINVAL)
        self.backlog = self.backlog or Backlog(0, self.notify)
        self.backlog.size = min(max(size, 0), _MOST_WAITING)

    def accept(self) -> tuple[Socket, Any]:
        if self.backlog is None:
            raise os_error(errno.EINVAL)
        if not self.backlog.waiting:
            is_ended = self.reading_is_over and self.is_blocking
            raise os_error(errno.EINVAL if is_ended else errno.EAGAIN)
        stream = self.backlog.waiting.popleft()
        accepted = type(self)(self.table, self.family, self.kind, self.protocol)
        accepted.options = dict(self.options)
        accepted.attach(stream)
        return accepted, stream.remote

    def shutdown(self, how: int) -> None:
        if self.stream is None:
            if self.family != socket.AF_UNIX:
                raise os_error(errno.ENOTCONN)
            super().shutdown(how)
            return
        if how != socket.SHUT_WR:
            self.stream.end_reading()
        if how != socket.SHUT_RD:
            self.stream.end_writing()

    def close(self) -> None:
        if self.backlog is not None:
            backlog, self.backlog = self.backlog, None
            backlog.close()

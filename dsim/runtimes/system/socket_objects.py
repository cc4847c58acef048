"""The methods of Python's socket objects.

The type that is written in C is patched, so subclasses and copies made at import follow. A
simulated socket is an ordinary instance that was never opened: to the real system its number is -1.
"""

import _socket
import errno
import socket
import struct
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Patch
from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.entry import current_table, in_processes, on_descriptors, on_instances
from dsim.runtimes.system.inet import TcpSocket, UdpSocket
from dsim.runtimes.system.os_calls import scatter
from dsim.runtimes.system.sockets import Socket
from dsim.runtimes.system.unix import UnixDatagramSocket, UnixStreamSocket, join
from dsim.runtimes.system.waiting import Patience, bytes_of
from dsim.world.net.readiness import ALWAYS, READABLE, WRITABLE, os_error

T = TypeVar("T")

_NON_BLOCKING = getattr(socket, "SOCK_NONBLOCK", 0)
_TYPE_FLAGS = _NON_BLOCKING | getattr(socket, "SOCK_CLOEXEC", 0)
_CLASSES: dict[tuple[int, int], type[Socket]] = {
    (socket.AF_INET, socket.SOCK_STREAM): TcpSocket,
    (socket.AF_INET6, socket.SOCK_STREAM): TcpSocket,
    (socket.AF_INET, socket.SOCK_DGRAM): UdpSocket,
    (socket.AF_INET6, socket.SOCK_DGRAM): UdpSocket,
    (socket.AF_UNIX, socket.SOCK_STREAM): UnixStreamSocket,
    (socket.AF_UNIX, socket.SOCK_DGRAM): UnixDatagramSocket,
}
_PEEK, _DONT_WAIT, _WAIT_FOR_ALL, _TRUNCATED, _URGENT = map(
    int,
    (socket.MSG_PEEK, socket.MSG_DONTWAIT, socket.MSG_WAITALL, socket.MSG_TRUNC, socket.MSG_OOB),
)
_real_init = _socket.socket.__init__
# By the id of the Python object.
_handles: dict[int, "Handle"] = {}


class Handle:
    """What CPython keeps in a socket object: a descriptor and a timeout."""

    def __init__(self, owner: object, table: Descriptors, number: int) -> None:
        self.table, self.number = table, number
        thing = self._socket
        self.family, self.type, self.proto = thing.family, thing.kind, thing.protocol
        self.timeout: float | None = None
        if (default := socket.getdefaulttimeout()) is not None:
            self.settimeout(default)
        key, forget = id(owner), _handles.pop  # A socket may outlive this module's globals.
        self._owner = weakref.ref(owner, lambda _: forget(key).drop())
        _handles[key] = self

    @property
    def _socket(self) -> Socket:
        if not isinstance(thing := self.table.get(self.number), Socket):
            raise os_error(errno.ENOTSOCK)
        return thing

    def drop(self) -> None:
        if self.number in self.table.things:
            self.close()

    def close(self) -> None:
        if (number := self.detach()) >= 0:
            self.table.close(number)

    def detach(self) -> int:
        number, self.number = self.number, -1
        return number

    def fileno(self) -> int:
        """The number of a process that has ended would mean something else in the next."""
        return -1 if self.table.process.has_ended else self.number

    def gettimeout(self) -> float | None:
        return self.timeout

    def getblocking(self) -> bool:
        return self.timeout != 0

    def settimeout(self, seconds: Any, /) -> None:
        if seconds is not None:
            seconds = float(seconds if isinstance(seconds, float) else range(seconds).stop)
            if not seconds >= 0:
                raise ValueError("Timeout value out of range")
        self.timeout = seconds
        self._socket.is_blocking = seconds is None

    def setblocking(self, flag: bool, /) -> None:
        self.settimeout(None if flag else 0)

    def getsockname(self) -> Any:
        return self._socket.local_name()

    def getpeername(self) -> Any:
        return self._socket.peer_name()

    def getsockopt(self, level: int, name: int, size: int = 0, /) -> int | bytes:
        value = self._socket.option(level, name)
        packed = value if isinstance(value, bytes) else struct.pack("i", value)
        return packed[:size] if size else int(struct.unpack("i", packed[:4].ljust(4, b"\0"))[0])

    def setsockopt(self, level: int, name: int, value: Any, size: int = 0, /) -> None:
        given = int(value or 0) if isinstance(value, int | None) else bytes(bytes_of(value))
        self._socket.set_option(level, name, given)

    def bind(self, address: Any, /) -> None:
        self._socket.bind(address)

    def listen(self, backlog: int = 128, /) -> None:
        self._socket.listen(backlog)

    def shutdown(self, how: int, /) -> None:
        if how not in (socket.SHUT_RD, socket.SHUT_WR, socket.SHUT_RDWR):
            raise os_error(errno.EINVAL)
        self._socket.shutdown(how)

    def _accept(self) -> tuple[int, Any]:
        thing = self._socket
        accepted, address = self._run(
            READABLE, 0, lambda it: it.until_done(thing, READABLE, thing.accept)
        )
        return self.table.add(accepted), address

    def connect(self, address: Any, /) -> None:
        thing = self._socket
        try:
            thing.connect(address)
            return
        except BlockingIOError as error:
            is_waited_for = self.timeout or thing.is_blocking
            if error.errno != errno.EINPROGRESS or not is_waited_for:
                raise
        assert isinstance(thing, TcpSocket)
        # With a timeout, CPython only asks for the error. The next connect() then ends this one.
        finish = thing.check_connected if self.timeout else thing.finish_connecting
        self._run(WRITABLE, 0, lambda it: it.until_done(thing, 0, finish))

    def connect_ex(self, address: Any, /) -> int:
        try:
            self.connect(address)
        except socket.gaierror:
            raise
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        return self._receive(size, flags)[0] if size else b""

    def recvfrom(self, size: int, flags: int = 0, /) -> tuple[bytes, Any]:
        return self._receive(size, flags)[:2]

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        return self.recvfrom_into(buffer, nbytes, flags)[0] if nbytes or bytes_of(buffer) else 0

    def recvfrom_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> tuple[int, Any]:
        with bytes_of(buffer) as view:
            if view and view.readonly:
                raise TypeError("the buffer must be a read-write bytes-like object")
            if nbytes > len(view):
                raise ValueError("buffer too small for requested bytes")
            data, source, _ = self._receive(nbytes or len(view), flags)
            return scatter(data, [view]), source

    def recvmsg(self, size: int, ancillary_size: int = 0, flags: int = 0, /) -> tuple[Any, ...]:
        data, source, whole = self._receive(size, flags)
        return data, [], _TRUNCATED * (whole > len(data)), source

    def recvmsg_into(self, buffers: Iterable[Any], size: int = 0, flags: int = 0, /) -> Any:
        buffers = list(buffers)
        data, *rest = self.recvmsg(sum(len(bytes_of(each)) for each in buffers), size, flags)
        return scatter(data, [bytes_of(each) for each in buffers]), *rest

    def send(self, data: Any, flags: int = 0, /) -> int:
        thing = self._socket
        with bytes_of(data) as view:
            if self.timeout or flags & _DONT_WAIT or not thing.is_blocking:
                write = partial(thing.write, view)
                return self._run(WRITABLE, flags, lambda it: it.until_done(thing, WRITABLE, write))
            return self._run(WRITABLE, flags, lambda it: it.write_all(thing, view))

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        thing, view = self._socket, memoryview(bytes(bytes_of(data)))

        def send_rest() -> None:
            nonlocal view
            while view := view[thing.write(view) :]:
                pass

        self._run(WRITABLE, flags, lambda it: it.until_done(thing, WRITABLE, send_rest))

    def sendto(self, data: Any, /, *rest: Any) -> int:
        if len(rest) not in (1, 2):
            raise TypeError(f"sendto() takes 2 or 3 arguments ({len(rest) + 1} given)")
        thing, flags = self._socket, rest[0] if rest[1:] else 0
        view = memoryview(bytes(bytes_of(data)))
        return self._run(
            WRITABLE,
            flags,
            lambda it: it.until_done(thing, WRITABLE, lambda: thing.send_to(view, rest[-1])),
        )

    def sendmsg(
        self, buffers: Iterable[Any], ancillary: Any = (), flags: int = 0, address: Any = None, /
    ) -> int:
        if list(ancillary):
            raise refusal("socket.sendmsg() with ancillary data", "Send only bytes")
        data = b"".join(buffers)
        return self.send(data, flags) if address is None else self.sendto(data, flags, address)

    def _receive(self, size: int, flags: int) -> tuple[bytes, Any, int]:
        if size < 0:
            raise ValueError("negative buffersize in recv")
        thing, peek = self._socket, bool(flags & _PEEK)
        wants_all = flags & _WAIT_FOR_ALL and self.type == socket.SOCK_STREAM and not peek

        def receive(patience: Patience) -> tuple[bytes, Any, int]:
            got = patience.until_done(thing, READABLE, lambda: thing.receive(size, peek=peek))
            data = more = got[0]
            while wants_all and thing.is_blocking and more and len(data) < size:
                rest = partial(thing.read, size - len(data))
                try:
                    more = patience.until_done(thing, READABLE, rest)
                except OSError:
                    break
                data += more
            return data, got[1], got[2]

        return self._run(READABLE, flags, receive)

    def _run(self, events: int, flags: int, operation: Callable[[Patience], T]) -> T:
        if flags & _URGENT:
            raise refusal("Sending or receiving with MSG_OOB", "Use ordinary data")
        thing, seconds = self._socket, self.timeout
        if not seconds:
            may_wait = thing.is_blocking and not flags & _DONT_WAIT
            return operation(Patience(self.table, thing.kernel_timeout(events) if may_wait else 0))
        patience = Patience(self.table, seconds)

        def check_ready() -> None:
            if not thing.readiness() & (events | ALWAYS):
                raise os_error(errno.EAGAIN)

        try:
            # CPython polls first, so even a call that cannot succeed waits.
            if events == READABLE or thing.backlog is not None:
                patience.until_done(thing, events, check_ready)
            return operation(patience)
        except BlockingIOError:
            pass
        raise TimeoutError("timed out")


def _new_socket(table: Descriptors, family: int, kind: int, protocol: int) -> Socket:
    family, kind = int(family), int(kind) & ~_TYPE_FLAGS
    if (family, kind) not in _CLASSES:
        if is_importing_library():
            raise os_error(errno.EAFNOSUPPORT)
        raise refusal(
            f"A socket of family {family} and type {kind}", "Use TCP, UDP or Unix sockets"
        )
    return _CLASSES[family, kind](table, family, kind, int(protocol))


def _init(
    self: Any, family: int = -1, type: int = -1, proto: int = -1, fileno: int | None = None
) -> None:
    table = current_table()
    if table is None or (fileno is not None and not table.covers(fileno)):
        _real_init(self, family, type, proto, fileno)
    elif fileno is not None:
        Handle(self, table, fileno)
    else:
        family = socket.AF_INET if family == -1 else family
        type = socket.SOCK_STREAM if type == -1 else type
        handle = Handle(self, table, table.add(_new_socket(table, family, type, max(proto, 0))))
        if type & _NON_BLOCKING:
            handle.settimeout(0)


def _socketpair(
    table: Descriptors, family: int = socket.AF_UNIX, kind: int = socket.SOCK_STREAM, proto: int = 0
) -> tuple[socket.socket, ...]:
    if family != socket.AF_UNIX:
        raise os_error(errno.EOPNOTSUPP)
    pair = [_new_socket(table, family, kind, proto) for _ in range(2)]
    join(*pair)
    return tuple(_Socket(fileno=table.add(each)) for each in pair)


def _attribute(name: str) -> Patch:
    real = vars(_socket.socket)[name]

    def read(self: object) -> object:
        handle = _handles.get(id(self))
        return real.__get__(self) if handle is None else getattr(handle, name)

    return Patch(_socket.socket, name, property(read))


_Socket = socket.socket
_ACTING = (
    *("_accept", "bind", "close", "connect", "connect_ex", "listen", "shutdown", "recv"),
    *("recv_into", "recvfrom", "recvfrom_into", "recvmsg", "recvmsg_into", "send", "sendall"),
    *("sendmsg", "sendto"),
)
_QUIET = (
    *("detach", "fileno", "getblocking", "getpeername", "getsockname", "getsockopt"),
    *("gettimeout", "setblocking", "setsockopt", "settimeout"),
)


def socket_patches() -> Iterator[Patch]:
    yield Patch(_socket.socket, "__init__", _init)
    for name in (*_ACTING, *_QUIET):
        acts = name in _ACTING
        yield on_instances(_socket.socket, name, _handles, getattr(Handle, name), acts=acts)
    yield from map(_attribute, ("family", "type", "proto", "timeout"))
    yield in_processes(_socket, "socketpair", _socketpair)
    yield on_descriptors(_socket, "dup", Descriptors.duplicate)
    yield on_descriptors(_socket, "close", Descriptors.close)

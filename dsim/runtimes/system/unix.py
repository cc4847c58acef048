"""Unix sockets. A path is a name on the host's disk, which stays until it is removed."""

import errno
import os
import socket
import stat
from typing import Any

from dsim.runtimes.system.descriptors import Awaited, Descriptors
from dsim.runtimes.system.files.process_files import files_of
from dsim.runtimes.system.sockets import Socket, StreamSocket
from dsim.world.files.nodes import Node
from dsim.world.files.tree import Path
from dsim.world.net.readiness import READABLE, WRITABLE, os_error
from dsim.world.net.streams import UnixStream
from dsim.world.net.udp import DatagramQueue

_MAX_PATH_BYTES = 107


class _Paths(dict[Node | bytes, "_UnixSocket"]):
    pass


def _path_of(address: Any) -> str | bytes:
    path = os.fsencode(address) if isinstance(address, str) else bytes(memoryview(address))
    if len(path) > _MAX_PATH_BYTES:
        raise OSError("AF_UNIX path too long")
    return path if path.startswith(b"\0") else os.fsdecode(path)


class _UnixSocket(Socket):
    path: str | bytes = ""
    # One of a pair can hear only from its own process.
    is_paired = False

    @property
    def _paths(self) -> _Paths:
        found = self.host.slots.find(_Paths)
        return self.host.slots.put(_Paths, _Paths()) if found is None else found

    def bind(self, address: Any) -> None:
        path = _path_of(address) or b"\0%05x" % len(self._paths)
        if self.path:
            raise os_error(errno.EINVAL)
        key = path if isinstance(path, bytes) else self._make_node(path)
        if key in self._paths and self._paths[key].references:
            raise os_error(errno.EADDRINUSE)
        self._paths[key], self.path = self, path

    def _make_node(self, path: str) -> Node:
        try:
            return files_of(self.table).tree.make_node(Path(path), stat.S_IFSOCK | 0o777)
        except FileExistsError:
            raise os_error(errno.EADDRINUSE) from None

    def local_name(self) -> Any:
        return self.path

    def _find(self, address: Any) -> Any:
        path = _path_of(address)
        found = self._paths.get(
            path if isinstance(path, bytes) else files_of(self.table).node(path)
        )
        if found is None or not found.references:
            raise os_error(errno.ECONNREFUSED)
        if found.kind != self.kind:
            raise os_error(errno.EPROTOTYPE)
        return found


class UnixStreamSocket(_UnixSocket, StreamSocket):
    def connect(self, address: Any) -> None:
        server = self._find(address)
        if server.backlog is None or server.reading_is_over:
            raise os_error(errno.ECONNREFUSED)
        if self.backlog is not None or self.stream is not None:
            raise os_error(errno.EISCONN if self.stream else errno.EINVAL)
        near, far = UnixStream.pair(self.path, server.path)
        near.has_dialled = True
        self.attach(near)
        server.backlog.add(far)

    def listen(self, size: int) -> None:
        if not self.path:
            raise os_error(errno.EINVAL)
        super().listen(size)
        self.label = "a connection"

    def local_name(self) -> Any:
        return self.stream.local if self.stream else self.path

    def peer_name(self) -> Any:
        if self.stream is None:
            raise os_error(errno.ENOTCONN)
        return self.stream.remote

    def awaited(self, events: int) -> Awaited:
        return "thread" if self.is_paired else super().awaited(events)

    def apply_options(self) -> None:
        if isinstance(self.stream, UnixStream):
            self.stream.capacity = int(self.option(socket.SOL_SOCKET, socket.SO_SNDBUF))

    def close(self) -> None:
        super().close()
        if self.stream is not None:
            self.stream.close()


class UnixDatagramSocket(_UnixSocket):
    label = "a datagram"

    def __init__(self, table: Descriptors, family: int, kind: int, protocol: int) -> None:
        super().__init__(table, family, kind, protocol)
        self.queue = DatagramQueue(self.notify)
        self.peer: UnixDatagramSocket | None = None
        self.held_up: dict[Socket, None] = {}

    def connect(self, address: Any) -> None:
        self.peer = self._find(address)

    def peer_name(self) -> Any:
        if self.peer is None:
            raise os_error(errno.ENOTCONN)
        return self.peer.path

    def readiness(self) -> int:
        is_held_up = self.peer is not None and self.peer.references and self.peer.queue.is_full
        return (
            READABLE * bool(self.queue.waiting) | WRITABLE * (not is_held_up) | super().readiness()
        )

    def unread_bytes(self) -> int:
        return len(self.queue.waiting[0][0]) if self.queue.waiting else 0

    def awaited(self, events: int) -> Awaited:
        return "request" if self.path and not events & WRITABLE else "thread"

    def take_error(self) -> int:
        return 0

    def receive(self, size: int, *, peek: bool) -> tuple[bytes, Any, int]:
        if not self.queue.waiting:
            if self.reading_is_over and self.is_blocking:
                return b"", None, 0
            raise os_error(errno.EAGAIN)
        data, source = self.queue.waiting[0]
        if not peek:
            self.queue.drop_first()
            self._release_senders()
        return data[:size], source or None, len(data)

    def write(self, data: memoryview) -> int:
        if self.peer is None:
            raise os_error(errno.EPIPE if self.writing_is_over else errno.ENOTCONN)
        return self._send(data, self.peer)

    def send_to(self, data: memoryview, address: Any) -> int:
        return self._send(data, self._find(address))

    def close(self) -> None:
        self._release_senders()

    def _send(self, data: memoryview, receiver: "UnixDatagramSocket") -> int:
        if self.writing_is_over or (receiver.references and receiver.reading_is_over):
            raise os_error(errno.EPIPE)
        if not receiver.references:  # Linux disconnects, and drops what that peer had sent.
            self.peer = None
            while self.queue.waiting:
                self.queue.drop_first()
            raise os_error(errno.ECONNREFUSED)
        if len(data) > self.queue.capacity:
            raise os_error(errno.EMSGSIZE)
        if receiver.queue.is_full:
            receiver.held_up[self] = None
            raise os_error(errno.EAGAIN)
        receiver.queue.add(bytes(data), self.path)
        return len(data)

    def _release_senders(self) -> None:
        senders, self.held_up = self.held_up, {}
        for sender in (*senders, *filter(None, [self.peer])):
            sender.notify()


def join(one: Socket, other: Socket) -> None:
    """Makes a socket pair of two new Unix sockets."""
    if isinstance(one, UnixDatagramSocket) and isinstance(other, UnixDatagramSocket):
        one.peer, other.peer = other, one
        return
    for each, stream in zip((one, other), UnixStream.pair(), strict=True):
        assert isinstance(each, UnixStreamSocket)
        each.is_paired = True
        each.attach(stream)

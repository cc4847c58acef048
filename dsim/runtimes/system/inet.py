"""TCP and UDP sockets."""

import errno
import socket
import struct
from typing import Any, Literal

from dsim.runtimes.system.descriptors import Awaited, Descriptors
from dsim.runtimes.system.names import parsed, shown
from dsim.runtimes.system.sockets import Socket, StreamSocket
from dsim.world.net.addresses import ANY, ANY_V6, Address, is_loopback, is_v6
from dsim.world.net.networked import Networked
from dsim.world.net.ports import Binding, ports_of
from dsim.world.net.readiness import FAILED, READABLE, WRITABLE, os_error
from dsim.world.net.streams import Stream
from dsim.world.net.tcp import Connection, KeepAlive
from dsim.world.net.udp import MAX_DATAGRAM_BYTES, DatagramQueue, send_datagram
from dsim_traces.durations import MS

# TCP_KEEPIDLE, TCP_KEEPINTVL and TCP_KEEPCNT, with Linux's defaults.
_KEEP_ALIVE = {4: 7_200, 5: 75, 6: 9}
_USER_TIMEOUT = 18


class _InetSocket(Socket):
    transport: Literal["tcp", "udp"]
    binding: Binding | None = None

    @property
    def _anywhere(self) -> str:
        return ANY if self.family == socket.AF_INET else ANY_V6

    def bind(self, address: Any) -> None:
        ip, port = parsed(self.host, self.family, address, "bind")
        if self.binding is not None:
            raise os_error(errno.EINVAL)
        self._bind(ip, port)

    def local_name(self) -> Any:
        binding = self.binding
        return shown(self.family, (binding.ip, binding.port) if binding else (self._anywhere, 0))

    def _binding_for(self, ip: str, port: int) -> Binding:
        reuse = self.is_on(socket.SO_REUSEADDR), self.is_on(socket.SO_REUSEPORT)
        is_v6_only = self.is_on(socket.IPV6_V6ONLY, socket.IPPROTO_IPV6)
        return Binding(self.transport, ip, port, *reuse, is_v6_only)

    def _bind(self, ip: str, port: int) -> Binding:
        self.binding = ports_of(self.host).bind(self._binding_for(ip, port))
        return self.binding

    def _route(self, address: Any, call: str) -> tuple[Address, Networked, Address]:
        """This end, the peer's host and its end. The socket is bound first if it has to be."""
        ip, port = parsed(self.host, self.family, address, call)
        peer, ip, own_ip = ports_of(self.host).route(ip)
        binding = self.binding or self._bind(self._anywhere, 0)
        if binding.ip not in (ANY, ANY_V6):
            own_ip = binding.ip
        if is_v6(own_ip) != is_v6(ip) or not binding.covers(own_ip):
            raise os_error(errno.ENETUNREACH)
        if is_loopback(own_ip) and peer is not self.host:
            raise os_error(errno.EINVAL)
        return (own_ip, binding.port), peer, (ip, port)

    def _unbind(self) -> None:
        if self.binding is not None:
            ports_of(self.host).release(self.binding)
            self.binding = None


class TcpSocket(_InetSocket, StreamSocket):
    transport = "tcp"
    stream: Connection | None
    _has_reported_connect = True

    def attach(self, stream: Stream) -> None:
        assert isinstance(stream, Connection)
        self.binding = stream.binding = self.binding or stream.ports.add(
            self._binding_for(*stream.local)
        )
        self.label = (
            f"the connection {'to' if stream.has_dialled else 'from'} {stream.peer.host.name}"
        )
        super().attach(stream)

    def connect(self, address: Any) -> None:
        if (stream := self.stream) is not None and not self._has_reported_connect:
            if stream.is_connecting:
                raise os_error(errno.EALREADY)
            self.finish_connecting()
            return
        if stream is not None or self.backlog is not None:
            raise os_error(errno.EISCONN)
        self.attach(Connection.dial(ports_of(self.host), *self._route(address, "connect")))
        self._has_reported_connect = False
        raise os_error(errno.EINPROGRESS)

    def check_connected(self) -> None:
        assert self.stream is not None
        if self.stream.is_connecting or not self.stream.was_made:
            raise os_error(self.take_error() or errno.EAGAIN)

    def finish_connecting(self) -> None:
        assert self.stream is not None
        if self.stream.is_connecting:
            raise os_error(errno.EAGAIN)
        self._has_reported_connect = True
        if not self.stream.was_made:  # The socket can be used for another try.
            failed, self.stream = self.stream, None
            raise os_error(failed.take_error() or errno.ECONNABORTED)

    def listen(self, size: int) -> None:
        if self.stream is None:
            ports_of(self.host).check_alone(self.binding or self._bind(self._anywhere, 0))
        super().listen(size)
        assert self.binding is not None
        self.binding.receiver, self.label = self.backlog, "a connection"

    def accept(self) -> tuple[Socket, Any]:
        accepted, address = super().accept()
        return accepted, shown(self.family, address)

    def local_name(self) -> Any:
        return shown(self.family, self.stream.local) if self.stream else super().local_name()

    def peer_name(self) -> Any:
        if self.stream is None or self.stream.is_connecting or self.stream.is_over:
            raise os_error(errno.ENOTCONN)
        return shown(self.family, self.stream.remote)

    @property
    def has_lost_peer(self) -> bool:
        is_gone = self.stream is not None and self.stream.peer.has_vanished
        return is_gone and not self.is_on(socket.SO_KEEPALIVE)

    def awaited(self, events: int) -> Awaited:
        return "answer" if self.is_client and self.has_lost_peer else super().awaited(events)

    def shutdown(self, how: int) -> None:
        if self.backlog is not None and self.binding is not None:
            if how != socket.SHUT_WR:
                self.binding.receiver = None
                super().close()
                self.notify()
        elif self.stream is not None and (self.stream.is_over or self.stream.is_connecting):
            raise os_error(errno.ENOTCONN)
        else:
            super().shutdown(how)

    def option(self, level: int, name: int) -> int | bytes:
        if level == socket.IPPROTO_TCP and name in _KEEP_ALIVE:
            return self.options.get((level, name), _KEEP_ALIVE[name])
        return super().option(level, name)

    def set_option(self, level: int, name: int, value: int | bytes) -> None:
        if level == socket.IPPROTO_TCP and name in _KEEP_ALIVE and value in range(-(2**31), 1):
            raise os_error(errno.EINVAL)
        super().set_option(level, name, value)

    def apply_options(self) -> None:
        if self.binding is not None:
            self.binding.reuses_address = self.is_on(socket.SO_REUSEADDR)
        if (stream := self.stream) is None:
            return
        timing = (int(self.option(socket.IPPROTO_TCP, name)) for name in _KEEP_ALIVE)
        stream.keep_alive(KeepAlive(*timing) if self.is_on(socket.SO_KEEPALIVE) else None)
        stream.user_timeout_us = int(self.option(socket.IPPROTO_TCP, _USER_TIMEOUT)) * MS
        if self.is_on(socket.SO_SNDBUF):
            stream.limit_window(2 * int(self.option(socket.SOL_SOCKET, socket.SO_SNDBUF)))

    def close(self) -> None:
        super().close()
        if self.stream is None:
            self._unbind()
        else:
            linger: Any = self.option(socket.SOL_SOCKET, socket.SO_LINGER)
            is_on, seconds = struct.unpack_from("ii", linger)
            self.stream.close(abort=bool(is_on) and not seconds)


class UdpSocket(_InetSocket):
    transport = "udp"
    label = "a datagram"

    def __init__(self, table: Descriptors, family: int, kind: int, protocol: int) -> None:
        super().__init__(table, family, kind, protocol)
        self._queue = DatagramQueue(self.notify)
        self._local: Address | None = None
        self._has_asked = False

    def _bind(self, ip: str, port: int) -> Binding:
        binding = super()._bind(ip, port)
        binding.receiver = self._queue
        return binding

    def connect(self, address: Any) -> None:
        self.is_client |= self.binding is None
        self._local, _, self._queue.remote = self._route(address, "connect")

    def local_name(self) -> Any:
        return shown(self.family, self._local) if self._local else super().local_name()

    def peer_name(self) -> Any:
        if self._queue.remote is None:
            raise os_error(errno.ENOTCONN)
        return shown(self.family, self._queue.remote)

    def readiness(self) -> int:
        bits = WRITABLE | READABLE * bool(self._queue.waiting) | FAILED * bool(self._queue.error)
        return bits | super().readiness()

    def awaited(self, events: int) -> Awaited:
        return "answer" if self.is_client and self._has_asked else "request"

    def unread_bytes(self) -> int:
        return len(self._queue.waiting[0][0]) if self._queue.waiting else 0

    def take_error(self) -> int:
        error, self._queue.error = self._queue.error, 0
        return error

    def receive(self, size: int, *, peek: bool) -> tuple[bytes, Any, int]:
        if self._queue.error or not self._queue.waiting:
            if self.reading_is_over and not self._queue.error and self.is_blocking:
                return b"", None, 0
            raise os_error(self.take_error() or errno.EAGAIN)
        data, source = self._queue.waiting[0]
        if not peek:
            self._queue.drop_first()
        self._has_asked = False
        return data[:size], shown(self.family, source), len(data)

    def write(self, data: memoryview) -> int:
        if self._queue.remote is None:
            raise os_error(errno.EDESTADDRREQ)
        return self.send_to(data, self.peer_name())

    def send_to(self, data: memoryview, address: Any) -> int:
        self.is_client |= self.binding is None
        source, peer, to = self._route(address, "sendto")
        if len(data) > MAX_DATAGRAM_BYTES:
            raise os_error(errno.EMSGSIZE)
        if self._queue.error or self.writing_is_over or not to[1]:
            raise os_error(self.take_error() or (errno.EPIPE if to[1] else errno.EINVAL))
        self._has_asked = True
        send_datagram(self.host, source, peer, to, bytes(data))
        return len(data)

    def shutdown(self, how: int) -> None:
        super().shutdown(how)
        self.peer_name()

    def apply_options(self) -> None:
        self._queue.capacity = int(self.option(socket.SOL_SOCKET, socket.SO_RCVBUF))

    def close(self) -> None:
        self._unbind()

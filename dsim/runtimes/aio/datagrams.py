"""UDP: each datagram is an ordinary message, and so can be lost, duplicated and reordered."""

import asyncio
import errno
import socket
from dataclasses import dataclass
from typing import Any

from dsim.runtimes.aio.addresses import Address, SocketView, address_of, resolve
from dsim.runtimes.aio.scheduling import Scheduler

_MAX_BYTES = 65_507


@dataclass(frozen=True, slots=True)
class Datagram:
    port: int
    source_port: int
    data: bytes


class DatagramEndpoint(asyncio.DatagramTransport):
    def __init__(
        self,
        loop: Scheduler,
        protocol: Any,
        port: int,
        remote: Address | None,
        bound: dict[int, "DatagramEndpoint"],
    ) -> None:
        super().__init__(
            SocketView(socket.SOCK_DGRAM, (address_of(loop.host), port), remote).extra()
        )
        self.is_local = False
        self._loop = loop
        self._bound = bound
        self._protocol = protocol
        self._port = port
        self._remote = remote
        self._closing = False

    def sendto(self, data: Any, addr: Any = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"data argument must be a bytes-like object, not {type(data).__name__}")
        address = addr or self._remote
        if self._closing:
            return
        try:
            if address is None:
                raise OSError(errno.EDESTADDRREQ, "Destination address required")
            if len(data) > _MAX_BYTES:
                raise OSError(errno.EMSGSIZE, "Message too long")
            peer = resolve(address[0], self._loop.host)
        except OSError as error:
            self._protocol.error_received(error)
        else:
            self._loop.host.send(peer.name, Datagram(address[1], self._port, bytes(data)))

    def receive(self, source: Address, data: bytes) -> None:
        if self._remote in (None, source):
            self._protocol.datagram_received(data, source)

    def close(self) -> None:
        if not self._closing:
            self._closing = True
            del self._bound[self._port]
            self._loop.call_soon(self._protocol.connection_lost, None)

    abort = close

    def is_closing(self) -> bool:
        return self._closing

    def get_write_buffer_size(self) -> int:
        return 0

    def get_protocol(self) -> Any:
        return self._protocol

    def set_protocol(self, protocol: Any) -> None:
        self._protocol = protocol

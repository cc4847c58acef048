"""What `create_server` and `start_server` return."""

import asyncio
import socket
from typing import Any

from dsim.runtimes.aio.addresses import ProtocolFactory, SocketView, address_of
from dsim.runtimes.aio.connection import ConnectedLoop, Connection
from dsim.runtimes.aio.transport import StreamTransport


class Server(asyncio.AbstractServer):
    def __init__(self, loop: ConnectedLoop, factory: ProtocolFactory, port: int) -> None:
        self.sockets: tuple[SocketView, ...] = (
            SocketView(socket.SOCK_STREAM, (address_of(loop.host), port)),
        )
        self.is_local = False
        self._loop = loop
        self._factory = factory
        self._port = port
        self._transports: dict[Connection, StreamTransport] = {}
        self._forever: asyncio.Future[None] | None = None
        self._closed = asyncio.Event()
        loop.ports[port] = None

    def accept(self, connection: Connection) -> None:
        loop, protocol = self._loop, self._factory()
        transport = StreamTransport(loop, connection, protocol, lambda: self._forget(connection))
        self._transports[connection] = transport
        loop.is_accepting = isinstance(protocol, asyncio.StreamReaderProtocol)
        try:
            protocol.connection_made(transport)
        finally:
            loop.is_accepting = False

    def get_loop(self) -> Any:
        return self._loop

    def is_serving(self) -> bool:
        return self._loop.servers.get(self._port) is self

    async def start_serving(self) -> None:
        if not self.sockets:
            raise RuntimeError("the server is closed")
        self._loop.servers[self._port] = self

    async def serve_forever(self) -> None:
        if self._forever is not None:
            raise RuntimeError("the server is already being awaited on serve_forever()")
        await self.start_serving()
        self._forever = self._loop.create_future()
        try:
            await self._forever
        finally:
            self._forever = None
            self.close()

    def close(self) -> None:
        if self.sockets:
            self.sockets = ()
            self._loop.servers.pop(self._port, None)
            del self._loop.ports[self._port]
            if self._forever is not None:
                self._forever.cancel()
            self._closed.set()

    def close_clients(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()

    def abort_clients(self) -> None:
        for transport in list(self._transports.values()):
            transport.abort()

    async def wait_closed(self) -> None:
        """As in Python 3.11, it does not wait for connections that are still open."""
        await self._closed.wait()

    def _forget(self, connection: Connection) -> None:
        del self._transports[connection]

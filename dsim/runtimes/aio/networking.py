"""The part of the event loop that makes connections, servers and datagram endpoints."""

import asyncio
import errno
import socket
from collections.abc import Container
from typing import Any
from weakref import WeakKeyDictionary

from dsim.patching.refusals import refusal
from dsim.runtimes.aio.addresses import LOOPBACK, Address, ProtocolFactory, address_of, resolve
from dsim.runtimes.aio.connection import ConnectedLoop, Connection, os_error
from dsim.runtimes.aio.datagrams import Datagram, DatagramEndpoint
from dsim.runtimes.aio.refusals import TLS
from dsim.runtimes.aio.runtime import Runtime
from dsim.runtimes.aio.server import Server
from dsim.runtimes.aio.transport import StreamTransport
from dsim.world.host import Host

_EPHEMERAL = range(49_152, 65_536)
# Linux gives up after six retries.
_CONNECT_TIMEOUT_S = 127


class Networking(ConnectedLoop):
    def __init__(self, host: Host, runtime: Runtime) -> None:
        super().__init__(host, runtime)
        self.ports: dict[int, None] = {}
        self.servers: dict[int, Server] = {}
        self.endpoints: dict[int, DatagramEndpoint] = {}
        self.connections: dict[Connection, None] = {}
        # True while asyncio's streams start the task that handles a connection.
        self.is_accepting = False
        self._ports_taken = 0
        # Libraries make a real socket and have the loop connect it. It then only names ours.
        self._connected: WeakKeyDictionary[socket.socket, Connection] = WeakKeyDictionary()
        self.boot.on_end.append(self._reset_connections)

    async def getaddrinfo(
        self, host: Any, port: Any, *, family: int = 0, type: int = 0, **_: int
    ) -> list[Any]:
        address = address_of(resolve(host, self.host)), int(port or 0)
        kinds = {socket.SOCK_STREAM: socket.IPPROTO_TCP, socket.SOCK_DGRAM: socket.IPPROTO_UDP}
        return [
            (socket.AF_INET, kind, protocol, "", address)
            for kind, protocol in kinds.items()
            if type in (0, kind)
        ]

    async def getnameinfo(self, sockaddr: Any, flags: int = 0) -> tuple[str, str]:
        host = resolve(sockaddr[0], self.host)
        return address_of(host) if flags & socket.NI_NUMERICHOST else host.name, str(sockaddr[1])

    async def sock_connect(self, sock: socket.socket, address: Any) -> None:
        self._connected[sock] = await self._dial(address[0], address[1])

    async def create_connection(
        self,
        protocol_factory: ProtocolFactory,
        host: Any = None,
        port: Any = None,
        *,
        sock: socket.socket | None = None,
        ssl: object = None,
        **_: object,
    ) -> tuple[StreamTransport, Any]:
        _refuse_tls("create_connection", ssl)
        if sock is None:
            if port is None:
                raise ValueError("host and port was not specified and no sock specified")
            connection = await self._dial(host, int(port))
        elif sock in self._connected:
            connection = self._connected.pop(sock)
            sock.close()
        else:
            raise refusal("loop.create_connection(sock=...)", "Pass a host and a port")
        protocol = protocol_factory()
        transport = StreamTransport(self, connection, protocol)
        protocol.connection_made(transport)
        return transport, protocol

    async def create_server(  # type: ignore[override]
        self,
        protocol_factory: ProtocolFactory,
        host: Any = None,
        port: Any = None,
        *,
        sock: object = None,
        ssl: object = None,
        start_serving: bool = True,
        **_: object,
    ) -> Server:
        _refuse_tls("create_server", ssl)
        if sock is not None:
            raise refusal("loop.create_server(sock=...)", "Pass a host and a port")
        server = Server(self, protocol_factory, self._bind(port, self.ports))
        server.is_local = host in LOOPBACK
        if start_serving:
            await server.start_serving()
        return server

    async def create_datagram_endpoint(
        self,
        protocol_factory: ProtocolFactory,
        local_addr: Any = None,
        remote_addr: Any = None,
        *,
        sock: object = None,
        **_: object,
    ) -> tuple[DatagramEndpoint, Any]:
        if sock is not None:
            raise refusal("loop.create_datagram_endpoint(sock=...)", "Pass an address")
        remote: Address | None = None
        if remote_addr is not None:
            remote = address_of(resolve(remote_addr[0], self.host)), remote_addr[1]
        port = self._bind(local_addr and local_addr[1], self.endpoints)
        protocol = protocol_factory()
        endpoint = self.endpoints[port] = DatagramEndpoint(
            self, protocol, port, remote, self.endpoints
        )
        endpoint.is_local = bool(local_addr) and local_addr[0] in LOOPBACK
        protocol.connection_made(endpoint)
        return endpoint, protocol

    def on_datagram(self, sender: str, datagram: Datagram) -> None:
        endpoint = self.endpoints.get(datagram.port)
        if endpoint and self._admits(sender == self.host.name, endpoint.is_local, datagram.port):
            source = address_of(self.host.network.hosts[sender]), datagram.source_port
            endpoint.receive(source, datagram.data)

    def server_for(self, connection: Connection) -> Server | None:
        (address, port), (source, _) = connection.local, connection.remote
        server = self.servers.get(port) if self.boot.alive else None
        return server if server and self._admits(source == address, server.is_local, port) else None

    def _admits(self, from_itself: bool, is_local: bool, port: int) -> bool:
        if is_local and not from_itself:
            self.host.sim.warn(
                f"Port {port} of {self.host.name} is bound to loopback, and so turned another "
                "host away. Bind it to 0.0.0.0."
            )
        return from_itself or not is_local

    def drop_connections(self) -> None:
        for connection in list(self.connections):
            connection.close()

    def _reset_connections(self) -> None:
        for connection in list(self.connections):
            connection.reset()

    def _bind(self, port: Any, taken: Container[int]) -> int:
        if port and int(port) in taken:
            raise os_error(errno.EADDRINUSE)
        while not port or int(port) in taken:
            port = _EPHEMERAL[self._ports_taken % len(_EPHEMERAL)]
            self._ports_taken += 1
        return int(port)

    async def _dial(self, name: Any, port: int) -> Connection:
        peer = resolve(name, self.host)
        connection = Connection.dial(self, self._bind(0, self.ports), peer, port)
        answer: asyncio.Future[int] = self.create_future()

        def settle(error_number: int) -> None:
            if not answer.done():
                answer.set_result(error_number)

        connection.on_answer = lambda accepted: settle(0 if accepted else errno.ECONNREFUSED)
        timer = self.call_later(_CONNECT_TIMEOUT_S, settle, errno.ETIMEDOUT)
        try:
            if error_number := await answer:
                raise OSError(error_number, f"Connect call failed {connection.remote}")
        except BaseException:
            if answer.done() and not answer.cancelled() and not answer.result():
                connection.reset()  # It was cancelled just as the peer accepted.
            connection.close()
            raise
        finally:
            timer.cancel()
        return connection


def _refuse_tls(call: str, ssl: object) -> None:
    if ssl:
        raise refusal(f"loop.{call}(ssl=...)", TLS)

"""Hosts' addresses, and what stands in for a socket where a library asks for one."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from dsim.world.host import Host

Address = tuple[str, int]

_FIRST = IPv4Address("10.0.0.1")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ITSELF = (None, "", *LOOPBACK, "0.0.0.0", "::")


def address_of(host: Host) -> str:
    return str(_FIRST + host.number)


def resolve(name: str | bytes | None, asker: Host) -> Host:
    """A host's name, or its address."""
    hosts = asker.network.hosts
    text = name.decode() if isinstance(name, bytes) else name
    if text in hosts:
        return hosts[text]
    if text in _ITSELF:
        return asker
    wanted = str(text).lower().removesuffix(".")
    for host in hosts.values():
        if wanted in (host.name.lower(), address_of(host)):
            return host
    raise socket.gaierror(socket.EAI_NONAME, f"Name or service not known: {text!r}")


@dataclass
class SocketView:
    """Like asyncio's TransportSocket. Options are accepted, and change nothing."""

    type: socket.SocketKind
    local: Address
    remote: Address | None = None
    family = socket.AF_INET
    proto = 0

    def getsockname(self) -> Address:
        return self.local

    def getpeername(self) -> Address:
        if self.remote is None:
            raise OSError("the socket is not connected")
        return self.remote

    def fileno(self) -> int:
        return -1

    def getsockopt(self, *_: object) -> int:
        return 0

    def setsockopt(self, *_: object) -> None:
        pass

    def setblocking(self, flag: bool) -> None:
        pass

    def extra(self) -> dict[str, Any]:
        """What a transport's `get_extra_info` gives."""
        return {"socket": self, "sockname": self.local, "peername": self.remote}


ProtocolFactory = Callable[[], Any]

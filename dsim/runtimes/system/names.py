"""Looks names up among the simulation's hosts. No other name is known."""

import socket
from collections.abc import Iterator
from ipaddress import IPv6Address
from typing import Any

from dsim.patching.patcher import Patch
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.entry import in_processes
from dsim.world.host import Host
from dsim.world.net.addresses import ANY, ANY_V6, LOOPBACK, LOOPBACK_V6, address_of, is_v6
from dsim.world.net.ports import ports_of

_MAPPED = "::ffff:"
_KINDS = (
    (int(socket.SOCK_STREAM), socket.IPPROTO_TCP),
    (int(socket.SOCK_DGRAM), socket.IPPROTO_UDP),
    (int(socket.SOCK_RAW), 0),
)
# The machine's own list differs from one machine to the next.
_SERVICES = {"ftp": 21, "ssh": 22, "smtp": 25, "domain": 53, "http": 80, "ntp": 123, "https": 443}


def _unknown() -> socket.gaierror:
    return socket.gaierror(socket.EAI_NONAME, "Name or service not known")


def _text(name: Any) -> str:
    if isinstance(name, bytes | bytearray):
        return name.decode("latin-1")
    if not isinstance(name, str):
        raise TypeError(f"str, bytes or bytearray expected, not {type(name).__name__}")
    return name


def _numeric(text: str) -> str | None:
    """In its shortest form. The C library also reads such spellings as 127.1 and 0x7f000001."""
    try:
        if ":" not in text:
            return None if " " in text else socket.inet_ntoa(socket.inet_aton(text))
        address = IPv6Address(text.partition("%")[0])
    except (OSError, ValueError):
        return None
    return f"{_MAPPED}{address.ipv4_mapped}" if address.ipv4_mapped else str(address)


def _addresses(host: Host, text: str, family: int) -> list[str]:
    hosts, name = host.network.hosts, text.lower().removesuffix(".")
    if text in hosts:
        found = [address_of(hosts[text])]
    elif number := _numeric(text):
        found = [number]
    elif name in ("localhost", "localhost.localdomain") or name.endswith(".localhost"):
        found = [LOOPBACK, LOOPBACK_V6]
    elif name in ("ip6-localhost", "ip6-loopback"):
        found = [LOOPBACK_V6]
    else:
        found = [address_of(each) for each in hosts.values() if each.name.lower() == name][:1]
    if not found:
        host.sim.warn(f"{host.name} looked up {text!r}, which is the name of no simulated host.")
        raise _unknown()
    if found := [ip for ip in found if not family or is_v6(ip) == (family == socket.AF_INET6)]:
        return found
    raise socket.gaierror(-9, "Address family for hostname not supported")


def parsed(host: Host, family: int, address: Any, call: str) -> tuple[str, int]:
    """What a program gave to `bind`, `connect` or `sendto`, as the network knows it."""
    name = socket.AddressFamily(family).name
    if not isinstance(address, tuple):
        raise TypeError(f"{call}(): {name} address must be tuple, not {type(address).__name__}")
    if not 2 <= len(address) <= (2 if family == socket.AF_INET else 4):
        raise TypeError(f"{name} address must be a pair (host, port)")
    text, port = _text(address[0]), range(address[1]).stop
    if not 0 <= port <= 65_535:
        raise OverflowError(f"{call}(): port must be 0-65535.")
    if not text:
        return (ANY if family == socket.AF_INET else ANY_V6), port
    if text == "<broadcast>":
        return "255.255.255.255", port
    return _addresses(host, text, family)[0].removeprefix(_MAPPED), port


def shown(family: int, address: tuple[str, int]) -> tuple[Any, ...]:
    ip, port = address
    return address if family == socket.AF_INET else (_MAPPED * (not is_v6(ip)) + ip, port, 0, 0)


def _port(service: Any, flags: int) -> int:
    if not isinstance(service, int | str | bytes | None):
        raise OSError("Int or String expected")
    text = str(int(service or 0)) if isinstance(service, int | None) else _text(service) or "0"
    if text.isdecimal():
        return int(text) % 65_536
    if text not in _SERVICES or flags & socket.AI_NUMERICSERV:
        raise socket.gaierror(socket.EAI_SERVICE, "Servname not supported for ai_socktype")
    return _SERVICES[text]


def _getaddrinfo(
    table: Descriptors,
    host: Any,
    port: Any,
    family: int = 0,
    type: int = 0,
    proto: int = 0,
    flags: int = 0,
) -> list[tuple[Any, ...]]:
    if family not in (0, socket.AF_INET, socket.AF_INET6):
        raise socket.gaierror(socket.EAI_FAMILY, "ai_family not supported")
    if host is None:
        both = (ANY, ANY_V6) if flags & socket.AI_PASSIVE else (LOOPBACK_V6, LOOPBACK)
        found = [ip for ip in both if not family or is_v6(ip) == (family == socket.AF_INET6)]
        if port is None:
            raise _unknown()
    elif not (host := _text(host)) or (flags & socket.AI_NUMERICHOST and not _numeric(host)):
        raise _unknown()
    elif family == socket.AF_INET6 and flags & socket.AI_V4MAPPED:
        every = _addresses(table.process.host, host, 0)
        found = [ip for ip in every if is_v6(ip)] or [_MAPPED + ip for ip in every]
    else:
        found = _addresses(table.process.host, host, family)
    number, name = _port(port, flags), host if flags & socket.AI_CANONNAME else ""
    kinds = [kind for kind in _KINDS if type in (0, kind[0]) and proto in (0, kind[1])]
    if not kinds:
        raise socket.gaierror(socket.EAI_SOCKTYPE, "ai_socktype not supported")
    families = [int(socket.AF_INET6 if is_v6(ip) else socket.AF_INET) for ip in found]
    return [
        (each, *kind, name, shown(each, (ip, number)))
        for ip, each in zip(found, families, strict=True)
        for kind in kinds
    ]


def _name_of(asker: Host, ip: str) -> str | None:
    if ip in (LOOPBACK, LOOPBACK_V6):
        return "localhost"
    host = ports_of(asker).host_at(ip.removeprefix(_MAPPED))
    return host.name if host else None


def _gethostbyname_ex(table: Descriptors, name: Any, /) -> tuple[str, list[str], list[str]]:
    host, text = table.process.host, _text(name)
    return text, [], _addresses(host, text or ANY, socket.AF_INET)


def _gethostbyaddr(table: Descriptors, address: Any, /) -> tuple[str, list[str], list[str]]:
    ip = _addresses(table.process.host, _text(address) or ANY, 0)[0]
    if (name := _name_of(table.process.host, ip)) is None:
        raise socket.herror(1, "Unknown host")
    return name, [], [ip]


def _getnameinfo(table: Descriptors, address: Any, flags: int, /) -> tuple[str, str]:
    if (ip := _numeric(address[0])) is None:
        raise _unknown()
    name = None if flags & socket.NI_NUMERICHOST else _name_of(table.process.host, ip)
    if name is None and flags & socket.NI_NAMEREQD:
        raise _unknown()
    services = {} if flags & socket.NI_NUMERICSERV else {n: s for s, n in _SERVICES.items()}
    return name or ip, services.get(address[1], str(address[1]))


def name_patches(home: object) -> Iterator[Patch]:
    yield in_processes(home, "getaddrinfo", _getaddrinfo)
    yield in_processes(home, "gethostname", lambda table: table.process.host.name)
    yield in_processes(home, "gethostbyname", lambda *given: _gethostbyname_ex(*given)[2][0])
    yield in_processes(home, "gethostbyname_ex", _gethostbyname_ex)
    yield in_processes(home, "gethostbyaddr", _gethostbyaddr)
    yield in_processes(home, "getnameinfo", _getnameinfo)

"""Hosts' addresses. Each has one on the network, from 10.0.0.1 up, and loopback."""

from ipaddress import IPv4Address
from typing import Protocol

# An address in its shortest form, with a port. IPv4 is never written as mapped into IPv6.
Address = tuple[str, int]

ANY, ANY_V6, LOOPBACK, LOOPBACK_V6 = "0.0.0.0", "::", "127.0.0.1", "::1"
_FIRST = int(IPv4Address("10.0.0.1"))


class Numbered(Protocol):
    number: int


def address_of(host: Numbered) -> str:
    return ".".join(map(str, (_FIRST + host.number).to_bytes(4)))


def host_number(ip: str) -> int:
    """That of the host which would have this address. It may be negative."""
    return -1 if is_v6(ip) else int.from_bytes(bytes(map(int, ip.split(".")))) - _FIRST


def is_v6(ip: str) -> bool:
    return ":" in ip


def is_loopback(ip: str) -> bool:
    return ip == LOOPBACK_V6 or ip.startswith("127.")

"""Which of a host's ports are taken, and by what."""

import errno
from dataclasses import dataclass
from typing import Any, Literal

from dsim.patching.imports import is_importing_library
from dsim.world.net.addresses import (
    ANY,
    ANY_V6,
    LOOPBACK,
    LOOPBACK_V6,
    Address,
    address_of,
    host_number,
    is_loopback,
    is_v6,
)
from dsim.world.net.networked import Networked
from dsim.world.net.readiness import os_error
from dsim_traces.durations import SECOND

# What a crash looks like from outside. See docs/sockets.md.
Ending = Literal["killed", "reset", "silent"]
_ENDINGS: tuple[Ending, ...] = ("killed", "reset", "silent")
_EPHEMERAL = range(32_768, 61_000)
_FOR_PROBES = range(61_000, 65_536)
_TIME_WAIT_US = 60 * SECOND


@dataclass(eq=False)
class Binding:
    protocol: Literal["tcp", "udp"]
    ip: str
    port: int
    reuses_address: bool = False
    reuses_port: bool = False
    is_v6_only: bool = False
    # What takes connections or datagrams there, if anything does.
    receiver: Any = None
    # A connection that has closed keeps its port until then.
    lasts_until: float | None = None

    def covers(self, ip: str) -> bool:
        if self.ip == ANY_V6:
            return is_v6(ip) or not self.is_v6_only
        return self.ip == ip or (self.ip == ANY and not is_v6(ip))

    def excludes(self, other: "Binding") -> bool:
        if not (self.covers(other.ip) or other.covers(self.ip)):
            return False
        if self.reuses_port and other.reuses_port:
            return False
        is_listening = self.protocol == "tcp" and self.receiver is not None
        return is_listening or not (self.reuses_address and other.reuses_address)


class Ports:
    """It outlasts a crash, as the kernel outlasts a process."""

    def __init__(self, host: Networked) -> None:
        self.host, self.ip = host, address_of(host)
        self.rng = host.sim.rng(f"sockets {host.name}")
        self._bound: dict[tuple[str, int], dict[Binding, None]] = {}
        self._turn = 0
        self._crash: tuple[object, Ending] | None = None

    def crash_ending(self) -> Ending:
        """For a host that is down. It is drawn once for each crash."""
        if self.host.was_killed:
            return "killed"
        if self._crash is None or self._crash[0] is not self.host.boot:
            self._crash = (
                self.host.boot,
                self.host.sim.rng(f"crash {self.host.name}").choice(_ENDINGS),
            )
        return self._crash[1]

    @property
    def is_silent(self) -> bool:
        return not self.host.up and self.crash_ending() == "silent"

    def bind(self, binding: Binding) -> Binding:
        """Port 0 is replaced by a free one."""
        if binding.ip not in (ANY, ANY_V6, self.ip) and not is_loopback(binding.ip):
            raise os_error(errno.EADDRNOTAVAIL)
        if binding.port == 0:
            binding.port = self._free_port(binding.protocol)
        self.check_alone(binding)
        return self.add(binding)

    def check_alone(self, binding: Binding) -> None:
        others = self._at(binding.protocol, binding.port)
        if any(other is not binding and other.excludes(binding) for other in others):
            raise os_error(errno.EADDRINUSE)

    def add(self, binding: Binding) -> Binding:
        self._bound.setdefault((binding.protocol, binding.port), {})[binding] = None
        return binding

    def release(self, binding: Binding) -> None:
        key = binding.protocol, binding.port
        self._bound.get(key, {}).pop(binding, None)
        if not self._bound.get(key):
            self._bound.pop(key, None)

    def release_later(self, binding: Binding) -> None:
        """TIME_WAIT, which is why a server needs SO_REUSEADDR to start again at once."""
        for other in self._at(binding.protocol, binding.port):
            is_alike = (other.ip, other.reuses_address) == (binding.ip, binding.reuses_address)
            if is_alike and other.lasts_until is not None:  # The latest stands for them all.
                self.release(other)
        binding.lasts_until = self.host.sim.engine.now + _TIME_WAIT_US

    def receiver_at(self, protocol: str, address: Address, sender: Networked) -> Any:
        ip, port = address
        bound = [each for each in self._bound.get((protocol, port), ()) if each.receiver]
        found = [each for each in bound if each.ip == ip] or [b for b in bound if b.covers(ip)]
        if found:
            is_shared = len(found) > 1 and found[0].reuses_port
            return (self.rng.choice(found) if is_shared else found[-1]).receiver
        if sender is not self.host and (local := [b.ip for b in bound if is_loopback(b.ip)]):
            self.host.sim.warn(
                f"{self.host.name} turned {sender.name} away from port {port}, which is bound to "
                f"{local[0]} and so serves only its own host. Bind it to 0.0.0.0."
            )
        return None

    def route(self, ip: str) -> tuple[Networked, str, str]:
        """The host that has `ip`, the address that it is reached at, and this host's own."""
        ip = {ANY: LOOPBACK, ANY_V6: LOOPBACK_V6}.get(ip, ip)
        if is_loopback(ip):
            return self.host, ip, LOOPBACK_V6 if is_v6(ip) else LOOPBACK
        if (host := self.host_at(ip)) is None:
            self.host.sim.warn(
                f"{self.host.name} tried to reach {ip}, which no simulated host has."
            )
            raise os_error(errno.ENETUNREACH)
        return host, ip, self.ip

    def host_at(self, ip: str) -> Networked | None:
        number = host_number(ip)
        return next((h for h in self.host.network.hosts.values() if h.number == number), None)

    def _at(self, protocol: str, port: int) -> list[Binding]:
        now = self.host.sim.engine.now
        for binding in list(self._bound.get((protocol, port), ())):
            if binding.lasts_until is not None and binding.lasts_until <= now:
                self.release(binding)
        return list(self._bound.get((protocol, port), ()))

    def _free_port(self, protocol: str) -> int:
        if is_importing_library():  # Only a first run imports it, so it must move no later port.
            return next(port for port in _FOR_PROBES if not self._at(protocol, port))
        for _ in _EPHEMERAL:
            port = _EPHEMERAL[self._turn % len(_EPHEMERAL)]
            self._turn += 1
            if not self._at(protocol, port):
                return port
        raise os_error(errno.EADDRNOTAVAIL)


def ports_of(host: Networked) -> Ports:
    return host.slots.find(Ports) or host.slots.put(Ports, Ports(host))

"""UDP: each datagram is an ordinary message, and so can be lost, duplicated and reordered."""

import errno
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dsim.kernel.boots import Boot
from dsim.patching.refusals import past_limit
from dsim.world.net.addresses import Address
from dsim.world.net.link import Link
from dsim.world.net.networked import Networked
from dsim.world.net.ordered_link import OrderedLink
from dsim.world.net.ports import ports_of
from dsim.world.net.wire import LOOPBACK_DELAY_US

MAX_DATAGRAM_BYTES = 65_507
# Sending never blocks, and nothing arrives before the sender waits.
MAX_BYTES_PER_STEP = 64 << 20
_BUFFER_BYTES = 212_992
# What the kernel charges to the buffer for each datagram, apart from its bytes.
_OVERHEAD_BYTES = 768


@dataclass(frozen=True, slots=True)
class Datagram:
    port: int
    source_port: int
    data: bytes


@dataclass(frozen=True, slots=True)
class PortUnreachable:
    port: int
    source_port: int


class DatagramQueue:
    """What a datagram socket has received."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self.waiting: deque[tuple[bytes, Any]] = deque()
        self.remote: Any = None
        self.error = 0
        self.capacity = _BUFFER_BYTES
        self.on_change = on_change
        self._used = 0

    @property
    def is_full(self) -> bool:
        return self._used >= self.capacity

    def add(self, data: bytes, source: Any) -> None:
        if not self.is_full:
            self._used += len(data) + _OVERHEAD_BYTES
            self.waiting.append((data, source))
            self.on_change()

    def drop_first(self) -> None:
        self._used -= len(self.waiting.popleft()[0]) + _OVERHEAD_BYTES


class _Loopback(OrderedLink):
    def refresh(self) -> None:
        super().refresh()
        self._least, self._spread = LOOPBACK_DELAY_US
        self._on_sending = [each for each in self._on_sending if each.predicate]


class _Path:
    """From one address to another. To its link it is the receiving host, and that host's inbox."""

    def __init__(self, sender: Networked, source_ip: str, receiver: Networked, ip: str) -> None:
        self.name, self.inbox = receiver.name, self
        self._sender, self._source_ip, self._receiver, self._ip = sender, source_ip, receiver, ip
        network = sender.network
        kind = OrderedLink if network.is_ordered(sender.name, receiver.name) else Link
        self.link = (_Loopback if sender is receiver else kind)(network, sender, self)  # type: ignore[arg-type]
        network.links[self.link] = None
        self._log, self._step, self._sent = sender.sim.engine.log, 0, 0

    def send(self, datagram: Datagram) -> None:
        earlier = self._sent if self._step == self._log.count else 0
        self._step, self._sent = self._log.count, earlier + len(datagram.data) + _OVERHEAD_BYTES
        if self._sent > MAX_BYTES_PER_STEP:
            raise past_limit(
                f"{self._sender.name} sent over {MAX_BYTES_PER_STEP >> 20} MiB of datagrams to "
                f"{self.name} without waiting",
                "Look for a loop that never ends, or sleep between them",
            )
        self.link.send(datagram)

    @property
    def boot(self) -> Boot:
        return self._receiver.boot

    def deliver(self, sender: str, message: int, payload: Datagram | PortUnreachable) -> None:
        here, source = (self._ip, payload.port), (self._source_ip, payload.source_port)
        queue = ports_of(self._receiver).receiver_at("udp", here, self._sender)
        if isinstance(payload, PortUnreachable):
            if queue is not None and queue.remote == source:
                queue.error = errno.ECONNREFUSED
                queue.on_change()
        elif queue is not None and queue.remote in (None, source):
            queue.add(payload.data, source)
        else:
            # Only a connected socket would hear of it, so no other is told.
            asker = ports_of(self._sender).receiver_at("udp", source, self._sender)
            if asker is not None and asker.remote == here:
                back = _path(self._receiver, self._ip, self._sender, self._source_ip)
                back.link.send(PortUnreachable(payload.source_port, payload.port))


class _Paths(dict[tuple[str, str], _Path]):
    pass


def _path(sender: Networked, source_ip: str, receiver: Networked, ip: str) -> _Path:
    if (paths := sender.slots.find(_Paths)) is None:
        paths = sender.slots.put(_Paths, _Paths())
    if (source_ip, ip) not in paths:
        paths[source_ip, ip] = _Path(sender, source_ip, receiver, ip)
    return paths[source_ip, ip]


def send_datagram(
    sender: Networked, source: Address, receiver: Networked, to: Address, data: bytes
) -> None:
    _path(sender, source[0], receiver, to[0]).send(Datagram(to[1], source[1], data))

"""One direction of a TCP connection. Each has its own, so one connection can overtake another."""

from collections.abc import Callable
from typing import Any

from dsim.world.host import Host
from dsim.world.net.ordered_link import OrderedLink

Segment = dict[str, Any]


class Wire(OrderedLink):
    """The network knows of it only while it carries something, so closed ones cost nothing."""

    def __init__(
        self,
        sender: Host,
        receiver: Host,
        on_segment: Callable[[Segment], None],
        on_missed: Callable[[Segment], None],
    ) -> None:
        super().__init__(sender.network, sender, receiver)
        self._on_segment = on_segment
        self._on_missed = on_missed

    def send(self, payload: object) -> None:
        if not self._on_the_way:
            self.refresh()
        super().send(payload)
        if self._on_the_way:
            self._network.links[self] = None

    def _hand_over(self, message: int, payload: Any) -> None:
        self._leave_if_empty()
        self._on_segment(payload)

    def _miss(self, message: int, payload: Any) -> None:
        super()._miss(message, payload)
        self._leave_if_empty()
        if not self._receiver.boot.alive:
            self._on_missed(payload)

    def _leave_if_empty(self) -> None:
        if not self._on_the_way:
            self._network.links.pop(self, None)

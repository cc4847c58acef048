"""One direction of a TCP connection. Each has its own, so one connection can overtake another.

TCP leaves no gaps. So a segment that a filter drops is sent again, and later ones wait for it.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from dsim.kernel.timers import Timer
from dsim.world.net.networked import Networked
from dsim.world.net.ordered_link import OrderedLink
from dsim_traces.durations import MS, SECOND

Segment = dict[str, Any]

LOOPBACK_DELAY_US = (5, 30)
# Linux's defaults. The wait before sending again doubles each time, up to the longest.
_FIRST_WAIT_US, _FIRST_WAIT_TO_CONNECT_US, _LONGEST_WAIT_US = 200 * MS, SECOND, 120 * SECOND
_GIVE_UP_US, _GIVE_UP_CONNECTING_US = 924 * SECOND, 127 * SECOND


class End(Protocol):
    host: Networked
    user_timeout_us: int

    def on_segment(self, segment: Segment) -> None: ...

    def on_missed(self, segment: Segment) -> None:
        """The segment was on its way to this end when its host went down."""

    def on_timeout(self) -> None:
        """What this end sent has gone unacknowledged for too long."""


class Wire(OrderedLink):
    """The network knows of it only while it carries something, so closed ones cost nothing."""

    def __init__(self, sender: End, receiver: End) -> None:
        super().__init__(sender.host.network, sender.host, receiver.host)
        self._near, self._far = sender, receiver
        self._boot = sender.host.boot
        self._unsent: deque[Segment] = deque()
        self._retry: Timer | None = None
        self._deadline: Timer | None = None
        self._tries = 0

    def refresh(self) -> None:
        super().refresh()
        if self._source is self._receiver:
            self._least, self._spread = LOOPBACK_DELAY_US[0], LOOPBACK_DELAY_US[1]
            self._on_sending = [each for each in self._on_sending if each.predicate]

    def transmit(self, segment: Segment) -> None:
        if segment["tcp"] == "connect":  # Only an answer ends this wait.
            self._start_deadline(segment)
        self._unsent.append(segment)
        if self._retry is None:
            self._flush()

    def send_again(self, segment: Segment) -> None:
        """After a wait, since nothing answered it."""
        if self._retry is None:
            self._unsent.appendleft(segment)
            self._back_off(segment)

    def stop(self) -> None:
        """Nothing is sent again, and the sender is not told if it never arrives."""
        self._unsent.clear()
        self._end_waits()

    def _flush(self) -> None:
        self._retry = None
        if not self._on_the_way:
            self.refresh()
        while self._unsent:
            before = len(self._on_the_way)
            self.send(self._unsent[0])
            if len(self._on_the_way) == before:
                self._back_off(self._unsent[0])
                return
            self._unsent.popleft()
            self._network.links[self] = None

    def _back_off(self, segment: Segment) -> None:
        first = _FIRST_WAIT_TO_CONNECT_US if segment["tcp"] == "connect" else _FIRST_WAIT_US
        wait_us = min(first << self._tries, _LONGEST_WAIT_US)
        self._tries += 1
        self._start_deadline(segment)
        self._retry = self._timer(wait_us, "tcp retransmission", self._flush)

    def _start_deadline(self, segment: Segment) -> None:
        if self._deadline is None:
            usual = _GIVE_UP_CONNECTING_US if segment["tcp"] == "connect" else _GIVE_UP_US
            limit_us = self._near.user_timeout_us or usual
            self._deadline = self._timer(limit_us, "tcp timeout", self._give_up)

    def _timer(self, delay_us: int, name: str, action: Callable[[], None]) -> Timer:
        return self._engine.timer(self._boot, delay_us, name, action)

    def _give_up(self) -> None:
        self._deadline = None
        self.stop()
        self._broken = self._boot
        self._near.on_timeout()

    def _end_waits(self) -> None:
        for timer in (self._retry, self._deadline):
            if timer is not None:
                timer.cancel()
        self._retry = self._deadline = None
        self._tries = 0

    def _arrive_next(self, has_crossed: bool) -> None:
        segment: Any = self._on_the_way[0][1]
        is_barred = self._barrier is not None and not has_crossed
        if is_barred and segment["tcp"] != "reset" and self._broken is None:
            self._start_deadline(segment)
        super()._arrive_next(has_crossed)

    def _hand_over(self, message: int, payload: Any) -> None:
        self._leave_if_empty()
        if self._retry is None and payload["tcp"] != "connect":
            self._end_waits()
        self._far.on_segment(payload)

    def _miss(self, message: int, payload: Any) -> None:
        super()._miss(message, payload)
        self._leave_if_empty()
        if self._broken is None:
            self._far.on_missed(payload)

    def _leave_if_empty(self) -> None:
        if not self._on_the_way:
            self._network.links.pop(self, None)

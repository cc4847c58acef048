"""One direction of a connection like TCP's: in order, once each, and with no gaps.

Loss shows as the delay of sending again, and a partition holds messages until it heals. A
connection joins one boot of each host, so a crash loses what is still on the way.
"""

from collections import deque
from typing import Any

from dsim.kernel.boots import Boot
from dsim.world.net.conditions import Condition
from dsim.world.net.fabric import Endpoint, Fabric
from dsim.world.net.link import Link
from dsim_traces.steps import Effect

_MAX_TRIES = 16


class OrderedLink(Link):
    def __init__(self, network: Fabric[Any], sender: Endpoint, receiver: Endpoint) -> None:
        super().__init__(network, sender, receiver)
        # message, payload, the step that sent it, the boots of the sender and the receiver
        self._on_the_way: deque[tuple[int, object, int, Boot, Boot]] = deque()
        self._last_due: float = 0
        # A boot whose messages have a gap, so that none of its later ones may arrive.
        self._broken: Boot | None = None

    def refresh(self) -> None:
        super().refresh()
        self._is_smooth = False

    def _take_up_holds(self, holds: list[Condition]) -> None:
        """All that follows a held message waits behind it, and no copy is ever delivered."""
        self._holds = [hold for hold in holds if not (hold.has_hit or hold.copies)]
        if self._barrier is None:
            self._barrier = next((hold for hold in holds if hold.caught_on is self), None)

    def _send_roughly(self, delay: int, message: int, payload: object, effect: Effect) -> None:
        for condition in self._on_sending:
            match condition.kind:
                case "filter" if self._strikes(condition, payload):
                    effect["lost"] = "filter"
                    self._network.lost += 1
                    return
                case "delay" | "reorder" if self._strikes(condition, payload):
                    delay += condition.by
                case "loss":
                    for _ in range(_MAX_TRIES):
                        if not self._strikes(condition, payload):
                            break
                        delay += 3 * (self._least + self._spread)
        engine = self._engine
        self._last_due = max(self._last_due, engine.now + delay)
        packet = (message, payload, engine.cause, self._source.boot, self._receiver.boot)
        self._on_the_way.append(packet)
        engine.after(self._last_due - engine.now, self._arrive_next, False)

    def _arrive_next(self, has_crossed: bool) -> None:
        """Each arrival takes the oldest message, so no order of events can reorder them."""
        engine = self._engine
        message, payload, cause, source, boot = self._on_the_way[0]
        if self._holds and self._barrier is None and not has_crossed:
            self._barrier = self._catching_hold()
        if self._barrier is not None and not has_crossed:
            self._barrier.has_hit = True
            self._stalled.append((cause, self._arrive_after_stall, None))
            return
        if boot.alive and not boot.running:
            engine.hold(boot, self._arrive_next, True)
            return
        self._on_the_way.popleft()
        engine.blame(cause)
        if boot.alive and source is not self._broken:
            engine.begin_delivery(boot, self._sender, message)
            self._hand_over(message, payload)
        else:
            self._miss(message, payload)

    def _arrive_after_stall(self, _: None) -> None:
        source = self._on_the_way[0][3]
        if not source.alive:  # Nobody is left to send it again.
            self._broken = source
        self._arrive_next(False)

    def _miss(self, message: int, payload: object) -> None:
        self._drop(message, "crashed")

    def _hand_over(self, message: int, payload: object) -> None:
        self._receiver.inbox.deliver(self._sender, message, payload)

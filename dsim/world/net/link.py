"""One direction between two hosts. Each message travels alone, like a datagram."""

from math import floor
from typing import Any

from dsim.kernel.boots import Held
from dsim.kernel.payloads import capture, is_flat
from dsim.world.net.conditions import Condition
from dsim.world.net.fabric import Endpoint, Fabric
from dsim_traces.steps import Effect

_ON_ARRIVAL = ("partition", "clog", "hold")


class Link:
    # With many hosts, time goes to cache misses, and slots keep a link in one piece.
    __slots__ = (
        *("_barrier", "_engine", "_is_smooth", "_least", "_network", "_on_sending", "_random"),
        *("_receiver", "_sender", "_source", "_spread", "_stalled", "_on_arrival"),
        *("_holds", "_kept"),
    )

    def __init__(self, network: Fabric[Any], sender: Endpoint, receiver: Endpoint) -> None:
        self._network = network
        self._engine = network.sim.engine
        self._source = sender
        self._sender = sender.name
        self._receiver = receiver
        self._random = network.sim.rng(f"link {sender.name}>{receiver.name}").random
        self._stalled: list[Held] = []
        self._kept: list[tuple[Condition, Held]] = []
        self._on_arrival = self._arrive  # Bound once, and not for each message.
        self.refresh()

    @property
    def ends(self) -> tuple[str, str]:
        return self._sender, self._receiver.name

    def refresh(self) -> None:
        """Takes up the network's settings and conditions, so that a message need not."""
        network, ends = self._network, self.ends
        self._least, most = network.delay_between(*ends)
        self._spread = most - self._least + 1
        conditions = network.conditions_on(*ends)
        self._on_sending = [c for c in conditions if c.kind not in _ON_ARRIVAL]
        self._is_smooth = not self._on_sending
        barriers = [c for kind in ("partition", "clog") for c in conditions if c.kind == kind]
        self._barrier = barriers[0] if barriers else None
        self._take_up_holds([c for c in conditions if c.kind == "hold"])
        if self._stalled and self._barrier is None:
            stalled, self._stalled = self._stalled, []
            for held in stalled:
                self._engine.release(held, self._draw_delay())

    def _take_up_holds(self, holds: list[Condition]) -> None:
        self._holds = [hold for hold in holds if not hold.has_hit]
        if self._kept:
            for hold, held in self._kept:
                if hold not in holds:
                    self._engine.release(held, self._draw_delay())
            self._kept = [each for each in self._kept if each[0] in holds]

    def _catching_hold(self) -> Condition | None:
        """Each hold catches one message, on whichever of its links has the first."""
        while self._holds:
            if not (hold := self._holds.pop(0)).has_hit:
                hold.has_hit, hold.caught_on = True, self
                return hold
        return None

    def send(self, payload: object) -> None:
        if type(payload) is dict and is_flat(payload):
            encoded, payload = payload.copy(), payload.copy()
        else:
            try:
                encoded, payload = capture(payload)
            except (TypeError, ValueError) as error:
                self._network.sim.refused(error)
                raise
        network, engine = self._network, self._engine
        network.sent = message = network.sent + 1
        effect: Effect = {"payload": encoded, "send": message, "to": self._receiver.name}
        if engine.boot.node != self._sender:
            effect["node"] = self._sender
        draw = self._random  # Python 3.11 is slow to call an attribute that is no method.
        delay = self._least + floor(draw() * self._spread)
        if self._is_smooth:
            engine.send(effect, delay, self._on_arrival, (message, payload))
        else:
            engine.add_effect(effect)
            self._send_roughly(delay, message, payload, effect)

    def _draw_delay(self) -> int:
        return self._least + floor(self._random() * self._spread)

    def _strikes(self, condition: Condition, payload: object) -> bool:
        if condition.predicate is not None:
            # It gets a copy, so that it cannot change what arrives.
            if not condition.predicate(self._sender, self._receiver.name, capture(payload)[1]):
                return False
        elif condition.rate < 1 and self._random() < 1 - condition.rate:
            return False
        condition.has_hit = True
        return True

    def _send_roughly(self, delay: int, message: int, payload: object, effect: Effect) -> None:
        copied = False
        for condition in self._on_sending:
            if self._strikes(condition, payload):
                match condition.kind:
                    case "loss" | "filter":
                        effect["lost"] = condition.kind
                        self._network.lost += 1
                        return
                    case "delay":
                        delay += condition.by
                    case "reorder":
                        delay += floor(self._random() * (condition.by + 1))
                    case "duplicate":
                        copied = True
        self._engine.after(delay, self._arrive, (message, payload))
        if copied:
            effect["copies"] = 2
            again = delay + self._draw_delay()
            self._engine.after(again, self._arrive, (message, capture(payload)[1]))

    def _arrive(self, packet: tuple[int, object]) -> None:
        message, payload = packet
        host, barrier = self._receiver, self._barrier
        if self._holds and barrier is None and (hold := self._catching_hold()):
            kept = (message, capture(payload)[1]) if hold.copies else packet
            self._kept.append((hold, (self._engine.cause, self._arrive, kept)))
            if not hold.copies:
                return
        if barrier is not None:
            barrier.has_hit = True
            if barrier.kind == "clog":
                self._stalled.append((self._engine.cause, self._arrive, packet))
            else:
                self._drop(message, "partition")
        elif host.boot.running:
            self._engine.begin_delivery(host.boot, self._sender, message)
            host.inbox.deliver(self._sender, message, payload)
        elif host.boot.alive:
            self._engine.hold(host.boot, self._arrive_late, (host.boot, packet))
        else:
            self._drop(message, "crashed")

    def _arrive_late(self, waiting: tuple[Any, tuple[int, object]]) -> None:
        """The message has crossed the network already, and waited for a pause to end."""
        boot, (message, payload) = waiting
        if boot.running:
            self._engine.begin_delivery(boot, self._sender, message)
            self._receiver.inbox.deliver(self._sender, message, payload)
        elif boot.alive:
            self._engine.hold(boot, self._arrive_late, waiting)
        else:
            self._drop(message, "crashed")

    def _drop(self, message: int, reason: str) -> None:
        self._network.lost += 1
        subject = {"kind": "drop", "from": self._sender, "message": message, "reason": reason}
        self._engine.begin(self._receiver.boot, subject)

"""One direction between two hosts."""

from math import floor
from typing import TYPE_CHECKING

from dsim.kernel.payloads import capture, is_flat
from dsim_traces.steps import Effect

if TYPE_CHECKING:
    from dsim.world.host import Host
    from dsim.world.network import Network


class Link:
    def __init__(self, network: "Network", sender: str, receiver: "Host") -> None:
        self._network = network
        self._engine = network.sim.engine
        self._sender = sender
        self._receiver = receiver
        self._random = network.sim.rng(f"link {sender}>{receiver.name}").random

    def send(self, payload: object) -> None:
        if type(payload) is dict and is_flat(payload):
            encoded, payload = payload.copy(), payload.copy()
        else:
            encoded, payload = capture(payload)
        network, engine = self._network, self._engine
        profile = network.profile
        network.sent = message = network.sent + 1
        effect: Effect = {"send": message, "to": self._receiver.name, "payload": encoded}
        if engine.life.node != self._sender:
            effect["node"] = self._sender
        engine.log.effects.append(effect)
        # Stream.randint and Stream.chance, inlined because they run for every message.
        least, most = profile.delay
        delay = least + floor(self._random() * (most - least + 1))
        if profile.loss and self._random() >= 1 - profile.loss:
            effect["lost"] = "loss"
            network.lost += 1
        else:
            engine.after(delay, self._arrive, (message, payload))

    def _arrive(self, packet: tuple[int, object]) -> None:
        message, payload = packet
        network, host, sender = self._network, self._receiver, self._sender
        if network.is_split and network.separates(sender, host.name):
            self._drop(message, "partition")
        elif not host.life.alive:
            self._drop(message, "crashed")
        else:
            self._engine.begin(host.life, {"kind": "deliver", "from": sender, "message": message})
            host.inbox.deliver(sender, message, payload)

    def _drop(self, message: int, reason: str) -> None:
        self._network.lost += 1
        subject = {"kind": "drop", "from": self._sender, "message": message, "reason": reason}
        self._engine.begin(self._receiver.life, subject)

"""Gets every input to every player over links that lose, repeat and reorder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dsim.netcode.match import Match
from dsim.netcode.peers.input_log import InputLog
from dsim.netcode.peers.messages import Direct, Inputs, Routed
from dsim.netcode.peers.rules import RELAY, Rules
from dsim.world.host import Host


@dataclass(slots=True)
class Neighbour:
    """The latest that it has said."""

    have: list[int]
    number: int = 0
    heard: int = 0
    round: int = 0
    complete: int = 0


class Exchange:
    """`player` is None for a host that only arbitrates."""

    def __init__(self, match: Match, rules: Rules, host: Host, player: int | None) -> None:
        self.log = InputLog(len(match.players))
        self.player = player
        # An odd round is a freeze: `complete` stands still until the arbiter has ruled.
        self.round = 0
        self.complete = 0
        # For an arbiter that has restarted: what was sent before this round was for its last boot.
        self.first_round = 0
        self.on_leave: Callable[[int, int], None] = lambda player, frame: None
        self._match = match
        self._rules = rules
        self._host = host
        self._number = 0
        names = [RELAY] if rules.relayed and host.name != RELAY else match.players
        self.neighbours = {name: self._stranger() for name in names if name != host.name}
        self._gone: set[str] = set()

    def send_inputs(self) -> None:
        self._number += 1
        for name in self.neighbours:
            if name not in self._gone:
                self._send_to(name)

    def send(self, target: int, message: Direct) -> None:
        assert self.player is not None
        to = RELAY if self._rules.relayed else self._match.players[target]
        self._match.send(self._host, to, Routed(self.player, target, message))

    def receive(self, sender: str, packet: Inputs) -> None:
        if packet.round < self.first_round:
            return
        if packet.round > self.round:
            self.enter(packet.round, {pair[0]: pair[1] for pair in packet.leaves})
        if sender in self._gone:
            # It stops when it reads this, so the two cannot answer each other for ever.
            if packet.round < self.round:
                self._send_to(sender)
            return
        for run in packet.runs:
            self.log.take(run, may_skip=self.first_round > 0)
        neighbour = self.neighbours[sender]
        if packet.round == self.round and packet.number > neighbour.number:
            neighbour.have, neighbour.complete = packet.have, packet.complete
            neighbour.number, neighbour.heard = packet.number, packet.heard
            neighbour.round = packet.round
        self.update()

    def enter(self, number: int, leaves: Mapping[int, int]) -> None:
        self.round = number
        arbiter = self._rules.arbiter
        if number % 2 and arbiter in self.neighbours:
            # It may have restarted, and lost all that it had acknowledged.
            self.neighbours[arbiter] = self._stranger()
        for player, frame in leaves.items():
            if player not in self.log.leaves:
                self.log.leaves[player] = frame
                if (name := self._match.players[player]) != arbiter:
                    self._gone.add(name)
                self.on_leave(player, frame)
        self.update()

    def update(self) -> None:
        if not self.round % 2:
            self.complete = self.log.complete()

    def _stranger(self) -> Neighbour:
        return Neighbour([0] * len(self.log.have))

    def _send_to(self, name: str) -> None:
        log, neighbour = self.log, self.neighbours[name]
        needed = max(1, self.complete - self._rules.spread)
        runs = [
            run
            for player in self._carried_to(name)
            if (run := log.run(player, max(needed, neighbour.have[player] + 1)))
        ]
        leaves = [[player, frame] for player, frame in log.leaves.items()]
        packet = Inputs(
            self._number, neighbour.number, self.round, leaves, self.complete, log.have, runs
        )
        self._match.send(self._host, name, packet)

    def _carried_to(self, name: str) -> list[int]:
        """Whose inputs it sends there. Those of a player that has left come from anyone."""
        if self._host.name == RELAY or (self.round % 2 and name == self._rules.arbiter):
            everyone = enumerate(self._match.players)
            return [
                player for player, other in everyone if other != name or self.player is not None
            ]
        return [*self.log.leaves] if self.player is None else [self.player, *self.log.leaves]

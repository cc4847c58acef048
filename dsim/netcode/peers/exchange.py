"""Gets every input to every player over links that lose, repeat and reorder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from dsim.netcode.match import Match
from dsim.netcode.peers.input_log import InputLog
from dsim.netcode.peers.messages import Direct, Inputs, Routed, Run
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


Turns = Mapping[int, list[int]]


def turns_in(leaves: list[list[int]]) -> Turns:
    return {each[0]: each[1:] for each in leaves}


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
        self._gone = set(match.attendance.late)
        for name in match.attendance.late:
            self.log.leave(match.players.index(name), 1)
        # What was sent before the latest admission may hold inputs from a player's earlier seat.
        self._admission_round = self.changes_at_admission = 0

    @property
    def leaves(self) -> list[list[int]]:
        return [[player, *frames] for player, frames in self.log.turns.items()]

    def take_seat(self, player: int, runs: list[Run]) -> None:
        """A host that has only followed the rulings begins to play, with another's inputs."""
        former = self.log
        log = self.log = InputLog(len(former.have))
        log.turns, log.leaves = former.turns, former.leaves
        for run in runs:
            log.take(run, may_skip=True)
        for other, frame in log.leaves.items():
            log.cut(other, frame - 1)
        self.player = player
        self.update()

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
            self.enter(packet.round, turns_in(packet.leaves))
        if sender in self._gone:
            # It stops when it reads this, so the two cannot answer each other for ever.
            if packet.round < self.round:
                self._send_to(sender)
            return
        if packet.round < self._admission_round:
            return
        for run in packet.runs:
            if self._rules.rejoin and self.player is None:
                # A player left alone runs ahead of a relay, and sends only what others could need.
                self.log.skip_to(run[0], run[1])
            self.log.take(run, self._may_skip)
        neighbour = self.neighbours[sender]
        if packet.round == self.round and packet.number > neighbour.number:
            neighbour.have, neighbour.complete = packet.have, packet.complete
            neighbour.number, neighbour.heard = packet.number, packet.heard
            neighbour.round = packet.round
        self.update()

    def enter(self, number: int, turns: Turns) -> None:
        self.round = number
        arbiter = self._rules.arbiter
        if number % 2 and arbiter in self.neighbours:
            # It may have restarted, and lost all that it had acknowledged.
            self.neighbours[arbiter] = self._stranger()
        for player, frames in turns.items():
            name = self._match.players[player]
            for frame in frames[len(self.log.turns.get(player, ())) :]:
                if player in self.log.leaves:
                    self.log.admit(player, frame, self._may_skip)
                    self._gone.discard(name)
                    self._admission_round = number
                else:
                    self.log.leave(player, frame)
                    if name != arbiter:
                        self._gone.add(name)
                    self.on_leave(player, frame)
        if self._admission_round == number > 0:
            self.changes_at_admission = self.log.changes
            # What they acknowledged, and the numbers of their packets, may be of an earlier seat.
            self.neighbours = {name: self._stranger() for name in self.neighbours}
        self.update()

    def update(self) -> None:
        if not self.round % 2:
            self.complete = self.log.complete()

    @property
    def _may_skip(self) -> bool:
        return self.first_round > 0 and self.player is None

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
        packet = Inputs(
            self._number, neighbour.number, self.round, self.leaves, self.complete, log.have, runs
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

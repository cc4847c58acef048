"""Decides, for everyone, which players are lost and at which frame they leave.

When a player has been silent for too long, the arbiter freezes the match. Each other player stops
accepting frames as final, and reports how far it had got. The lost leave just after the furthest
of those frames, once the arbiter holds every input up to there and so can pass them on.

Nobody who goes on has confirmed that frame, so all of them step it alike. The lost may have, but
all that they confirmed before it is right, since no later ruling names an earlier frame. Each
round is on disk before anyone hears of it, so a restart cannot rule twice.
"""

from collections.abc import Generator
from typing import Any

from dsim.netcode.fixed_step import FRAME_US
from dsim.netcode.match import Match
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.rules import Rules
from dsim.world.host import Host

_RULING = "ruling"


class Arbiter:
    def __init__(self, match: Match, rules: Rules, host: Host, exchange: Exchange) -> None:
        self._match = match
        self._host = host
        self._exchange = exchange
        # Silence is counted in ticks, so that a pause of the arbiter is not held against others.
        self._patience = -(-rules.timeout_us // FRAME_US)
        self._silence = [0] * len(match.players)
        self._heard = [0] * len(match.players)

    def recover(self) -> Generator[Any, Any, None]:
        """After a restart. A freeze has the players send again what the last boot held."""
        number, leaves = self._host.disk.read(_RULING, (0, {}))
        number += 1 + number % 2
        self._exchange.first_round = number
        yield from self._announce(number, leaves)

    def run(self) -> Generator[Any, Any, None]:
        exchange = self._exchange
        while True:
            yield self._host.sleep(FRAME_US)
            lost, leaves = self._lost(), exchange.log.leaves
            if not exchange.round % 2:
                if lost:
                    yield from self._announce(exchange.round + 1, leaves)
            elif (frame := self._frame_to_leave(lost)) is not None:
                yield from self._announce(exchange.round + 1, leaves | dict.fromkeys(lost, frame))

    def _announce(self, number: int, leaves: dict[int, int]) -> Generator[Any, Any, None]:
        self._host.disk.write(_RULING, (number, leaves))
        yield self._host.disk.sync()
        self._exchange.enter(number, leaves)
        self._match.metrics.more["dropped_players"] = len(leaves)
        for player in leaves:
            name = self._match.players[player]
            self._match.progress.left(name, needed=name == self._host.name)

    def _lost(self) -> list[int]:
        """A player counts as there only while it shows that it hears the arbiter too."""
        exchange = self._exchange
        active = exchange.log.active
        for player in active:
            if player != exchange.player:
                neighbour = exchange.neighbours.get(self._match.players[player])
                self._silence[player] += 1
                if neighbour and neighbour.heard > self._heard[player]:
                    self._heard[player], self._silence[player] = neighbour.heard, 0
        lost = [player for player in active if self._silence[player] > self._patience]
        if len(lost) == len(active):  # Then it is the arbiter that is cut off.
            self._silence = [0] * len(self._silence)
            return []
        return lost

    def _frame_to_leave(self, lost: list[int]) -> int | None:
        exchange, log = self._exchange, self._exchange.log
        furthest = max(log.leaves.values(), default=1) - 1
        for player in log.active:
            if player == exchange.player:
                furthest = max(furthest, exchange.complete)
            elif player not in lost:
                neighbour = exchange.neighbours.get(self._match.players[player])
                if neighbour is None or neighbour.round != exchange.round:
                    return None
                furthest = max(furthest, neighbour.complete)
        return furthest + 1 if all(log.have[each] >= furthest for each in log.active) else None

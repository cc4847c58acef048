"""Decides, for everyone, which players are lost and at which frame they leave.

When a player has been silent for too long, the arbiter freezes the match. Each other player stops
accepting frames as final, and reports how far it had got. The lost leave just after the furthest
of those frames, once the arbiter holds every input up to there and so can pass them on.

Nobody who goes on has confirmed that frame, so all of them step it alike. The lost may have, but
all that they confirmed before it is right, since no later ruling names an earlier frame. Each
round is on disk before anyone hears of it, so a restart cannot rule twice.

A player comes in by the same freeze, just after the furthest frame. Nobody can confirm that frame
without its input, so the match waits at the one before, whose state it then fetches.
"""

from collections.abc import Generator
from typing import Any

from dsim.netcode.match import Match
from dsim.netcode.peers.exchange import Exchange, Turns
from dsim.netcode.peers.messages import Knock, Ruling
from dsim.netcode.peers.rules import Rules
from dsim.world.host import Host

_RULING = "ruling"


class Arbiter:
    def __init__(self, match: Match, rules: Rules, host: Host, exchange: Exchange) -> None:
        self._match = match
        self._rules = rules
        self._host = host
        self._exchange = exchange
        # Silence is counted in ticks, so that a pause of the arbiter is not held against others.
        self._patience = -(-rules.timeout_us // match.pacing.step_us)
        self._silence = [0] * len(match.players)
        self._heard = [0] * len(match.players)
        self._tick = 0
        self._knocks: dict[int, Knock] = {}

    def recover(self) -> Generator[Any, Any, None]:
        """After a restart. A freeze has the players send again what the last boot held."""
        number, stored = self._host.disk.read(_RULING, (0, {}))
        number += 1 + number % 2
        self._exchange.first_round = number
        turns = {player: each if type(each) is list else [each] for player, each in stored.items()}
        yield from self._announce(number, turns)

    def answer(self, player: int, knock: Knock) -> Ruling:
        former = self._knocks.get(player)
        if former is None or (knock.round, knock.tick) > (former.round, former.tick):
            self._knocks[player] = knock
            self._silence[player] = 0
        return Ruling(self._exchange.round, self._tick, self._exchange.leaves)

    def run(self) -> Generator[Any, Any, None]:
        exchange = self._exchange
        coming: list[int] = []
        while True:
            yield self._host.sleep(self._match.pacing.step_us)
            self._tick += 1
            lost, turns = self._lost(), exchange.log.turns
            if not exchange.round % 2:
                coming = self._coming()
                if lost or coming:
                    yield from self._announce(exchange.round + 1, turns)
            elif (frame := self._frame_to_leave(lost)) is not None:
                changed = {player: [*turns.get(player, ()), frame] for player in lost or coming}
                yield from self._announce(exchange.round + 1, turns | changed)
                for player in changed:
                    self._silence[player] = 0
                if self._rules.rejoin:
                    self._await_return(lost)

    def _announce(self, number: int, turns: Turns) -> Generator[Any, Any, None]:
        match = self._match
        stored = {player: each if each[1:] else each[0] for player, each in turns.items()}
        self._host.disk.write(_RULING, (number, stored))
        yield self._host.disk.sync()
        self._exchange.enter(number, turns)
        times_out = sum((len(each) + 1) // 2 for each in self._exchange.log.turns.values())
        match.metrics.more["dropped_players"] = times_out - len(match.attendance.late)
        if not self._rules.rejoin:
            for player in turns:
                name = match.players[player]
                match.progress.left(name, needed=name == self._host.name)

    def _await_return(self, lost: list[int]) -> None:
        match = self._match
        for name in (match.players[player] for player in lost):
            if match.network.hosts[name].up:
                match.progress.lost_state(name)
            else:
                match.progress.left(name, needed=False)

    def _coming(self) -> list[int]:
        """Those who ask to come in, once all who play have the inputs up to the last ruling.

        An admission thus waits for the one before it, and needs no input of an earlier seat.
        """
        exchange, log = self._exchange, self._exchange.log
        asking = [
            player
            for player, knock in self._knocks.items()
            if player in log.leaves and knock.round == exchange.round
        ]
        if asking:
            reports = map(self._report_of, log.active)
            if all(each is not None and each >= self._last_ruled() - 1 for each in reports):
                return asking
        return []

    def _has_no_state(self, player: int) -> bool:
        """It has restarted, or a freeze has caught it before it could fetch one."""
        knock, exchange = self._knocks.get(player), self._exchange
        if knock is None or player == exchange.player:
            return False
        is_caught = knock.round == exchange.round and exchange.round % 2 == 1
        return is_caught or knock.used >= exchange.log.seat(player)

    def _last_ruled(self) -> int:
        return max((frames[-1] for frames in self._exchange.log.turns.values()), default=1)

    def _report_of(self, player: int) -> int | None:
        """How far it has all inputs, if it has said so in this round."""
        exchange = self._exchange
        if player == exchange.player:
            return exchange.complete
        neighbour = exchange.neighbours.get(self._match.players[player])
        return neighbour.complete if neighbour and neighbour.round == exchange.round else None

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
        lost = [
            player
            for player in active
            if self._silence[player] > self._patience or self._has_no_state(player)
        ]
        if len(lost) == len(active):  # Then it is the arbiter that is cut off.
            self._silence = [0] * len(self._silence)
            return []
        return lost

    def _frame_to_leave(self, lost: list[int]) -> int | None:
        log = self._exchange.log
        furthest = self._last_ruled() - 1
        for player in log.active:
            if player not in lost:
                if (complete := self._report_of(player)) is None:
                    return None
                furthest = max(furthest, complete)
        return furthest + 1 if all(log.have[each] >= furthest for each in log.active) else None

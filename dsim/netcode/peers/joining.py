"""A player of a match that can be joined: late, after a crash, or after it was dropped.

Each admission is a seat, numbered from 0 for those who start. A player puts the number on disk
before it sends an input, and never plays a seat twice, since it would have forgotten those inputs.
"""

from collections.abc import Generator
from typing import Any

from dsim.netcode.game import Adapter
from dsim.netcode.handshake import RETRY_US, Hello, Welcome, join, offer
from dsim.netcode.match import Match
from dsim.netcode.peers.arbiter import Arbiter
from dsim.netcode.peers.desync import DesyncWatch
from dsim.netcode.peers.exchange import Exchange, turns_in
from dsim.netcode.peers.messages import Fetch, Inputs, Knock, Ruling, Transfer
from dsim.netcode.peers.peer import Peer
from dsim.netcode.peers.rules import Rules
from dsim.world.host import Host

_SEAT = "seat"


class Joiner:
    """Lasts for one boot."""

    def __init__(
        self, match: Match, rules: Rules, kind: type[Peer], watches: list[DesyncWatch], host: Host
    ) -> None:
        self._match, self._rules, self._kind, self._host = match, rules, kind, host
        self._watches = watches
        self._player = match.players.index(host.name)
        self._used: int = host.disk.read(_SEAT, -1)
        self._arbitrates = host.name == rules.arbiter
        self._arbiter: Arbiter | None = None
        self._welcome: Welcome | None = None

    def run(self) -> Generator[Any, Any, None]:
        match, host = self._match, self._host
        yield from match.attendance.arrive(host, match.progress)
        starts = self._used < 0 and host.name not in match.attendance.late
        while True:
            if not starts:
                match.progress.lost_state(host.name)
            if (game := (yield from self._new_game())) is None:
                return
            if starts:
                yield from self._use_seat(0)
                peer = self._kind(match, self._rules, host, game)
                peer.start()
                if self._arbitrates:
                    self._arbiter = Arbiter(match, self._rules, host, peer.exchange)
                    match.sim.process(self._arbiter.run())
            else:
                peer = yield from self._come_in(game)
            self._watches.append(peer.watch)
            while not peer.dropped:
                sender, message = yield host.receive()
                if not self._serve(sender, message):
                    peer.receive(sender, message)
            starts = False

    def _new_game(self) -> Generator[Any, Any, Adapter | None]:
        match, game_class = self._match, self._kind.game_class(self._player)
        if not self._arbitrates:
            return (yield from join(match, self._host, self._rules.arbiter, game_class))
        game = match.new_game(match.seed, game_class)
        self._welcome = offer(match, game)
        return game

    def _serve(self, sender: str, message: object) -> bool:
        """Answers what is meant for the arbiter, and says whether this was."""
        match = self._match
        if isinstance(message, Hello):
            match.send(self._host, sender, self._welcome)
        elif isinstance(message, Knock) and self._arbiter:
            ruling = self._arbiter.answer(match.players.index(sender), message)
            match.send(self._host, sender, ruling)
        return isinstance(message, Hello | Knock)

    def _use_seat(self, seat: int) -> Generator[Any, Any, None]:
        self._used = seat
        self._host.disk.write(_SEAT, seat)
        yield self._host.disk.sync()

    def _come_in(self, game: Adapter) -> Generator[Any, Any, Peer]:
        match, host = self._match, self._host
        exchange = Exchange(match, self._rules, host, None)
        if self._arbitrates:
            yield from self._arbitrate(exchange)
        source, transfer = yield from self._fetch(exchange)
        exchange.take_seat(self._player, transfer.runs)
        last = exchange.complete
        self._kind.take_save(game, transfer.saved, has_played=self._used >= 0)
        taken = transfer.frame, game.checksum()
        for frame in range(transfer.frame + 1, last + 1):
            game.step(exchange.log.row(frame))
        peer = self._kind(match, self._rules, host, game, exchange)
        peer.watch.begin_at(last, transfer.digest)
        yield from self._use_seat(peer.watch.seat)
        match.progress.got_state(host.name)
        match.metrics.count("joins")
        peer.start()
        # Where resyncs are allowed, a joiner's own steps may differ like any other player's.
        frame, checksum = taken if self._rules.resync else (last, game.checksum())
        match.sim.emit("join", frame=frame, checksum=checksum, source=source)
        return peer

    def _arbitrate(self, exchange: Exchange) -> Generator[Any, Any, None]:
        """The first player has restarted, and rules on its own return."""
        self._arbiter = Arbiter(self._match, self._rules, self._host, exchange)
        yield from self._arbiter.recover()

        def pass_on() -> None:
            if exchange.player is None:
                exchange.send_inputs()
                self._host.timer(self._match.pacing.step_us, pass_on)

        pass_on()
        self._match.sim.process(self._arbiter.run())

    def _fetch(self, exchange: Exchange) -> Generator[Any, Any, tuple[str, Transfer]]:
        """Knocks until it has a new seat, and then asks the players in turn for their state."""
        match, host, log = self._match, self._host, exchange.log
        tick = tries = 0
        while True:
            knock = Knock(self._used, exchange.round, tick)
            if self._arbiter:
                tick = self._arbiter.answer(self._player, knock).tick
            else:
                match.send(host, self._rules.arbiter, knock)
            others = [player for player in log.active if player != self._player]
            has_seat = self._player in log.active and log.seat(self._player) > max(self._used, 0)
            if has_seat and others and not exchange.round % 2:
                match.send(host, match.players[others[tries % len(others)]], Fetch(exchange.round))
                tries += 1
            deadline = host.clock.monotonic() + RETRY_US
            while (left := int(deadline - host.clock.monotonic())) > 0:
                if (received := (yield host.receive(left))) is None:
                    break
                sender, message = received
                match message:
                    case Transfer() if has_seat and message.round == knock.round == exchange.round:
                        return sender, message
                    case Ruling() if message.round >= exchange.round:
                        if message.round > exchange.round:
                            exchange.enter(message.round, turns_in(message.leaves))
                        tick = message.tick
                    case Inputs() if self._arbitrates:
                        exchange.receive(sender, message)
                    case _:
                        self._serve(sender, message)

"""What a player does in both lockstep and rollback: read input, step when it may, and confirm."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from dsim.netcode.fixed_step import FixedStep
from dsim.netcode.game import Adapter, Input
from dsim.netcode.match import Match
from dsim.netcode.peers.desync import DesyncWatch
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.messages import Fetch, Inputs, Routed, Transfer, Watch
from dsim.netcode.peers.rules import Rules
from dsim.netcode.peers.spectating import Feed
from dsim.netcode.poses import PoseLog
from dsim.world.host import Host


class Peer(ABC):
    mode: ClassVar[str]

    def __init__(
        self,
        match: Match,
        rules: Rules,
        host: Host,
        game: Adapter,
        exchange: Exchange | None = None,
    ) -> None:
        """A player that joins brings its `exchange`, and a game at the frame that is complete."""
        self.match = match
        self.rules = rules
        self.game = game
        self.sim = match.sim
        self.player = match.players.index(host.name)
        self.delay = rules.delays[self.player]
        self.exchange = exchange or Exchange(match, rules, host, self.player)
        self.exchange.on_leave = self._on_leave
        self.log = self.exchange.log
        self.watch = DesyncWatch(match, rules, self.exchange, game, self.confirmed_save)
        self.feed = Feed(rules, self.watch, self.confirmed_save)
        self.loop = FixedStep(host, match.pacing)
        # The frame that the game is at, and the last that no input can change any more.
        self.frame = self.confirmed = self.exchange.complete
        self.stalled = self.dropped = False
        self._host = host
        self._rng = match.sim.rng(f"player {host.name}")
        self._poses = PoseLog(host)
        self._read_at: dict[int, float] = {}
        self._drawn_frame = self._sent_frame = self._unsent_us = 0

    @classmethod
    def game_class(cls, player: int) -> Any:
        """What this player runs in place of the built-in game."""
        return None

    @classmethod
    def take_save(cls, game: Adapter, saved: Any, has_played: bool) -> None:
        """A joiner needs another's save, whether or not it has been in the match before."""
        game.restore(saved)

    @abstractmethod
    def advance(self) -> bool:
        """Steps to the next frame, or returns False if it has to wait for inputs."""

    @abstractmethod
    def confirmed_save(self) -> tuple[int, Any]: ...

    @abstractmethod
    def resume_from(self, frame: int, saved: Any) -> None:
        """The game has been set to another's state of this frame. Steps back to where it was."""

    @abstractmethod
    def settle(self) -> None:
        """Acts on the inputs that have arrived for frames that it has already stepped."""

    def start(self) -> None:
        terms = {"window": self.rules.window, "sync_test": self.rules.sync_test}
        if self.log.seat(self.player):
            terms["seat"] = self.log.seat(self.player)
        stated = {"input_delay": self.delay} if self.rules.logs_inputs else {}
        self.sim.emit(
            "session",
            mode=self.mode,
            player=self.player,
            frame=self.frame,
            resync=self.rules.resync,
            **{name: value for name, value in terms.items() if value},
            **stated,
        )
        for _ in range(self.delay):
            self.log.append(self.player, None)
        self.loop.start(self._step, self._draw)

    def receive(self, sender: str, message: object) -> None:
        if self.dropped:
            return
        if isinstance(message, Inputs):
            self.exchange.receive(sender, message)
        elif isinstance(message, Routed):
            self.watch.receive(message.source, message.message)
        elif isinstance(message, Watch):
            if answer := self.feed.answer(message):
                self.match.send(self._host, sender, answer)
        elif isinstance(message, Fetch):
            self._transfer(sender, message)

    def save_for_joiner(self) -> tuple[int, Any]:
        return self.confirmed_save()

    def confirm(self, row: list[Input], checksum: str, kept: Any) -> None:
        self.confirmed += 1
        self.sim.emit("frame", frame=self.confirmed, checksum=checksum, inputs=row)
        self.match.metrics.note_frame(self.confirmed)
        self.match.progress.advanced(self.match.players[self.player], self.confirmed)
        self.watch.confirm(self.confirmed, checksum, kept)
        if self.match.attendance.spectators:
            self.feed.add(self.confirmed, self.row_for_spectators(row), checksum)

    def row_for_spectators(self, confirmed: list[Input]) -> list[Input]:
        return confirmed

    def _transfer(self, joiner: str, fetch: Fetch) -> None:
        log = self.log
        if fetch.round != self.exchange.round:
            return
        if self.confirmed != log.turns[self.match.players.index(joiner)][-1] - 1:
            return
        frame, saved = self.save_for_joiner()
        # The joiner may have to pass on inputs that a slower player still lacks.
        first = max(1, min(frame, self.confirmed - self.rules.spread))
        runs = [run for player in range(len(log.have)) if (run := log.run(player, first))]
        transfer = Transfer(fetch.round, frame, saved, runs, self.watch.digest)
        self.match.send(self._host, joiner, transfer)

    def _step(self) -> bool:
        due = self.frame + 1 + self.delay
        if self.log.have[self.player] < due:
            given = self.game.play(self.player, due, self._rng)
            if self.rules.logs_inputs:
                self.sim.emit("input", frame=self.frame + 1, input=given)
            self.log.append(self.player, given)
            self._read_at[due] = self.sim.now
            self.exchange.update()
        self.settle()
        if not self.advance():
            if not self.stalled:
                self.stalled = True
                self.match.metrics.stalls += 1
                self.sim.emit("stall", frame=self.frame + 1)
            return False
        self.stalled = False
        if (read_at := self._read_at.pop(self.frame, None)) is not None:
            self.match.metrics.note_input_lag(self.sim.now - read_at)
        return True

    def _draw(self) -> None:
        self.settle()
        if taken := self.watch.resync():
            self.resume_from(*taken)
        self.watch.send_periodic()
        if self.stalled and self.frame == self._drawn_frame:
            self.match.metrics.stalled_us += self.loop.elapsed_us
        self._drawn_frame = self.frame
        self._unsent_us += self.loop.elapsed_us
        is_due = self._unsent_us >= self.match.pacing.step_us
        if self.log.have[self.player] > self._sent_frame or is_due:
            self._sent_frame, self._unsent_us = self.log.have[self.player], 0
            self.exchange.send_inputs()
        self._poses.show(self.frame, self.confirmed, self.game.poses)

    def _on_leave(self, player: int, frame: int) -> None:
        if player == self.player:
            self.dropped = True
            self.loop.stop()
        seat = {"seat": self.log.seat(player)} if self.rules.rejoin else {}
        self.sim.emit("leave", player=player, frame=frame, **seat)

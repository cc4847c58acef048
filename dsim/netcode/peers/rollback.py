"""Rollback: a peer guesses the inputs that are on their way, and steps again when it was wrong.

The sync test, and the way that a peer finds out that it is ahead, are ideas from GGRS.
"""

from typing import Any, NamedTuple

from dsim.netcode.game import Adapter, Input
from dsim.netcode.match import Match
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.input_log import is_same
from dsim.netcode.peers.peer import Peer
from dsim.netcode.peers.rules import Rules
from dsim.world.host import Host

# The weight of the newest sample in a running mean of the lead.
_SMOOTHING = 0.1
# A lead of up to this many frames is noise. Each frame beyond slows the peer down by a share.
_FAIR_LEAD = 0.75
_SLOWING = 0.04
_SLOWEST = 0.8


class Stepped(NamedTuple):
    row: list[Input]
    checksum: str
    kept: Any


class Rollback(Peer):
    mode = "rollback"

    def __init__(
        self,
        match: Match,
        rules: Rules,
        host: Host,
        game: Adapter,
        exchange: Exchange | None = None,
    ) -> None:
        super().__init__(match, rules, host, game, exchange)
        # The first is of a confirmed frame. `_stepped` has every frame after that one.
        self._saves = {self.frame: game.save()}
        self._stepped: dict[int, Stepped] = {}
        self._settled_for: object = None
        self._leads = dict.fromkeys(self.exchange.neighbours, 0.0)
        self._depth = -1
        match.metrics.count("frames_again", 0)

    def advance(self) -> bool:
        if self.frame - self.confirmed >= self.rules.window:
            return False
        self.frame += 1
        self._simulate(self.frame)
        if self.rules.sync_test:
            self._test_sync()
        self._confirm_what_is_final()
        if self._depth != (depth := self.frame - self.confirmed):
            self._depth = depth
            self.sim.emit("advance", frame=self.frame, confirmed=self.confirmed)
        self._keep_pace()
        return True

    def settle(self) -> None:
        news = (self.exchange.round, *self.log.have)
        if news != self._settled_for:
            self._settled_for = news
            if (wrong := self.first_wrong()) is not None:
                self._roll_back(wrong)
            self._confirm_what_is_final()

    def first_wrong(self) -> int | None:
        for frame in range(self.confirmed + 1, self.frame + 1):
            if not all(map(is_same, self._stepped[frame].row, self.log.row(frame))):
                return frame
        return None

    def confirmed_save(self) -> tuple[int, Any]:
        return next(iter(self._saves.items()))

    def resume_from(self, frame: int, saved: Any) -> None:
        self._saves, self._stepped, self.confirmed = {frame: saved}, {}, frame
        for each in range(frame + 1, self.frame + 1):
            self._simulate(each)
        self._confirm_what_is_final()

    def _simulate(self, frame: int) -> None:
        if frame <= self.confirmed:
            self.game.step(self._stepped[frame].row)
            return
        row = self.log.row(frame)
        self.game.step(row)
        if frame % self.rules.save_every == 0:
            self._saves[frame] = self.game.save()
        kept = self.game.keep()
        self._stepped[frame] = Stepped(row, self.game.checksum_of(kept), kept)

    def _roll_back(self, wrong: int) -> None:
        start = max(frame for frame in self._saves if frame < wrong)
        self.sim.emit("rollback", frame=self.frame, to=start)
        shown = self.game.poses()
        self.game.restore(self._saves[start])
        for frame in range(start + 1, self.frame + 1):
            self._simulate(frame)
        metrics = self.match.metrics
        metrics.rollbacks += 1
        metrics.count("frames_again", self.frame - start)
        metrics.note_correction(shown, self.game.poses())

    def _confirm_what_is_final(self) -> None:
        while self.confirmed < min(self.frame, self.exchange.complete):
            self.confirm(*self._stepped[self.confirmed + 1])
            if self.confirmed in self._saves:
                oldest = next(iter(self._saves))
                del self._saves[oldest]
                for frame in range(oldest + 1, self.confirmed + 1):
                    del self._stepped[frame]

    def _test_sync(self) -> None:
        """Steps again from the oldest save with the same inputs, which must change nothing.

        It does so twice. If `restore` shares objects with the save, the first pass is right but
        spoils the save.
        """
        if self._steps_alike(saves_again=False):
            self._steps_alike(saves_again=True)

    def _steps_alike(self, *, saves_again: bool) -> bool:
        start, saved = self.confirmed_save()
        game, alike = self.game, True
        game.restore(saved)
        for frame in range(start + 1, self.frame + 1):
            first = self._stepped[frame]
            game.step(first.row)
            if saves_again and frame in self._saves:
                # The restore above cut any tie between a save and the live game, hiding that bug.
                self._saves[frame] = game.save()
            if alike and (again := game.checksum()) != first.checksum:
                alike = False
                self.sim.emit(
                    "sync-test",
                    frame=frame,
                    checksum=first.checksum,
                    again=again,
                    state=game.named(first.kept),
                    state_again=game.state(),
                    **game.clues(),
                )
        return alike

    def _keep_pace(self) -> None:
        """Each of two peers sees itself ahead by the delay between them, plus or minus its lead."""
        have, me, lead = self.log.have, self.player, 0.0
        for other in self.log.active:
            name = self.match.players[other]
            if other != me and (theirs := self.exchange.neighbours[name].have)[other]:
                sample = ((have[me] - have[other]) - (theirs[other] - theirs[me])) / 2
                sample -= self.delay - self.rules.delays[other]  # Reading further ahead is no lead.
                self._leads[name] += _SMOOTHING * (sample - self._leads[name])
                lead = max(lead, self._leads[name])
        self.loop.speed = max(_SLOWEST, 1 - _SLOWING * max(0.0, lead - _FAIR_LEAD))

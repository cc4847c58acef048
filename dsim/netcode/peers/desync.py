"""Finds out that peers disagree, puts the evidence into the trace, and asks for a resync."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from dsim.netcode.game import Adapter
from dsim.netcode.match import Match
from dsim.netcode.peers.exchange import Exchange
from dsim.netcode.peers.messages import Checksum, Direct, Mismatch, Resync
from dsim.netcode.peers.rules import KEPT_FRAMES, Rules


@dataclass(slots=True)
class Record:
    checksum: str
    digest: str
    kept: Any
    shown: bool = False


class DesyncWatch:
    """One peer's. `confirmed_save` gives a confirmed frame and the game's save of it."""

    def __init__(
        self,
        match: Match,
        rules: Rules,
        exchange: Exchange,
        game: Adapter,
        confirmed_save: Callable[[], tuple[int, Any]],
    ) -> None:
        assert exchange.player is not None
        self.player = exchange.player
        self.log = exchange.log
        self.seat = self.log.seat(self.player)
        self.records: dict[int, Record] = {}
        self._match = match
        self._rules = rules
        self._exchange = exchange
        self._game = game
        self._confirmed_save = confirmed_save
        self._frame = self._resynced_at = 0
        self._digest = ""
        self._agreed = [0] * len(match.players)
        self._at_odds: set[int] = set()
        # Checksums of frames that this peer has yet to confirm, by frame and player.
        self._early: dict[int, dict[int, Checksum]] = {}
        self._offered: tuple[int, Resync] | None = None
        self._next_periodic = rules.resync_every

    @property
    def source(self) -> int:
        """Whose state counts in a resync."""
        return self.log.active[0]

    @property
    def digest(self) -> str:
        return self._digest

    def begin_at(self, frame: int, digest: str) -> None:
        """For a peer that joins, whose game is at this frame."""
        kept = self._game.keep()
        self.records = {frame: Record(self._game.checksum_of(kept), digest, kept)}
        self._frame = self._resynced_at = frame
        self._digest = digest
        self._agreed = [frame] * len(self._agreed)

    def confirm(self, frame: int, checksum: str, kept: Any) -> None:
        self._frame = frame
        self._digest = sha256((self._digest + checksum).encode()).hexdigest()[:16]
        self.records[frame] = Record(checksum, self._digest, kept)
        self.records.pop(frame - KEPT_FRAMES, None)
        if frame % self._rules.checksum_every == 0:
            for other in self._others():
                self._exchange.send(other, Checksum(frame, self._digest, self.log.changes))
            for other, theirs in self._early.pop(frame, {}).items():
                self._compare(other, theirs)

    def receive(self, other: int, message: Direct) -> None:
        if other in self.log.leaves:
            return
        match message:
            case Checksum(frame) if frame > self._frame:
                self._early.setdefault(frame, {})[other] = message
            case Checksum():
                self._compare(other, message)
            case Mismatch(frame, agreed):
                if frame > self._agreed[other]:
                    self._report(other, frame, max(agreed, self._agreed[other]))
                if self._rules.resync and self.player == self.source:
                    self._send_state([other], periodic=False)
            case Resync(frame) if frame > self._resynced_at and self._offered is None:
                self._offered = other, message

    def send_periodic(self) -> None:
        if self._rules.resync_every and self._frame >= self._next_periodic:
            self._next_periodic = self._frame + self._rules.resync_every
            if self.player == self.source:
                self._send_state(self._others(), periodic=True)

    def resync(self) -> tuple[int, Any] | None:
        """Restores the source's state, if one waits, and returns its frame and the save.

        It waits until this peer has confirmed that frame, so that it has the inputs after it.
        """
        if self._offered is None or self._offered[1].frame > self._frame:
            return None
        (source, offer), self._offered = self._offered, None
        frame, record = offer.frame, self.records.get(offer.frame)
        if source != self.source or record is None:
            return None
        # It may be from the source's earlier seat, and of a frame that the match never had.
        if self.log.seat(source) and frame <= self.log.turns[source][-1] + self._rules.spread:
            return None
        if record.digest == offer.digest and not offer.periodic:
            return None
        self._game.restore(offer.saved)
        self.begin_at(frame, offer.digest)
        checksum = self.records[frame].checksum
        self._at_odds.clear()
        self._match.metrics.resyncs += 1
        name = self._match.players[source]
        self._match.sim.emit("resync", frame=frame, checksum=checksum, source=name)
        return frame, offer.saved

    def show(self, frame: int, **more: str) -> None:
        record = self.records.get(frame)
        if record and not record.shown:
            record.shown = True
            more |= self._game.clues()
            self._match.sim.emit("state", frame=frame, state=self._game.named(record.kept), **more)

    def _others(self) -> list[int]:
        return [player for player in self.log.active if player != self.player]

    def _compare(self, other: int, theirs: Checksum) -> None:
        frame, record = theirs.frame, self.records.get(theirs.frame)
        # The leave that this peer has not heard of may be its own.
        if other in self.log.leaves or theirs.left > self.log.changes:
            return
        if theirs.left < self._exchange.changes_at_admission:
            return
        if record is None or frame <= self._agreed[other]:
            return
        if record.digest == theirs.digest:
            self._agreed[other] = frame
            self._at_odds.discard(other)
        else:
            self._report(other, frame, self._agreed[other])
            self._exchange.send(other, Mismatch(frame, self._agreed[other]))

    def _report(self, other: int, frame: int, agreed: int) -> None:
        if other not in self._at_odds:
            self._at_odds.add(other)
            self._match.metrics.desyncs += 1
            name = self._match.players[other]
            self._match.sim.emit("desync", frame=frame, peer=name, agreed=agreed)
            for each in range(max(agreed, frame - KEPT_FRAMES) + 1, frame + 1):
                self.show(each)

    def _send_state(self, targets: list[int], periodic: bool) -> None:
        frame, saved = self._confirmed_save()
        if record := self.records.get(frame):
            for target in targets:
                self._exchange.send(target, Resync(frame, record.digest, saved, periodic))


def show_last_words(match: Match, watches: Sequence[DesyncWatch]) -> None:
    """When the run ends, shows the states of a mismatch that no exchange has got to yet."""
    leaves = {
        (player, seat): frame
        for watch in watches
        for player, frames in watch.log.turns.items()
        for seat, frame in enumerate(frames[::2])
    }
    for frame in sorted({frame for watch in watches for frame in watch.records}):
        present = [
            watch
            for watch in watches
            if frame in watch.records and frame < leaves.get((watch.player, watch.seat), frame + 1)
        ]
        if len({watch.records[frame].checksum for watch in present}) > 1:
            for watch in present:
                watch.show(frame, node=match.players[watch.player])
            return

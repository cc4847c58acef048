"""Spectators, who step the game from the inputs that a player has confirmed.

They ask, and players only answer, so no spectator can hold a match up.

A player that is being dropped may confirm frames that the match will never have. But it had each
survivor's input for them, which that one read at most `spread` frames past its own confirmed frame.
So a frame that far back is final for good, and spectators get no later one.
"""

from collections.abc import Callable, Generator
from typing import Any

from dsim.netcode.game import Adapter, Input
from dsim.netcode.handshake import RETRY_US, join
from dsim.netcode.match import Match
from dsim.netcode.peers.desync import DesyncWatch
from dsim.netcode.peers.messages import Keyframe, Rows, Watch
from dsim.netcode.peers.rules import KEPT_FRAMES, Rules
from dsim.netcode.poses import PoseLog
from dsim.world.host import Host

# A keyframe serves for this long once it is final. A later request gets a new one.
_FRESH_FRAMES = KEPT_FRAMES // 2


class Feed:
    """What one player has for spectators."""

    def __init__(
        self, rules: Rules, watch: DesyncWatch, confirmed_save: Callable[[], tuple[int, Any]]
    ) -> None:
        self._spread = rules.spread
        self._watch = watch
        self._confirmed_save = confirmed_save
        self._rows: dict[int, list[Any]] = {}
        self._final = -1
        self._keyframe: Keyframe | None = None

    def add(self, frame: int, row: list[Input], checksum: str) -> None:
        self._rows[frame] = [row, checksum]
        self._final = frame - self._spread
        self._rows.pop(self._final - KEPT_FRAMES, None)

    def answer(self, watch: Watch) -> Rows | Keyframe | None:
        if watch.disputed:
            self._watch.show(watch.disputed)
        if watch.frame is not None:
            if watch.frame >= self._final:
                return None
            if (first := watch.frame + 1) in self._rows:
                return Rows(first, [self._rows[each] for each in range(first, self._final + 1)])
        if self._keyframe is None or self._keyframe.frame < self._final - _FRESH_FRAMES:
            self._keyframe = Keyframe(*self._confirmed_save())
        return self._keyframe if self._keyframe.frame <= self._final else None


class Spectator:
    """Lasts for one boot."""

    _game: Adapter

    def __init__(self, match: Match, rules: Rules, mode: str, host: Host) -> None:
        self._match, self._rules, self._mode, self._host = match, rules, mode, host
        self._poses = PoseLog(host)
        self._frame: int | None = None
        self._disputed = 0
        # It asks the player that last had news for it, and the others in turn if none comes.
        self._source = 0

    def run(self) -> Generator[Any, Any, None]:
        game = yield from join(self._match, self._host, self._rules.arbiter)
        if game is None:
            return
        self._game = game
        self._ask()
        while True:
            sender, message = yield self._host.receive()
            before = self._frame
            if isinstance(message, Keyframe):
                self._begin(sender, message)
            elif isinstance(message, Rows):
                self._step(message)
            if self._frame is not None and self._frame != before:
                self._source = self._match.players.index(sender)
                self._poses.show(self._frame, self._frame, game.poses)

    def _ask(self) -> None:
        players = self._match.players
        self._match.send(self._host, players[self._source], Watch(self._frame, self._disputed))
        self._source = (self._source + 1) % len(players)
        self._host.timer(RETRY_US, self._ask)

    def _begin(self, source: str, keyframe: Keyframe) -> None:
        if self._frame is not None and keyframe.frame <= self._frame:
            return
        sim, frame = self._match.sim, keyframe.frame
        self._game.restore(keyframe.saved)
        self._frame = frame
        sim.emit("session", mode=self._mode, frame=frame, resync=self._rules.resync, spectator=True)
        sim.emit("join", frame=frame, checksum=self._game.checksum(), source=source)

    def _step(self, rows: Rows) -> None:
        match, game = self._match, self._game
        for frame, (row, theirs) in enumerate(rows.rows, rows.first):
            if self._frame != frame - 1:
                continue
            game.step(row)
            self._frame, checksum = frame, game.checksum()
            match.sim.emit("frame", frame=frame, checksum=checksum, inputs=row)
            match.progress.advanced(self._host.name, frame)
            match.metrics.count("frames_watched")
            if checksum != theirs and self._rules.resync:
                self._frame = None
            elif checksum != theirs and not self._disputed:
                self._disputed = frame
                match.sim.emit("state", frame=frame, state=game.state())

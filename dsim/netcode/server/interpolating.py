"""A client that simulates nothing: it draws the server's recent past from snapshots."""

from collections import deque
from typing import Any

from dsim.netcode.match import Match
from dsim.netcode.poses import Poses
from dsim.netcode.server.client import MAX_PENDING, Client
from dsim.netcode.server.messages import Snapshot
from dsim.netcode.server.slerp import slerp
from dsim.netcode.server.timeline import Moment, Timeline, time_of
from dsim.world.host import Host
from dsim_traces.durations import SECOND


class InterpolatingClient(Client):
    timeline_class: type[Timeline[Poses]] = Timeline

    def __init__(
        self, match: Match, host: Host, cheating: float, delay_us: int, extrapolation_us: int
    ) -> None:
        super().__init__(match, host, cheating)
        self._extrapolation_us = extrapolation_us
        self._tick_rate = match.pacing.tick_rate
        self._timeline = self.timeline_class(delay_us, extrapolation_us, self._tick_rate)
        self._shown: Moment[Poses] | None = None
        # For inputs that are applied but not yet shown: the server's time, and when each was read.
        self._unseen: deque[tuple[int, float]] = deque(maxlen=MAX_PENDING)

    def session(self) -> dict[str, Any]:
        return {"mode": "authoritative", "extrapolation": self._extrapolation_us}

    def step(self) -> bool:
        self.read_input()
        return True

    def before_snapshot(self, snapshot: Snapshot) -> None:
        if snapshot.epoch != self.newest.epoch:
            self._timeline.clear()  # No motion leads from one boot's world to the next one's.
        for each in self.pending:
            if each.number == snapshot.applied:
                self._unseen.append((time_of(snapshot.frame, self._tick_rate), each.read_at_us))
                break

    def after_snapshot(self) -> None:
        self.match.progress.advanced(self.host.name, self.newest.frame)
        self._timeline.add(self.newest.frame, self.game.poses())
        if self._shown is not None and self._shown.beyond_us:
            guessed, self._shown = self._shown, None
            self.match.metrics.note_correction(blend(guessed), blend(self._timeline.moment()))

    def draw(self) -> None:
        moment = self._timeline.advance(self.loop.elapsed_us)
        if moment.beyond_us and (self._shown is None or moment.at_us != self._shown.at_us):
            self.sim.emit("extrapolate", beyond=moment.beyond_us)
        self._shown = moment
        self.note_stalled(moment.frozen)
        while self._unseen and self._unseen[0][0] <= moment.at_us:
            self.match.metrics.note_input_lag(self.sim.now - self._unseen.popleft()[1])
        frame = max(0, moment.at_us) * self._tick_rate // SECOND
        self.poses.show(frame, self.newest.frame, lambda: blend(moment))


class Spectator(InterpolatingClient):
    """Has no player, so it only draws."""

    def identity(self) -> dict[str, Any]:
        return {"spectator": True}

    def step(self) -> bool:
        return True

    def note_stalled(self, stalled: bool) -> None:
        """The figures are about players."""


def blend(moment: Moment[Poses]) -> Poses:
    """A body that only the newer snapshot has is drawn where that has it."""
    share, blended = moment.share, dict(moment.newer)
    for body, end in moment.newer.items():
        start = moment.older.get(body, end)
        if start != end:
            position = [a + (b - a) * share for a, b in zip(start[:3], end[:3], strict=True)]
            blended[body] = position + slerp(start[3:], end[3:], share)
    return blended

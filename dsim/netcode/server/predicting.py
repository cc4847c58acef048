"""A client that shows its player's inputs at once, and is corrected by every snapshot."""

from typing import Any

from dsim.netcode.match import Match
from dsim.netcode.poses import Poses
from dsim.netcode.server.client import Client, Pending
from dsim.netcode.server.messages import Snapshot
from dsim.world.host import Host


class PredictingClient(Client):
    def __init__(self, match: Match, host: Host, cheating: float, window: int) -> None:
        super().__init__(match, host, cheating)
        self._window = window
        # Whether its body was free in every step since the newest snapshot.
        self._free = True
        self._waiting = False
        self._shown: Poses = {}

    def session(self) -> dict[str, Any]:
        return {"mode": "prediction", "window": self._window}

    def step(self) -> bool:
        self._waiting = len(self.pending) >= self._window
        if self._waiting:
            return False
        latest = self.read_input()
        self._apply(latest)
        # The window stops a client whose snapshots, or whose inputs, no longer arrive.
        self.match.progress.advanced(self.host.name, self.newest.frame)
        self.match.metrics.note_input_lag(0)  # It is drawn in the render frame that read it.
        self.sim.emit("advance", frame=self._frame, confirmed=self.newest.frame)
        if self._free:
            self._report(latest)
        return True

    def before_snapshot(self, snapshot: Snapshot) -> None:
        self._shown = self.game.poses() if self.newest.frame else {}

    def after_snapshot(self) -> None:
        metrics = self.match.metrics
        self._free = True
        if self.pending:
            metrics.rollbacks += 1
            self.sim.emit("rollback", frame=self._frame, to=self.newest.frame)
            self.replay()
        metrics.note_correction(self._shown, self.game.poses())

    def replay(self) -> None:
        for each in self.pending:
            self._apply(each)

    def draw(self) -> None:
        self.note_stalled(self._waiting)
        self.poses.show(self._frame, self.newest.frame, self.game.poses)

    @property
    def _frame(self) -> int:
        return self.newest.frame + len(self.pending)

    def _apply(self, own: Pending) -> None:
        """The others are taken to hold what they held in the newest snapshot."""
        inputs = list(self.newest.inputs)
        inputs[self.player] = own.played
        self.game.step(inputs)
        self._free = self._free and self.game.is_free(self.player)

    def _report(self, latest: Pending) -> None:
        state = self.game.state()
        if (body := self.game.body_of(self.player)) in state:
            self.sim.emit(
                "predicted",
                player=self.player,
                input=latest.number,
                since=self.newest.applied,
                body=state[body],
                free=True,
            )

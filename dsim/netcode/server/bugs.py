"""Bugs planted in a server and its clients.

Each is the mistake alone: the general checkers must catch what follows.
"""

from dsim.netcode.poses import Poses
from dsim.netcode.server.interpolating import InterpolatingClient
from dsim.netcode.server.predicting import PredictingClient
from dsim.netcode.server.server import Server
from dsim.netcode.server.timeline import Timeline


class _Endless(Timeline[Poses]):
    def bounded(self, wanted_us: int, newest_us: int) -> int:
        return wanted_us


class UnboundedExtrapolation(InterpolatingClient):
    """Extrapolates without a limit when snapshots stop."""

    timeline_class = _Endless


class InputsNotReplayed(PredictingClient):
    """Takes the server's state, and drops the effect of unacknowledged inputs."""

    def replay(self) -> None:
        pass


class SnapshotRateRounded(Server):
    """Sends a snapshot every whole number of frames, whatever rate that comes to."""

    def is_snapshot_due(self, frame: int) -> bool:
        return frame % (self.tick_rate // self.snapshot_rate) == 0


AUTHORITATIVE_BUGS = {
    "unbounded-extrapolation": UnboundedExtrapolation,
    "snapshot-rate-rounded": SnapshotRateRounded,
}
PREDICTION_BUGS = {"inputs-not-replayed": InputsNotReplayed}

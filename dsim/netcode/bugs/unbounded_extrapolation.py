"""Extrapolates without a limit when snapshots stop."""

from dsim.netcode.poses import Poses
from dsim.netcode.server.interpolating import InterpolatingClient
from dsim.netcode.server.timeline import Timeline


class _Endless(Timeline[Poses]):
    def bounded(self, wanted_us: int, newest_us: int) -> int:
        return wanted_us


class UnboundedExtrapolation(InterpolatingClient):
    timeline_class = _Endless

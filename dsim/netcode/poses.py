"""Puts what a host shows into the trace, for the viewer. No checker reads it."""

from collections.abc import Callable, Mapping, Sequence

from dsim.world.host import Host
from dsim_traces.durations import MS

Poses = Mapping[str, Sequence[float]]

_INTERVAL_US = 100 * MS


class PoseLog:
    """Lasts for one boot of a host."""

    def __init__(self, host: Host) -> None:
        self._sim = host.sim
        self._due_us: float = 0
        self._given: dict[str, tuple[float, ...]] = {}
        self._shown: dict[str, list[float]] = {}

    def show(self, frame: int, confirmed: int, poses: Callable[[], Poses]) -> None:
        """Call it every render frame. It calls `poses()` about ten times a second."""
        if self._sim.now < self._due_us:
            return
        self._due_us = (self._sim.now // _INTERVAL_US + 1) * _INTERVAL_US
        moved = {}
        for body, pose in poses().items():
            if self._given.get(body) != (exact := tuple(pose)):
                self._given[body] = exact
                # Adding zero turns -0.0 into 0.0.
                rounded = [round(number, 3) + 0.0 for number in exact]
                if self._shown.get(body) != rounded:
                    self._shown[body] = moved[body] = rounded
        if self._shown:
            self._sim.emit("poses", frame=frame, confirmed=confirmed, bodies=moved)

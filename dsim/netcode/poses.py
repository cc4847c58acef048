"""Puts what a host shows into the trace, for the viewer. No checker reads it."""

import json
from collections.abc import Callable, Mapping, Sequence

from dsim.world.host import Host
from dsim_traces.durations import MS
from dsim_traces.records import Note

Poses = Mapping[str, Sequence[float]]

_INTERVAL_US = 100 * MS
# The logger of the notes that say which bodies have gone, and which of those have come back.
BODIES_LOGGER = "dsim.bodies"


class PoseLog:
    """Lasts for one boot of a host."""

    def __init__(self, host: Host) -> None:
        self._sim = host.sim
        self._due_us: float = 0
        self._given: dict[str, tuple[float, ...]] = {}
        self._shown: dict[str, list[float]] = {}
        self._gone: set[str] = set()

    def show(self, frame: int, confirmed: int, poses: Callable[[], Poses]) -> None:
        """Call it every render frame. It calls `poses()` about ten times a second."""
        if self._sim.now < self._due_us:
            return
        self._due_us = (self._sim.now // _INTERVAL_US + 1) * _INTERVAL_US
        moved, present = {}, poses()
        for body, pose in present.items():
            if self._given.get(body) != (exact := tuple(pose)):
                self._given[body] = exact
                # Adding zero turns -0.0 into 0.0.
                rounded = [round(number, 3) + 0.0 for number in exact]
                if self._shown.get(body) != rounded:
                    self._shown[body] = moved[body] = rounded
        if self._shown:
            self._sim.emit("poses", frame=frame, confirmed=confirmed, bodies=moved)
            self._note_changes(self._shown.keys() - present.keys())

    def _note_changes(self, gone: set[str]) -> None:
        """In a note, which is outside the hash, so that a seed keeps its steps."""
        if gone != self._gone:
            changes = {"removed": gone - self._gone, "returned": self._gone - gone}
            text = json.dumps({name: sorted(each) for name, each in changes.items() if each})
            self._sim.engine.note(Note(text, "DEBUG", BODIES_LOGGER))
            self._gone = gone

"""Decides which moment of the server's past a client draws, and between which snapshots."""

from collections import deque
from dataclasses import dataclass
from typing import Generic, TypeVar

from dsim.netcode.game import FRAMES_PER_SECOND
from dsim_traces.durations import SECOND

T = TypeVar("T")

_MAX_SNAPSHOTS = 256
# The playback clock runs up to a tenth fast or slow to meet its target, and jumps if far behind.
_STEERING = 10
_JUMP_US = SECOND // 4


def time_of(frame: int, tick_rate: int = FRAMES_PER_SECOND) -> int:
    return frame * SECOND // tick_rate


@dataclass(frozen=True, slots=True)
class Moment(Generic[T]):
    at_us: int  # In the server's time.
    older: T
    newer: T
    share: float  # 0 at `older`, 1 at `newer`.
    beyond_us: int  # How far it is past the newest snapshot.
    frozen: bool


class Timeline(Generic[T]):
    def __init__(
        self, delay_us: int, extrapolation_us: int, tick_rate: int = FRAMES_PER_SECOND
    ) -> None:
        self._tick_rate = tick_rate
        self._delay_us = delay_us
        self._extrapolation_us = extrapolation_us
        self._snapshots: deque[tuple[int, T]] = deque(maxlen=_MAX_SNAPSHOTS)
        self._at_us = 0
        # The server's time, less the journey, as the newest snapshot and its age suggest.
        self._server_us = 0

    def add(self, frame: int, snapshot: T) -> None:
        """Takes a snapshot that is newer than all before it."""
        self._server_us = time_of(frame, self._tick_rate)
        # Far ahead of a server that stood still, steering would take too long to come back.
        if not self._snapshots or self._at_us > self._server_us + _JUMP_US // 2:
            self._at_us = self._server_us - self._delay_us
        self._snapshots.append((self._server_us, snapshot))

    def clear(self) -> None:
        self._snapshots.clear()

    def advance(self, elapsed_us: int) -> Moment[T]:
        """What to draw, now that `elapsed_us` more has passed. It needs a snapshot."""
        self._server_us += elapsed_us
        behind = self._server_us - self._delay_us - (self._at_us + elapsed_us)
        most = behind if behind > _JUMP_US else elapsed_us // _STEERING
        wanted = self._at_us + elapsed_us + max(-most, min(most, behind))
        self._at_us = self.bounded(wanted, self._snapshots[-1][0])
        return self.moment(frozen=self._at_us < wanted)

    def moment(self, frozen: bool = False) -> Moment[T]:
        snapshots, at = self._snapshots, self._at_us
        while len(snapshots) > 2 and snapshots[1][0] <= at:
            snapshots.popleft()
        (start, older), (end, newer) = snapshots[0], snapshots[min(1, len(snapshots) - 1)]
        share = max(0, at - start) / (end - start) if end > start else 0.0
        return Moment(at, older, newer, share, max(0, at - snapshots[-1][0]), frozen)

    def bounded(self, wanted_us: int, newest_us: int) -> int:
        return min(wanted_us, newest_us + self._extrapolation_us)

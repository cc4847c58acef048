"""The figures that end a netcode run, and the size that a message would have on the wire."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from dsim.kernel.histogram import Histogram
from dsim.kernel.simulation import Simulation
from dsim_traces.durations import MS

# IPv4 and UDP, and a byte for the kind of message.
HEADER_BYTES = 20 + 8 + 1
_MILLIONTHS = 1_000_000


def wire_size(value: Any) -> int:
    """In a binary format whose schema both sides know, so that names take no room.

    An integer is a zigzag varint and a float has 8 bytes. Text, bytes, lists and dicts start with
    their length.
    """
    kind = type(value)
    if kind is int:
        return int(value.bit_length()) // 7 + 1
    if kind is float:
        return 8
    if kind is list or kind is tuple:
        return len(value).bit_length() // 7 + 1 + sum(map(wire_size, value))
    if kind is str or kind is bytes:
        length = len(value.encode() if kind is str else value)
        return wire_size(length) + length
    if kind is dict:
        return wire_size(list(value.values()))
    if is_dataclass(value):
        return sum(wire_size(getattr(value, field.name)) for field in fields(value))
    return wire_size(list(value)) if isinstance(value, tuple) else 1


class Metrics:
    def __init__(self, sim: Simulation) -> None:
        self.frames = self.stalls = self.rollbacks = self.desyncs = self.resyncs = 0
        self.bytes_sent = self.stalled_us = 0
        # Counts that only some scenarios have.
        self.more: dict[str, int] = {}
        self._input_lag_us = Histogram()
        self._corrections = Histogram()
        sim.stats(self._summary)

    def note_frame(self, frame: int) -> None:
        """A host has confirmed this frame."""
        self.frames = max(self.frames, frame)

    def note_input_lag(self, lag_us: float) -> None:
        """From reading a player's input until that player is first shown its effect."""
        self._input_lag_us.add(int(lag_us))

    def note_correction(
        self, before: Mapping[str, Sequence[float]], after: Mapping[str, Sequence[float]]
    ) -> None:
        """Takes the poses of one frame as shown, and as corrected. The furthest jump counts."""
        jumps = []
        for body, old in before.items():
            if (new := after.get(body)) is not None:
                x, y, z = new[0] - old[0], new[1] - old[1], new[2] - old[2]
                jumps.append(x * x + y * y + z * z)
        if jumps and math.isfinite(furthest := max(jumps)):
            self._corrections.add(int(math.sqrt(furthest) * _MILLIONTHS))

    def count(self, name: str, amount: int = 1) -> None:
        self.more[name] = self.more.get(name, 0) + amount

    def _summary(self) -> dict[str, float | None]:
        return {
            "frames": self.frames,
            "stalls": self.stalls,
            "stalled_ms": self.stalled_us / MS,
            "rollbacks": self.rollbacks,
            "desyncs": self.desyncs,
            "resyncs": self.resyncs,
            "bytes_sent": self.bytes_sent,
            "input_lag_p50_ms": _percentile(self._input_lag_us, 50, MS),
            "input_lag_p99_ms": _percentile(self._input_lag_us, 99, MS),
            "correction_p50": _percentile(self._corrections, 50, _MILLIONTHS),
            "correction_p99": _percentile(self._corrections, 99, _MILLIONTHS),
            **self.more,
        }


def _percentile(histogram: Histogram, percent: int, unit: int) -> float | None:
    value = histogram.percentile(percent)
    return None if value is None else value / unit

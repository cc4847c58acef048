"""Changes to a file's contents, and what a loss of power leaves of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dsim.kernel.streams import Stream

# A disk writes this much whole or not at all.
SECTOR_BYTES = 512
Fate = Literal["kept", "lost", "torn"]


@dataclass(frozen=True, slots=True)
class Edit:
    """With no data, it sets the size to `offset`."""

    serial: int
    offset: int
    data: bytes | None = None

    def apply(self, contents: bytearray) -> None:
        if self.data is None:
            del contents[self.offset :]
        store(contents, self.offset, self.data or b"")

    def told(self, file: str) -> str:
        if self.data is None:
            return f"truncate {file} to {self.offset}"
        return f"write {len(self.data)} bytes to {file} at {self.offset}"


def store(contents: bytearray, offset: int, data: bytes) -> None:
    if offset > len(contents):
        contents += bytes(offset - len(contents))
    contents[offset : offset + len(data)] = data


def loss_rate(rng: Stream, count: int) -> float:
    """Sometimes it is low, or a long series would never get far."""
    return rng.choice((0.35, 0.5, 1 / (count + 1)))


def settle(durable: bytearray, edits: Sequence[Edit], mode: str, rng: Stream) -> list[Fate]:
    """Applies what reached the disk. A sector that has missed one write gets no later one."""
    if mode == "lose":
        return ["lost"] * len(edits)
    rate = 0 if mode == "tear" else loss_rate(rng, len(edits))
    last = next((edit for edit in reversed(edits) if edit.data), None)
    fates: list[Fate] = []
    behind: set[int] = set()
    for edit in edits:
        is_lost = rng.chance(rate)
        if edit.data is None:
            if is_lost:  # Later writes were to the blocks of a file that the disk never saw.
                break
            edit.apply(durable)
            fates.append("kept")
            continue
        end = stop = edit.offset + len(edit.data)
        if is_lost:
            stop = edit.offset
        elif (mode == "tear" and edit is last) or (mode == "scatter" and rng.chance(rate)):
            stop = rng.randrange(edit.offset, end)
            if stop < len(durable):  # Only the file's size can cut a sector short.
                stop -= stop % SECTOR_BYTES
        holes = rate if mode == "scatter" and stop < end else 0
        written = 0
        for sector in range(edit.offset // SECTOR_BYTES, (end - 1) // SECTOR_BYTES + 1):
            first = max(edit.offset, sector * SECTOR_BYTES)
            whole = min(end, (sector + 1) * SECTOR_BYTES)
            until = min(whole, stop)
            if sector in behind or until <= first or (holes and rng.chance(holes)):
                until = first
            else:
                store(durable, first, edit.data[first - edit.offset : until - edit.offset])
            written += until - first
            if until < whole:
                behind.add(sector)
        fates.append("kept" if written == len(edit.data) else "torn" if written else "lost")
    while len(fates) < len(edits):
        fates.append("lost")
    return fates

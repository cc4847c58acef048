"""Bounds the memory that one host's files take, since a runaway program could fill the machine."""

from collections.abc import Callable

from dsim.kernel.engine import Engine
from dsim.patching.refusals import past_limit

# Contents are held in memory, holes and all, and twice once they are durable.
MAX_DISK_BYTES = 1 << 30
# Like Linux, the disk does not let unsynced changes pile up without end.
WRITE_BACK_BYTES = 256 << 20
# Each is an event, and a step holds its events until it ends.
MAX_CHANGES_PER_STEP = 1_000_000
_BYTES_PER_CHANGE = 256


class Space:
    """`write_back` makes all changes durable, forgets removed files, and gives the others' size."""

    def __init__(self, engine: Engine, host: str, write_back: Callable[[], int]) -> None:
        self._log, self._host, self._write_back = engine.log, host, write_back
        # Both are upper bounds, which only a write-back brings down. So a change costs no count.
        self._used = self._dirty = 0
        self._step = self._changes = 0

    def admit(self, *, written: int = 0, growth: int = 0) -> None:
        """Called before each change, so that one that is refused has had no effect."""
        self._changes = self._changes + 1 if self._step == self._log.count else 1
        self._step = self._log.count
        if self._changes > MAX_CHANGES_PER_STEP:
            raise past_limit(
                f"{self._host} made over {MAX_CHANGES_PER_STEP:,} changes to files without waiting",
                "Look for a loop that never ends, or write in larger pieces",
            )
        if self._dirty > WRITE_BACK_BYTES or self._used + growth > MAX_DISK_BYTES:
            self._used, self._dirty = self._write_back(), 0
        if growth and self._used + growth > MAX_DISK_BYTES:
            raise past_limit(
                f"the files that {self._host} has written would take over "
                f"{MAX_DISK_BYTES >> 20:,} MiB of memory",
                "Test with less data",
            )
        self._used += growth
        self._dirty += written + _BYTES_PER_CHANGE

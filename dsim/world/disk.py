"""A host's disk: named files, of which only what was synced is sure to survive a crash."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, Protocol, get_args

from simpy import Event

from dsim.kernel.payloads import capture
from dsim.kernel.simulation import Simulation
from dsim.world.net.fabric import Endpoint
from dsim_traces.errors import UsageError

WRITE_TIME_US = 20
SYNC_TIME_US = (200, 2_000)

PowerLoss = Literal["lose", "keep", "tear", "scatter"]


class Damage(Enum):
    TORN = "torn"


# What a torn record reads as, unless it was bytes or text, of which a prefix is left.
TORN = Damage.TORN


@dataclass(frozen=True, slots=True)
class _Write:
    action: Literal["write", "append", "delete"]
    name: str
    value: Any = None


class Volume(Protocol):
    """The files that the host's code reaches through `open` and `os`."""

    def lose_power(self, mode: str) -> tuple[Counter[str], list[str]]: ...

    def files(self) -> dict[str, bytes]: ...


class Disk:
    def __init__(self, sim: Simulation, host: Endpoint) -> None:
        self.slowed_by = 0
        self.syncs = self.failed_syncs = self.refused_writes = 0
        # Each counts the faults of its kind that are in force.
        self.is_full = self.fails_syncs = 0
        # Called with the host's name after each write. It says whether that set a fault off.
        self.on_write: Callable[[str], bool] | None = None
        self.volume: Volume | None = None
        self._host = host
        self._sim = sim
        self._engine = sim.engine
        self._durable: dict[str, Any] = {}
        self._unsynced: deque[_Write] = deque()
        # For each file, the unsynced writes that a read needs: none is before a write or a delete.
        self._visible: dict[str, deque[_Write]] = {}
        self._writes_synced = 0
        self._written_at: float = 0

    def read(self, name: str, default: Any = None) -> Any:
        """A copy of the file's value, unsynced writes included."""
        writes = self._visible.get(name, deque())
        is_replaced = bool(writes) and writes[0].action != "append"
        is_needed = name in self._durable and not is_replaced
        files = {name: _copy(self._durable[name])} if is_needed else {}
        for write in writes:
            _apply(_Write(write.action, name, _copy(write.value)), files)
        return files.get(name, default)

    def write(self, name: str, value: object) -> None:
        """Replaces the file's value. A crash leaves the old value or the new."""
        self._queue(_Write("write", name, _copy(value)))

    def append(self, name: str, record: object) -> None:
        """Adds a record to a file that holds a list. A crash can tear the last one."""
        if not self._holds_list(name):
            raise TypeError(f"cannot append to the file {name!r}, which holds no list")
        self._queue(_Write("append", name, _copy(record)))

    def delete(self, name: str) -> None:
        self._queue(_Write("delete", name))

    def files(self) -> dict[str, bytes]:
        """What the host has written with `open` and `os`, by absolute path, synced or not."""
        return {} if self.volume is None else self.volume.files()

    def sync(self) -> Any:
        """An event to yield. When it fires, every write before this call is durable."""
        engine = self._engine
        done = Event(engine.env)
        writes = self._writes_synced + len(self._unsynced)

        def finish() -> None:
            while self._writes_synced < writes:
                self._make_durable(self._unsynced.popleft())
                self._writes_synced += 1
            engine.resolve(done, None)

        writing_us = max(0, self._written_at - engine.now)
        boot = self._host.boot if engine.boot.alive else engine.boot
        engine.timer(boot, writing_us + self.time_to_sync(), "sync", finish)
        return done if engine.boot.block is None else engine.boot.block(done)

    def time_to_sync(self) -> int:
        self.syncs += 1
        return self._sim.rng(f"disk {self._host.name}").randint(*SYNC_TIME_US) + self.slowed_by

    def lose_power(self, mode: PowerLoss) -> dict[str, object]:
        """Counts what became of the unsynced writes, and names the changes that files have lost."""
        if mode not in get_args(PowerLoss):
            raise UsageError(
                f'unsynced writes are "lose", "keep", "tear" or "scatter", not {mode!r}'
            )
        counts = self._settle(mode)
        if self.volume is None:
            return {**counts}
        more, changes = self.volume.lose_power(mode)
        return {**(counts + more), **({"changes": changes} if changes else {})}

    def _settle(self, mode: PowerLoss) -> Counter[str]:
        """Each file keeps some first writes of its own."""
        unsynced, self._unsynced = self._unsynced, deque()
        self._visible = {}
        self._written_at = 0
        rng = self._sim.rng(f"power {self._host.name}")
        counts = Counter[str]()
        stopped: set[str] = set()
        for write in unsynced:
            if mode == "lose" or write.name in stopped or (mode == "keep" and rng.chance(0.35)):
                stopped.add(write.name)
                counts["lost"] += 1
                continue
            is_cut = rng.chance(0.35) if mode == "scatter" else write is unsynced[-1]
            if mode == "keep" or not is_cut:
                _apply(write, self._durable)
                counts["kept"] += 1
                continue
            stopped.add(write.name)
            if write.action == "append" and (mode == "tear" or rng.chance(0.7)):
                record = write.value
                is_text = isinstance(record, bytes | str) and len(record) > 0
                torn = record[: rng.randrange(len(record))] if is_text else TORN
                _apply(_Write("append", write.name, torn), self._durable)
                counts["torn"] += 1
            else:
                counts["lost"] += 1
        return counts

    def _make_durable(self, write: _Write) -> None:
        _apply(write, self._durable)
        visible = self._visible[write.name]
        if visible[0] is write:
            visible.popleft()
            if not visible:
                del self._visible[write.name]

    def _holds_list(self, name: str) -> bool:
        if writes := self._visible.get(name):
            return writes[-1].action != "write" or type(writes[-1].value) is list
        return type(self._durable.get(name, [])) is list

    def _queue(self, write: _Write) -> None:
        if self._engine.boot.alive:
            self._unsynced.append(write)
            if write.action != "append" or write.name not in self._visible:
                self._visible[write.name] = deque()
            self._visible[write.name].append(write)
            self._written_at = max(self._written_at, self._engine.now) + WRITE_TIME_US
            if self.on_write is not None:
                self.on_write(self._host.name)


def _copy(value: Any) -> Any:
    return capture(value)[1]


def _apply(write: _Write, files: dict[str, Any]) -> None:
    match write.action:
        case "write":
            files[write.name] = write.value
        case "append":
            files.setdefault(write.name, []).append(write.value)
        case "delete":
            files.pop(write.name, None)

"""A host's disk: named files, of which only what was synced is sure to survive a crash."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from simpy import Event

from dsim.kernel.payloads import capture

if TYPE_CHECKING:
    from dsim.world.host import Host

SYNC_TIME_US = (200, 2_000)


@dataclass(frozen=True, slots=True)
class _Write:
    action: Literal["write", "append", "delete"]
    name: str
    value: Any = None


class Disk:
    def __init__(self, host: "Host") -> None:
        self._host = host
        self._engine = host.sim.engine
        self._durable: dict[str, Any] = {}
        self._unsynced: deque[_Write] = deque()
        self._writes_synced = 0

    def read(self, name: str, default: Any = None) -> Any:
        """A copy of the file's value, unsynced writes included."""
        files = {name: _copy(self._durable[name])} if name in self._durable else {}
        for write in self._unsynced:
            if write.name == name:
                _apply(_Write(write.action, name, _copy(write.value)), files)
        return files.get(name, default)

    def write(self, name: str, value: object) -> None:
        """Replaces the file's value. A crash leaves the old value or the new."""
        self._queue(_Write("write", name, _copy(value)))

    def append(self, name: str, record: object) -> None:
        """Adds a record to a file that holds a list."""
        self._queue(_Write("append", name, _copy(record)))

    def delete(self, name: str) -> None:
        self._queue(_Write("delete", name))

    def sync(self) -> Event:
        """An event to yield. When it fires, every write before this call is durable."""
        done = Event(self._engine.env)
        writes = self._writes_synced + len(self._unsynced)

        def finish() -> None:
            while self._writes_synced < writes:
                _apply(self._unsynced.popleft(), self._durable)
                self._writes_synced += 1
            self._engine.resolve(done, None)

        duration_us = self._host.sim.rng(f"disk {self._host.name}").randint(*SYNC_TIME_US)
        self._engine.timer(self._host.life, duration_us, "sync", finish)
        return done

    def lose_power(self) -> None:
        self._unsynced.clear()

    def _queue(self, write: _Write) -> None:
        if self._engine.life.alive:
            self._unsynced.append(write)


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

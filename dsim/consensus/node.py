"""Drives an algorithm on a host, and does its I/O."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from typing import Any

from simpy import Event

from dsim.consensus.algorithm import Algorithm, Answer, Redirect
from dsim.consensus.metrics import Metrics
from dsim.consensus.store import Command, Result, Store, label
from dsim.kernel.timers import Timer
from dsim.network import Network
from dsim.world.disk import TORN
from dsim.world.host import Host

# Each record is kept in a tuple, or torn text would pass for a shorter record.
_FILE = "journal"


class Node:
    """All that an algorithm can do.

    Messages and events leave in order, and only once everything saved before them is on disk.
    So an algorithm that saves its state before it speaks cannot be caught out by a crash.
    """

    def __init__(
        self,
        network: Network,
        host: Host,
        cluster: Sequence[str],
        metrics: Metrics,
        batch: int,
        snapshot_every: int,
    ) -> None:
        self.name = host.name
        self.cluster = tuple(cluster)
        self.peers = tuple(name for name in cluster if name != host.name)
        self.quorum = len(cluster) // 2 + 1
        self.batch = batch
        self.snapshot_every = snapshot_every
        self.rng = host.sim.rng(f"node {host.name}")
        self.store = Store()
        self._network = network
        self._host = host
        self._metrics = metrics
        self._timers: dict[str, Timer] = {}
        self._saved = self._awaited = self._synced = 0
        self._syncing = False
        # Outputs, each with the count of saves that must be on disk first.
        self._held: deque[tuple[int, Callable[[str, Any], None], str, Any]] = deque()

    @property
    def heartbeat(self) -> int:
        return self._network.profile.heartbeat

    @property
    def now(self) -> float:
        """The time by this server's clock, which faults can set wrong."""
        return self._host.now

    def election_timeout(self) -> int:
        """A fresh draw from the profile's range."""
        return self.rng.randint(*self._network.profile.election_timeout)

    def send(self, to: str, message: object) -> None:
        if self._awaited > self._synced:
            self._held.append((self._awaited, self._host.send, to, message))
        else:
            self._host.send(to, message)

    def emit(self, event: str, /, **fields: object) -> None:
        if self._awaited > self._synced:
            self._held.append((self._awaited, self._publish, event, fields))
        else:
            self._publish(event, fields)

    def save(self, record: object, *, wait: bool = True) -> None:
        """Adds a record to the write-ahead log. With `wait=False`, no output waits for it."""
        self._host.disk.append(_FILE, (record,))
        self._saved += 1
        if wait:
            self._awaited = self._saved

    def compact(self, records: Iterable[object]) -> None:
        """Replaces all records. A crash leaves the old ones or the new, and outputs wait."""
        self._host.disk.write(_FILE, [(record,) for record in records])
        self._saved += 1
        self._awaited = self._saved

    def set_timer(self, name: str, delay: int) -> None:
        """Has `on_timer(name)` called after `delay`, in place of any timer of that name."""
        if name in self._timers:
            self._timers[name].cancel()
        self._timers[name] = self._host.timer(delay, partial(self._on_timer, name), name)

    def cancel_timer(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

    def apply(self, index: int, command: Command | None, *, answer: bool) -> None:
        """Applies the decided entry at `index`. None is a no-op."""
        value = label(command)
        self.emit("apply", index=index, value=value)
        if command is not None:
            result = self.store.apply(command)
            if answer and not self.store.is_outdated(command):
                self.emit("acknowledge", index=index, value=value)
                self.answer(command, result)

    def answer(self, command: Command, result: Result) -> None:
        self.send(command.client, Answer(command.number, result))

    def redirect(self, command: Command, leader: str | None) -> None:
        self.send(command.client, Redirect(command.number, leader))

    def serve(self, build: Callable[["Node"], Algorithm]) -> Generator[Event, Any, None]:
        self._algorithm = algorithm = build(self)
        algorithm.start(self._recover())
        while True:
            if self._saved > self._synced:
                self._sync()
            sender, message = yield self._host.receive()
            if type(message) is Command and sender == message.client:
                algorithm.on_command(message)
            else:
                algorithm.on_message(sender, message)

    def _recover(self) -> list[Any]:
        """A torn record was never synced, so nothing that depends on it has left this node."""
        on_disk = self._host.disk.read(_FILE, [])
        records = [kept[0] for kept in on_disk if kept is not TORN]
        if len(records) < len(on_disk):
            self.compact(records)
        return records

    def _on_timer(self, name: str) -> None:
        del self._timers[name]
        self._algorithm.on_timer(name)
        self._sync()

    def _publish(self, event: str, fields: dict[str, object]) -> None:
        self._host.sim.engine.emit(event, fields)
        self._metrics.note_event(event)

    def _sync(self) -> None:
        """One sync runs at a time, and covers all that was saved while the last one ran."""
        if self._saved > self._synced and not self._syncing:
            self._syncing = True
            self._host.disk.sync().callbacks.append(partial(self._on_synced, self._saved))

    def _on_synced(self, saves: int, _: Event) -> None:
        self._syncing = False
        self._synced = saves
        while self._held and self._held[0][0] <= saves:
            _saves, action, name, value = self._held.popleft()
            action(name, value)
        self._sync()

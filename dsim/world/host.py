"""A host: a name, a function that is called afresh at every boot, and a disk."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from simpy import Event

from dsim.kernel.engine import Task
from dsim.kernel.lives import Life
from dsim.kernel.simulation import plain_time
from dsim.kernel.timers import Timer
from dsim.world.disk import Disk
from dsim.world.inbox import Inbox
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.world.link import Link
    from dsim.world.network import Network

HostFunction = Callable[["Host"], Any]


class Host:
    def __init__(self, network: "Network", name: str, function: HostFunction) -> None:
        self.name = name
        self.sim = network.sim
        self.disk = Disk(self)
        self._network = network
        self._function = function
        self._engine = network.sim.engine
        self._links: dict[str, Link] = {}
        self._begin_life()

    @property
    def up(self) -> bool:
        return self.life.alive

    def send(self, to: str, payload: object) -> None:
        """Sends a copy of `payload` as it is now."""
        link = self._links.get(to)
        if link is None:
            link = self._links[to] = self._network.link_between(self.name, to)
        if self.life.alive and self._engine.life.alive:
            link.send(payload)

    def receive(self, timeout: int | None = None) -> Event:
        """An event to yield. It gives `(sender, payload)`, or None if `timeout` passes first."""
        if not self._engine.life.alive:
            return Event(self.sim)
        return self.inbox.receive(timeout if timeout is None else plain_time(timeout))

    def timer(self, delay: int, callback: Callable[[], object], name: str = "") -> Timer:
        """Calls `callback()` after `delay`, unless it is cancelled or the host crashes first."""
        name = name or getattr(callback, "__name__", "timer")
        # Code that has just restarted its own host must leave nothing to the new boot.
        life = self.life if self._engine.life.alive else self._engine.life
        return self._engine.timer(life, plain_time(delay), name, callback)

    def crash(self) -> None:
        """Ends the host's processes and timers with no clean-up. Does nothing if it is down."""
        if self.up:
            self._engine.emit("crash", {"node": self.name})
            self._engine.end_life(self.life)
            self.disk.lose_power()

    def restart(self) -> None:
        """Boots the host again. One that is up crashes first."""
        self.crash()
        self._begin_life()

    def _begin_life(self) -> None:
        self.life = self._engine.new_life(self.name)
        self.inbox = Inbox(self._engine, self.life)
        self._engine.after(0, self._boot, self.life)

    def _boot(self, life: Life) -> None:
        if not life.alive:
            return
        self._engine.begin(life, {"kind": "boot"})
        code = self._function(self)
        if not hasattr(code, "gi_frame"):
            raise UsageError(
                f"the function of host {self.name} is not a generator. "
                "It must wait with yield, as in `sender, message = yield host.receive()`"
            )
        Task(self._engine, life, code, at_once=True)

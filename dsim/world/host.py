"""A host: a name, a function that is called afresh at every boot, a disk and a clock."""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from simpy import Event

from dsim.kernel.boots import Boot
from dsim.kernel.engine import Task
from dsim.kernel.mistakes import FORGOTTEN_WAIT, check_host_function, definition_of
from dsim.kernel.timers import Timer
from dsim.world.clock import Clock
from dsim.world.disk import Disk, PowerLoss
from dsim.world.inbox import Inbox
from dsim_traces.errors import UsageError

if TYPE_CHECKING:
    from dsim.runtimes.aio.mailbox import Mailbox
    from dsim.world.net.link import Link
    from dsim.world.network import Network

HostFunction = Callable[["Host"], Any]

_RECEIVES_PER_CHECK = 30_000


class Host:
    def __init__(self, network: "Network", name: str, function: HostFunction) -> None:
        check_host_function(name, function)
        self.name = name
        self.number = len(network.hosts)
        self.sim = network.sim
        self.network = network
        self._engine = network.sim.engine
        self.disk = Disk(self)
        self.clock = Clock(self._engine)
        self._function = function
        self._links: dict[str, Link] = {}
        self._receives = 0
        self._progress = (0, 0)
        self._begin_boot()

    @property
    def up(self) -> bool:
        return self.boot.alive

    @property
    def paused(self) -> bool:
        return self.boot.alive and not self.boot.running

    @property
    def healthy(self) -> bool:
        return self.boot.running and not self.clock.drift and not self.disk.slowed_by

    @property
    def now(self) -> float:
        """The time by this host's clock, which faults can set wrong."""
        return self.clock.now()

    def send(self, to: str, payload: object) -> None:
        """Sends a copy of `payload` as it is now."""
        if to not in self._links:
            self._links[to] = self.network.link_between(self, to)
        if self.boot.alive and self._engine.boot.alive:
            self._links[to].send(payload)

    def receive(self, timeout: int | None = None) -> Any:
        """Yield or await it for `(sender, payload)`, or for None if `timeout` passes first."""
        self._receives += 1
        if self._receives == _RECEIVES_PER_CHECK:
            self._check_progress()
        if not self._engine.boot.alive:
            return Event(self.sim)
        return self.inbox.receive(None if timeout is None else self._really(timeout))

    def sleep(self, delay: int) -> Event:
        """An event to yield. It fires when `delay` has passed on this host's clock."""
        return self.sim.timeout(self._really(delay))

    def timer(self, delay: int, callback: Callable[[], object], name: str = "") -> Timer:
        """Calls `callback()` after `delay`, unless it is cancelled or the host crashes first."""
        name = name or getattr(callback, "__name__", "timer")
        # Code that has just restarted its own host must leave nothing to the new boot.
        boot = self.boot if self._engine.boot.alive else self._engine.boot
        span = delay if type(delay) is int and not self.clock.drift else self._really(delay)
        return self._engine.timer(boot, span, name, callback)

    def crash(self, disk: PowerLoss = "lose") -> None:
        """Ends the host's processes and timers with no clean-up. Does nothing if it is down.

        `disk` says what becomes of unsynced writes: "lose" all, "keep" some, or "tear" one.
        """
        if self.up:
            self._engine.emit("crash", {"node": self.name, **self.disk.lose_power(disk)})
            self._engine.end_boot(self.boot)
            self.network.note_change()

    def restart(self) -> None:
        """Boots the host again. One that is up crashes first."""
        self.crash()
        self._begin_boot()
        self.network.note_change()

    def pause(self) -> None:
        """Stops the host's code. Its messages and timers wait for `resume`."""
        if self.boot.running:
            self._engine.emit("pause", {"node": self.name})
            self.boot.running = False
            self.network.note_change()

    def resume(self) -> None:
        if self.paused:
            self._engine.emit("resume", {"node": self.name})
            self._engine.resume(self.boot)
            self.network.note_change()

    def set_clock(self, offset: int = 0, drift: float = 0.0) -> None:
        """Sets the clock `offset` ahead. With a `drift` of 0.01 it then runs 1% fast."""
        if not -1 < drift < 1000:
            raise UsageError(f"a clock's drift is above -1 and below 1000, not {drift}")
        self.clock.set(offset, drift)
        self.network.note_change()

    def _check_progress(self) -> None:
        """So many receives in one step, with no message taken, are a loop that never waits."""
        before, self._progress = self._progress, (self._engine.log.count, len(self.inbox._kept))
        self._receives = 0
        if before == self._progress:
            raise UsageError(FORGOTTEN_WAIT)

    def _really(self, delay: int) -> float:
        span = delay if type(delay) is int else self.sim.checked_delay(delay)
        return self.clock.span(span) if self.clock.drift else span

    def _begin_boot(self) -> None:
        self.boot = self._engine.new_boot(self.name)
        self.boot.clock = self.clock
        # The process of the function, if that is a generator.
        self.main: Task | None = None
        self.inbox: Inbox | Mailbox = Inbox(self._engine, self.boot)
        self._engine.after(0, self._start, self.boot)

    def _start(self, boot: Boot) -> None:
        if not boot.running:
            self._engine.hold(boot, self._start, boot)
            return
        self._engine.begin(boot, {"kind": "boot"})
        code = self._function(self)
        if hasattr(code, "gi_frame"):
            self.main = Task(self._engine, boot, code, at_once=True)
        elif isinstance(code, Coroutine):
            from dsim.runtimes.aio.loop import start  # asyncio is slow to import.

            start(self, code)
        else:
            raise UsageError(
                f"the function of host {self.name} is not a generator. It must wait with yield, "
                "as in `sender, message = yield host.receive()`, or be an `async def` with no yield"
                + definition_of(self._function)
            )

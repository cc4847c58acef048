"""A host: a name, a function that is called afresh at every boot, a disk and a clock."""

from collections.abc import Callable
from inspect import isgeneratorfunction
from typing import Any, Protocol

from simpy import Event

from dsim.kernel.boots import Boot, Slots
from dsim.kernel.mistakes import FORGOTTEN_WAIT, check_host_function
from dsim.kernel.timers import Timer
from dsim.world.clock import Clock
from dsim.world.disk import Disk, PowerLoss
from dsim.world.inbox import Inbox, Receiver
from dsim.world.net.fabric import Fabric
from dsim.world.net.link import Link
from dsim.world.net.ordered_link import OrderedLink
from dsim.world.signals import HARMLESS, signal_named
from dsim_traces.errors import UsageError

HostFunction = Callable[["Host"], Any]

_RECEIVES_PER_CHECK = 30_000


class Runtime(Protocol):
    """A way to run a host's code. `dsim.runtimes.choice` lists them."""

    def accepts(self, function: HostFunction) -> bool:
        """Asked once for a host, before its function has ever been called."""

    def start(self, host: "Host", boot: Boot, function: HostFunction) -> None:
        """Calls `function(host)` and runs it until it waits, within the step of the boot.

        It may first set `boot.block`, add to `boot.on_end` and replace `host.inbox`, taking over
        the messages that arrived before the boot.
        """


class Host:
    def __init__(
        self, network: Fabric["Host"], name: str, function: HostFunction, runtime: Runtime
    ) -> None:
        check_host_function(name, function)
        self.name = name
        self.number = len(network.hosts)
        self.sim = network.sim
        self.network = network
        self._engine = network.sim.engine
        self.disk = Disk(self.sim, self)
        self.clock = Clock(self._engine)
        # How long faults make each turn of an event loop take, and how often that held one up.
        self.loop_turn_us = self.slowed_turns = 0
        # These outlast a crash, unlike `boot.slots`.
        self.slots = Slots()
        self._function = function
        self._runtime = runtime
        self._links: dict[str, Link] = {}
        self._receives = 0
        self._progress = (0, 0)
        self._begin_boot()

    def __dir__(self) -> list[str]:
        """Only what docs/api.md lists. The rest is for dsim's own layers."""
        return [
            *("crash", "disk", "name", "now", "pause", "paused", "receive", "restart", "resume"),
            *("send", "set_clock", "signal", "sim", "sleep", "timer", "up"),
        ]

    @property
    def up(self) -> bool:
        return self.boot.alive

    @property
    def paused(self) -> bool:
        return self.boot.alive and not self.boot.running

    @property
    def healthy(self) -> bool:
        disk = self.disk
        is_ailing = self.clock.drift or disk.slowed_by or disk.is_full or disk.fails_syncs
        return self.boot.running and not (is_ailing or self.loop_turn_us)

    @property
    def can_open_files(self) -> bool:
        """A generator cannot block, so it has only `disk`."""
        return not isgeneratorfunction(self._function)

    @property
    def now(self) -> float:
        """The time by this host's clock, which faults can set wrong."""
        return self.clock.now()

    def send(self, to: str, payload: object) -> None:
        """Sends a copy of `payload` as it is now."""
        if to not in self._links:
            self._links[to] = self._link_to(to)
        if self.boot.alive and self._engine.boot.alive:
            self._links[to].send(payload)

    def receive(self, timeout: int | None = None) -> Any:
        """Yield or await it for `(sender, payload)`, or for None if `timeout` passes first."""
        self._receives += 1
        if self._receives == _RECEIVES_PER_CHECK:
            self._check_progress()
        caller = self._engine.boot
        if caller.alive:
            event = self.inbox.receive(None if timeout is None else self._really(timeout))
        else:
            event = Event(self.sim)
        return event if caller.block is None else caller.block(event)

    def sleep(self, delay: int) -> Any:
        """An event to yield. It fires when `delay` has passed on this host's clock."""
        event, block = self.sim.timeout(self._really(delay)), self._engine.boot.block
        event.clock = self.clock  # type: ignore[attr-defined]
        return event if block is None else block(event)

    def timer(self, delay: int, callback: Callable[[], object], name: str = "") -> Timer:
        """Calls `callback()` after `delay`, unless it is cancelled or the host crashes first."""
        name = name or getattr(callback, "__name__", "timer")
        # Code that has just restarted its own host must leave nothing to the new boot.
        boot = self.boot if self._engine.boot.alive else self._engine.boot
        span = delay if type(delay) is int and not self.clock.drift else self._really(delay)
        return self._engine.timer(boot, span, name, callback)

    def crash(self, disk: PowerLoss = "lose") -> None:
        """Ends the host's processes and timers with no clean-up. Does nothing if it is down.

        `disk` says what becomes of unsynced writes: "lose" all, "keep" some, "tear" the last, or
        "scatter", which keeps, loses and tears any.
        """
        if self.up:
            self._end_boot(self.disk.lose_power(disk))

    def kill(self) -> None:
        """Like `crash`, but the machine stays on, so unsynced writes stay as they are."""
        if self.up:
            self.was_killed = True
            self._end_boot({"killed": True})

    def signal(self, signal: int | str) -> None:
        """Sends its process a signal, such as "SIGTERM". Does nothing if it is down."""
        number = signal_named(signal)
        if self.up:
            self._engine.emit("program", {"node": self.name, "sent": number.name})
            if self.boot.on_signal is not None and number.name != "SIGKILL":
                self.boot.on_signal(number)
            elif number not in HARMLESS:
                self.kill()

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

    def advance_clock(self, by: int) -> None:
        """To the host's code, this is like a pause of that length in which nothing arrived."""
        self._engine.bring_forward(self.boot, self.clock.span(by))
        self.clock.jump(by)

    def _link_to(self, name: str) -> Link:
        network, receiver = self.network, self.network.named(name)
        kind = OrderedLink if network.is_ordered(self.name, name) else Link
        link = kind(network, self, receiver)
        network.links[link] = None
        return link

    def _check_progress(self) -> None:
        """So many receives in one step, with no message taken, are a loop that never waits."""
        before, self._progress = self._progress, (self._engine.log.count, len(self.inbox.unread()))
        self._receives = 0
        if before == self._progress:
            raise UsageError(FORGOTTEN_WAIT)

    def _really(self, delay: int) -> float:
        span = delay if type(delay) is int else self.sim.checked_delay(delay)
        return self.clock.span(span) if self.clock.drift else span

    def _end_boot(self, details: dict[str, object]) -> None:
        self._engine.emit("crash", {"node": self.name, **details})
        self._engine.end_boot(self.boot)
        self.network.note_change()

    def _begin_boot(self) -> None:
        self.was_killed = False
        self.boot = self._engine.new_boot(self.name)
        self.boot.clock = self.clock
        self.inbox: Receiver = Inbox(self._engine, self.boot)
        self._engine.after(0, self._start, self.boot)

    def _start(self, boot: Boot) -> None:
        if not boot.running:
            self._engine.hold(boot, self._start, boot)
            return
        self._engine.begin(boot, {"kind": "boot"})
        self._runtime.start(self, boot, self._function)

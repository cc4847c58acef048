"""The threads of one boot of a host, and whose turn it is."""

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from itertools import islice
from math import ceil, inf
from typing import Any, Protocol

from dsim.kernel.boots import Boot, Slots
from dsim.kernel.timers import Timer
from dsim.patching.refusals import past_limit
from dsim.runtimes.threads.schedule import DrawnSchedule, Schedule, ScriptedSchedule
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.story import Story
from dsim.runtimes.threads.thread import Thread
from dsim.runtimes.threads.waits import Hold, Wait
from dsim.world.host import Host
from dsim_traces.durations import MS

# Each holds a stack in memory.
MAX_THREADS = 20_000
# Of the ready threads, those that have waited longest. This keeps a switch's cost constant.
_CONTENDERS = 64
# Linux wakes a sleeper at least its timer slack late.
_OVERSLEEP_US = (50, 150)
# A busy machine may keep ready threads waiting, for one switch interval of CPython at a time and
# for a tenth of all time. More would break correct programs that count on a short sleep.
_LONGEST_STALL_US = 5 * MS
_STALL_SHARE = 0.1


class Supervisor(Protocol):
    """What the processes of a run share."""

    last_thread: Thread | None
    switches_in_libraries: bool

    def attend(self) -> None:
        """Called before each turn."""

    def check_for_interrupt(self) -> None:
        """Called after each turn."""

    def start_tracing(self) -> Any:
        """Returns the function for `sys.settrace`, if this Python needs one."""

    def check_for_deadlock(self, thread: Thread) -> None: ...


class Numbers:
    """Threads are numbered through all of a host's boots, so that a place is named once."""

    last = 0


class Process:
    def __init__(self, host: Host, boot: Boot, supervisor: Supervisor) -> None:
        self.host, self.boot, self.engine = host, boot, host.sim.engine
        self.story = Story()
        # Those that have not finished, oldest first.
        self.threads: dict[Thread, None] = {}
        self.is_concurrent = self.has_ended = self.has_news = False
        self.switches_in_libraries = self.has_met_library = False
        # False where time is exact, as it is for a host that is an `async def`.
        self.clock_ticks = True
        self.trace_function: Any = None
        self.spinners: dict[Thread, set[str]] = {}
        # Each is called by the main thread, last first: before it joins the others, and after.
        self.before_joining: list[Callable[[], object]] = []
        self.at_exit: list[Callable[[], object]] = []
        # Called in order when the process exits or its host crashes. They must not wait.
        self.on_end: list[Callable[[], object]] = []
        # Called outside the thread, in its last step.
        self.on_main_end: Callable[[], object] | None = None
        # Each is called before and after a turn, to swap what the process has for itself.
        self.exchanges: list[Callable[[], None]] = []
        # Whether an exception out of the main thread is only the way in which a signal ends it.
        self.excuses: Callable[[BaseException], bool] = lambda _: False
        self.killed_by: int | None = None
        # An async host sets this, since its main thread at rest wakes only for callbacks.
        self.call_soon: Callable[[Callable[[], object]], object] | None = None
        self.slots = Slots()
        self._supervisor = supervisor
        self._numbers = host.slots.find(Numbers) or host.slots.put(Numbers, Numbers())
        self._schedule: Schedule | None = None
        self._ready: dict[Thread, None] = {}
        self._chosen: Thread | None = None
        self._running: Thread | None = None
        self._is_queued = False
        self._place = ""
        self._stall: Timer | None = None
        self._stall_left_us: float = _LONGEST_STALL_US
        self._stall_counted_at = self._clock_floor = self.engine.now
        self._oversleep = host.sim.rng(f"sleep {host.name}")
        boot.slots.put(Process, self)
        boot.on_end.append(self.end)

    def add_main(self, body: Callable[[], object]) -> Thread:
        """It is not ready. Start it with `run`."""
        # Like its locals, its context variables start as the modules and the scenario left them.
        self.main = self._add(partial(copy_context().run, body), "main", daemon=False)
        return self.main

    def spawn(self, body: Callable[[], object], name: str, *, daemon: bool) -> Thread:
        """Called by a thread of this process."""
        if len(self.threads) >= MAX_THREADS:
            raise past_limit(
                f"{self.host.name} would have over {MAX_THREADS:,} threads at once",
                "Look for threads that never end, or use a pool",
            )
        name = "another main" if name == "main" else name
        thread = self._add(body, self.engine.name_process(self.boot, name), daemon=daemon)
        if self._schedule is None:
            self._draw_schedule()
            self.host.sim.choices.on_branch(self._draw_schedule)
        else:
            self._schedule.admit(thread)
        if not self.is_concurrent and self._running is not None:
            self.is_concurrent = True
            self.trace_function = self._supervisor.start_tracing()
            self.switches_in_libraries = self._supervisor.switches_in_libraries
            self._running.trace(True)
        self.make_ready(thread)
        return thread

    def run(self, thread: Thread) -> None:
        """Gives a thread that is new, ready or waiting its turn, within the open step."""
        self._supervisor.attend()
        self._ready.pop(thread, None)
        thread.wait, self._running, self.has_news = None, thread, False
        self._supervisor.last_thread = thread
        try:
            thread.run()
        finally:
            self._running = None
        self._supervisor.check_for_interrupt()
        if thread.is_done:
            self._finish(thread)
        if self._ready and self._stall is None:
            self._queue_turn()

    def interrupt_main(self, run_handlers: Callable[[], object]) -> None:
        self.main.interrupt(run_handlers)
        if self.call_soon is not None:
            self.call_soon(run_handlers)

    def make_ready(self, thread: Thread) -> None:
        if self.has_ended:
            return
        thread.cause = self.engine.cause
        self._ready[thread] = None
        self.has_news = True
        self._end_stall()

    def reconsiders(self, thread: Thread, site: Site, visit: int, /) -> bool:
        return self._schedule is not None and self._schedule.reconsiders(thread, site, visit)

    def takes_turn_from(self, thread: Thread, place: str) -> bool:
        """If so, `thread` is ready again, and must give way."""
        self.has_news, self._place = False, place
        chosen = self._choose([thread, *islice(self._ready, _CONTENDERS)])
        if chosen is thread:
            return False
        self._chosen, thread.cause = chosen, self.engine.cause
        self._ready[thread] = None
        return True

    def note_waiting(self, thread: Thread, place: str) -> None:
        self._place = place
        if thread.wait and thread.wait.hold:
            self._supervisor.check_for_deadlock(thread)

    def delay_us(self, wanted_us: float) -> float:
        """How long a sleep or a time-out really takes."""
        if wanted_us == inf:
            return inf
        late_us = self.clock_lead_us(ticks=False) + self._oversleep.randint(*_OVERSLEEP_US)
        return self.host.clock.span(ceil(wanted_us) + late_us)

    def clock_lead_us(self, *, ticks: bool) -> int:
        now = self.engine.now
        self._clock_floor = max(now, self._clock_floor + (ticks and self.clock_ticks))
        return int(self._clock_floor - now)

    def join(self, waiter: Thread, thread: Thread, timeout_us: float | None = None) -> None:
        if not thread.is_done:
            wait = Wait(f"{thread.name} to end", hold=lambda: Hold(thread))
            thread.joiners.wait(waiter, wait, timeout_us)

    def shut_down(self) -> None:
        """Called by the main thread. Does what Python does when a program's code has ended."""
        if self.has_ended:  # It is being unwound, and has caught the exception.
            return
        while self.before_joining:
            self.before_joining.pop()()
        while others := [each for each in self.threads if not (each.daemon or each is self.main)]:
            for other in others:
                self.join(self.main, other)
        while self.at_exit:
            self.at_exit.pop()()
        self.main.trace(False)
        self.end()

    def end(self) -> None:
        """No thread runs again, and none cleans up."""
        if self.has_ended:
            return
        self.has_ended = True
        self.is_concurrent = False
        self._ready.clear()
        if self._stall is not None:
            self._stall.cancel()
        for thread in self.threads:
            thread.cancel_deadline()
        for hook in self.on_end:
            hook()

    def _add(self, body: Callable[[], object], name: str, *, daemon: bool) -> Thread:
        self._numbers.last += 1
        thread = Thread(self, self._numbers.last, name, body, daemon=daemon)
        self.threads[thread] = None
        return thread

    def _finish(self, thread: Thread) -> None:
        del self.threads[thread]
        self._place = f"{thread.number}:end"
        error, thread.error = thread.error, None
        if thread is not self.main:
            self.engine.emit("thread", {"ends": True})
        if error is not None and self.boot.alive:
            if thread is not self.main or not self.excuses(error):
                raise error
            self.end()
        if thread is self.main and self.on_main_end is not None:
            self.on_main_end()
        thread.joiners.wake()
        self.is_concurrent = len(self.threads) > 1 and not self.has_ended

    def _draw_schedule(self) -> None:
        sim, label = self.host.sim, f"threads {self.host.name}"
        picker = sim.choices.picker(label)
        if picker.script is None:
            self._schedule = DrawnSchedule(sim.rng(label), picker.note)
        else:
            self._schedule = ScriptedSchedule(picker.script, picker.note)
        for thread in self.threads:
            self._schedule.admit(thread)

    def _queue_turn(self) -> None:
        if not self._is_queued and self._running is None and not self.has_ended:
            self._is_queued = True
            self.engine.after(0, self._take_turn, None)

    def _take_turn(self, _: None) -> None:
        if not self.boot.running:
            self.engine.hold(self.boot, self._take_turn, None)
            return
        self._is_queued = False
        thread, self._chosen = self._chosen, None
        if not self._ready or self._stall is not None:
            return
        if thread not in self._ready:
            # A stall was for the sake of the thread that has ended it.
            order = reversed(self._ready) if self._place.endswith("+") else self._ready
            thread = self._choose(list(islice(order, _CONTENDERS)))
        if thread is not None:
            self.engine.blame(thread.cause)
            self.engine.begin(self.boot, {"kind": "wake", "process": thread.name})
            self.run(thread)

    def _choose(self, ready: list[Thread]) -> Thread | None:
        """Returns None if it has begun a stall."""
        if self._schedule is None or not self.is_concurrent:
            return ready[0]
        engine = self.engine
        earned_us = (engine.now - self._stall_counted_at) * _STALL_SHARE
        left_us = int(min(_LONGEST_STALL_US, self._stall_left_us + earned_us))
        may_stall = (
            self._stall is None and left_us > 0 and engine.next_time() <= engine.now + left_us
        )
        position = self._schedule.choose(self._place, ready, may_stall)
        if position is not None:
            return ready[position]
        self._place += "+"
        self._stall_left_us, self._stall_counted_at = left_us, engine.now
        self._stall = engine.timer(self.boot, left_us, None, self._end_stall)
        return None

    def _end_stall(self) -> None:
        if self._stall is not None:
            self._stall.cancel()
            self._stall = None
            self._stall_left_us = max(
                0, self._stall_left_us - self.engine.now + self._stall_counted_at
            )
            self._stall_counted_at = self.engine.now
        self._queue_turn()

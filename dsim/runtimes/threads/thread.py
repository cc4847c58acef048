"""One simulated thread: a greenlet that gives way when it waits, or when the schedule says so."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, Protocol

from greenlet import GreenletExit, getcurrent, greenlet

from dsim.kernel.boots import Boot
from dsim.kernel.engine import Engine
from dsim.kernel.timers import Timer
from dsim.patching.current import ActiveRun, current
from dsim.patching.ownership import Owner
from dsim.runtimes.threads import pace
from dsim.runtimes.threads.owners import caller_role, may_switch, sync_site
from dsim.runtimes.threads.schedule import place_of
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.state import ThreadState
from dsim.runtimes.threads.story import Story
from dsim.runtimes.threads.waits import Wait, WaitQueue
from dsim_traces.durations import SECOND
from dsim_traces.records import Note

_SLEEP = Wait("time to pass", "time")
_NAP = Wait("the processor", "time")
_SITES_REMEMBERED = 12
_IDLE_TURNS_PER_NAP = 3
# After the run, a thread gets this many chances to unwind. Then it is left as it is, for good.
_CHANCES = 200
_abandoned: list[greenlet] = []
# A thread calls each of these whenever it has set its trace function.
debuggers: list[Callable[["Thread"], None]] = []


class _Running(threading.local):
    thread: "Thread | None" = None


# `running.thread` is None between the turns of threads, and in every real thread but the run's.
running = _Running()


class Scheduler(Protocol):
    """What a thread needs of its process."""

    engine: Engine
    boot: Boot
    story: Story
    is_concurrent: bool
    has_ended: bool
    # Whether a thread has become ready since the schedule was last asked.
    has_news: bool
    switches_in_libraries: bool
    # Whether a thread has passed a site in a library.
    has_met_library: bool
    trace_function: Any
    # Those that nap in a loop which only reads, with the keys that it reads.
    spinners: dict["Thread", set[str]]

    def reconsiders(self, thread: "Thread", site: Site, visit: int, /) -> bool: ...

    def takes_turn_from(self, thread: "Thread", place: str) -> bool: ...

    def make_ready(self, thread: "Thread") -> None: ...

    def note_waiting(self, thread: "Thread", place: str) -> None: ...

    def delay_us(self, wanted_us: float) -> float: ...

    def clock_lead_us(self, *, ticks: bool) -> int: ...


class Thread:
    def __init__(
        self, process: Any, number: int, name: str, body: Callable[[], object], *, daemon: bool
    ) -> None:
        self.process = process
        self.number, self.name, self.daemon = number, name, daemon
        self.priority = 1.0
        self.heeds_incidental = True
        self.is_computing = False
        self.site: Site | None = None
        self.wait: Wait | None = None
        self.is_traced = self.is_done = self.is_doomed = False
        self.error: BaseException | None = None
        self.joiners = WaitQueue()
        # The step that made it ready, and the one in which it last began to wait.
        self.cause = self.waits_since = 0
        # Called by the thread itself when its function has returned.
        self.at_exit: list[Callable[[], object]] = []
        # What runs the handlers of signals that have arrived.
        self._interruption: Callable[[], object] | None = None
        self._scheduler: Scheduler = process
        self._body: Callable[[], object] | None = body
        self._greenlet = self._caller = greenlet(self._main)
        self._state = ThreadState(is_main=not process.threads)
        self._importing: Owner | None = None
        self._is_suspended = self._was_woken = self._has_acted = False
        self._outer_trace: Any = None
        self._timer: Timer | None = None
        self._visits: dict[int, int] = {}
        self._recent: deque[Site] = deque(maxlen=_SITES_REMEMBERED)
        self._work = pace.Workload(in_library=False), pace.Workload(in_library=True)
        self._waits = self._idle_turns = 0
        # In this turn of a loop: the calls and writes that may have changed something.
        self._deeds = 0
        self._chances_used = 0.0
        self._idle_since: float = 0

    @property
    def frame(self) -> Any:
        """The innermost, while the thread is not running."""
        return self._greenlet.gr_frame

    @property
    def recent(self) -> tuple[Site, ...]:
        return tuple(self._recent)

    @property
    def has_deadline(self) -> bool:
        return self._timer is not None

    def run(self) -> None:
        """Runs the thread within the open step, until it gives way. Only the engine calls this."""
        run, self._caller, self._outer_trace = current.run, getcurrent(), sys.gettrace()
        for exchange in self.process.exchanges:
            exchange()
        self._state.exchange()
        outer = current.swap((None if self._is_suspended else run, self._importing))
        before, running.thread = running.thread, self
        if run is not None:
            run.thread = self
        try:
            if not self._greenlet:
                self._greenlet.parent = self._caller
            self._greenlet.switch()
        finally:
            if run is not None:
                run.thread = before
            running.thread = before
            own_run, self._importing = current.swap(outer)
            self._is_suspended = own_run is None
            self._state.exchange()
            for exchange in self.process.exchanges:
                exchange()

    def unwind(self) -> None:
        """After the run, ends the thread with an exception, so that its memory is freed."""
        self.is_doomed, self._body = True, None
        if self._greenlet:
            self.run()
        self.error = None

    def trace(self, is_traced: bool) -> None:
        """Called by the thread itself."""
        self.is_traced = is_traced
        if (function := self._scheduler.trace_function) is not None:
            sys.settrace(function if is_traced else self._outer_trace)
        for debugger in debuggers:
            debugger(self)

    def reach(self, site: Site) -> None:
        """The running thread is about to pass `site`, and may lose its turn first."""
        scheduler = self._scheduler
        if current.run is None or (current.importing and current.importing is not Owner.USER):
            return
        if scheduler.has_ended:
            self._stop(must=False)
            return
        if site.in_library:
            scheduler.has_met_library = True
        if site.is_loop:
            self._go_round(site)
            return
        visits = self._visits
        visits[site.number] = visit = visits.get(site.number, 0) + 1
        if site.is_incidental:
            # A replay heeds these though the run may not have, so they must leave no other mark.
            if self.heeds_incidental and scheduler.reconsiders(self, site, visit) and may_switch():
                self._offer_turn(site, visit)
            return
        last, self.site = self.site, site
        if scheduler.spinners and last and last.action == "write":
            for spinner in [each for each, keys in scheduler.spinners.items() if last.key in keys]:
                spinner.wake()
        if (scheduler.reconsiders(self, site, visit) or scheduler.has_news) and may_switch():
            self._offer_turn(site, visit)
        if site.acts and site.action != "sync":  # A loop may take a lock only to look.
            self._has_acted = True
            self._deeds += 1
        if site.key in scheduler.story.watched:
            scheduler.story.note(self.name, scheduler.engine.log.count, site)
        self._recent.append(site)

    def synchronise(self, operation: str) -> Site | None:
        """Call this before a lock is taken, or anything else that other threads could notice."""
        site = sync_site(operation)
        if site is not None:
            scheduler = self._scheduler
            if scheduler.is_concurrent and (scheduler.switches_in_libraries or not site.in_library):
                self.reach(site)
            self._add_work(pace.SYNCHRONISATION, site.in_library)
        return site

    def poll(self) -> None:
        """Call this when the thread has looked at something and not waited. Time may pass."""
        if (role := caller_role()) != "sealed":
            self._add_work(pace.POLL, role == "library")

    def find_nothing(self) -> None:
        """The latest call asked for a lock or an item in vain. If that is all, the loop is idle."""
        site = self.site
        is_users_own = site and site.action == "sync" and not site.in_library
        if site and is_users_own and site.key in pace.POLLED_TYPES and self._deeds == 1:
            self._has_acted, self._deeds = False, 0

    def read_clock(self) -> int:
        """How far ahead of the simulation's time this reading is. A real clock never stands."""
        self.poll()
        return self._scheduler.clock_lead_us(ticks=caller_role() == "user")

    def sleep(self, seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError("sleep length must be non-negative")
        if seconds > 0:
            clock, left_us = self.process.host.clock, seconds * SECOND
            due_us = clock.monotonic() + left_us
            while self.block(_SLEEP, left_us):  # A signal came.
                left_us = max(0, due_us - clock.monotonic())
        else:
            self.synchronise("sleep")
            self.poll()

    def block(self, wait: Wait, timeout_us: float | None = None) -> bool:
        """Returns True if `wake` ended the wait, and False if the time ran out.

        A signal ends it too, once its handler has run, so the caller must look again.
        """
        scheduler = self._scheduler
        if scheduler.has_ended:
            self._stop(must=True)
        if self._interruption and wait.is_interruptible:
            self._handle_signals()
            return True
        engine, gap = scheduler.engine, None
        if timeout_us is not None:
            delay = scheduler.delay_us(timeout_us)
            self._timer = engine.timer(scheduler.boot, delay, None, self._time_out)
        engine.emit("thread", {"waits": wait.what})
        if scheduler.is_concurrent and wait is not _NAP:
            gap = scheduler.story.open(self.name, engine.log.count, self._recent, None)
        self.park(wait)
        if gap is not None:
            scheduler.story.close(gap, engine.log.count)
        was_woken = self._was_woken
        self._handle_signals()
        return was_woken

    def interrupt(self, run_handlers: Callable[[], object]) -> None:
        """Has the thread call this in the wait that it is in, or else in its next."""
        self._interruption = run_handlers
        if self.wait and self.wait.is_interruptible:
            self.wake()

    def _handle_signals(self) -> None:
        run_handlers, self._interruption = self._interruption, None
        if run_handlers is not None:
            run_handlers()

    def park(self, wait: Wait) -> None:
        """Waits with no time limit, and leaves no mark in the trace."""
        self.wait, self._was_woken = wait, False
        self._waits += 1
        self.waits_since = self._scheduler.engine.log.count
        self._scheduler.note_waiting(self, f"{self.number}:wait:{self._waits}")
        began = self._scheduler.engine.now
        self._give_way()
        if self._scheduler.engine.now > began and wait is not _NAP:
            self._has_acted = True
            self._deeds += 1
            for work in self._work:
                if work.done:
                    work.reset()

    def wake(self) -> None:
        """Does nothing unless the thread is waiting."""
        if self.wait is not None:
            self._was_woken = True
            self._time_out()

    def cancel_deadline(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _time_out(self) -> None:
        self.cancel_deadline()
        self.wait = None
        self._scheduler.make_ready(self)

    def _main(self) -> None:
        body, self._body = self._body, None
        try:
            assert body is not None
            self.trace(self._scheduler.is_concurrent)
            body()
            del body
            while self.at_exit:
                self.at_exit.pop()()
            self._state.drop_locals(partial(self._become_current, current.run))
        except BaseException as error:
            self.error = error
        self.trace(False)
        self.is_done = True
        self._greenlet.parent = self._caller

    def _become_current(self, run: ActiveRun | None) -> None:
        current.run, running.thread = run, self

    def _offer_turn(self, site: Site, visit: int) -> None:
        scheduler = self._scheduler
        if scheduler.takes_turn_from(self, place_of(self, site, visit)):
            engine = scheduler.engine
            access = f"{site.action} {site.text}"
            engine.emit("thread", {"preempted": access, "in": site.function})
            engine.note(Note(f"{self.name} loses its turn at {site.place}", "INFO", "dsim"))
            gap = scheduler.story.open(self.name, engine.log.count, self._recent, site)
            self._give_way()
            scheduler.story.close(gap, engine.log.count)

    def _give_way(self) -> None:
        self.trace(False)
        # A greenlet of the thread's own, such as SQLAlchemy's, may be the one that waits.
        own, self._greenlet = self._greenlet, getcurrent()
        # Tracing is off within a trace function, and would stay off for the other threads.
        sys.call_tracing(self._caller.switch, ())
        self._greenlet = own
        self.trace(self._scheduler.is_concurrent or self.is_doomed)
        if self.is_doomed:
            raise GreenletExit

    def _stop(self, *, must: bool) -> None:
        """The process has ended. That is no exception, since code could catch one and go on."""
        if not self.is_doomed:
            self._give_way()
        self._chances_used += 1 if must else 0.02
        if self._chances_used > _CHANCES:
            self._abandon()
        if must:
            raise GreenletExit

    def _abandon(self) -> NoReturn:
        _abandoned.append(getcurrent())
        while True:
            with suppress(GreenletExit):
                self._give_way()

    def _go_round(self, loop: Site) -> None:
        # An inner loop's deeds are those of the outer one too.
        self._deeds = 2 * (loop.action == "counted loop")
        if loop.action == "counted loop":
            self.is_computing = True
            self._add_work(pace.COUNTED_TURN, loop.in_library)
            self.is_computing = False
        elif self._has_acted or loop.action == "loop":
            self._has_acted, self._idle_turns = False, 0
            self._add_work(pace.POLL, loop.in_library)
        else:
            self._spin()

    def _spin(self) -> None:
        scheduler = self._scheduler
        if not self._idle_turns:
            self._idle_since = scheduler.engine.now
        self._idle_turns += 1
        if self._idle_turns % _IDLE_TURNS_PER_NAP == 0 and may_switch():
            scheduler.spinners[self] = {site.key for site in self._recent}
            self.block(_NAP, pace.idle_nap_us(scheduler.engine.now - self._idle_since))
            del scheduler.spinners[self]

    def _add_work(self, amount: int, in_library: bool) -> None:
        if not (self.process.clock_ticks or self._scheduler.is_concurrent):
            return  # The code of an async host with no other thread takes no time.
        work = self._work[in_library]
        work.done += amount
        if work.done >= work.due and current.run and not current.importing and may_switch():
            is_under_limit = any(
                each.has_deadline and each.wait and each.wait.kind != "time"
                for each in self.process.threads
            )
            self.block(_NAP, work.charge_us(is_under_limit=is_under_limit))

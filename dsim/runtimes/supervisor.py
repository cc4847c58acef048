"""What the simulated processes of one run share: patches, locks, tracing and the final checks."""

import gc
from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from typing import Any

from dsim.kernel.boots import Boot
from dsim.kernel.simulation import Simulation
from dsim.patching.current import ActiveRun, current
from dsim.patching.every_run import patched_for
from dsim.patching.garbage import NO_COLLECTION
from dsim.patching.hashes import hash_by_seed
from dsim.patching.machine import MACHINE
from dsim.patching.patcher import Group, Patch
from dsim.patching.subprocesses import SUBPROCESSES
from dsim.runtimes.stuck_clients import doubt_overdue_clients, hung_client
from dsim.runtimes.system.files.patches import FILES
from dsim.runtimes.system.hangs import warn_of_clients
from dsim.runtimes.system.patches import SYSTEM
from dsim.runtimes.system.signals import send
from dsim.runtimes.threads.deadlock import (
    circle_from,
    deadlock_of,
    may_wait_for_real_thread,
    stuck_in,
)
from dsim.runtimes.threads.executors import Pools, executor_patches
from dsim.runtimes.threads.finalizers import FINALIZERS
from dsim.runtimes.threads.interrupts import Interrupts
from dsim.runtimes.threads.locks import LockTable, between_turns, lock_patches
from dsim.runtimes.threads.log_handlers import LOG_HANDLERS
from dsim.runtimes.threads.module import module_patches
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.schedule import is_in_library
from dsim.runtimes.threads.story import tell
from dsim.runtimes.threads.thread import Thread
from dsim.runtimes.threads.tracing import Tracer
from dsim.world.host import Host
from dsim_traces.records import Evidence

STEPS_PER_COLLECTION = 4_096
# Watching libraries is slow, and their caches make a first run differ from later ones.
_SHARE_WITH_LIBRARIES = 0.4
# Each builds on threads, so it is named and not imported. It has a `switch_on(run)`.
_LAYERS = (
    "dsim.runtimes.aio.thread_loops",
    "dsim.runtimes.trio_runs",
    "dsim.runtimes.system.sqlite.switch",
    "dsim.runtimes.idle_servers",
)


def _patches() -> Iterator[Patch]:
    return chain(lock_patches(), module_patches(), executor_patches())


_THREADS = Group("threads", _patches, also_in=("_thread", "threading", "reprlib"))


def new_process(host: Host, boot: Boot) -> Process:
    slots = host.sim.engine.slots
    supervisor = slots.find(Supervisor) or slots.put(Supervisor, Supervisor(host.sim))
    return supervisor.add(host, boot)


class Supervisor:
    def __init__(self, sim: Simulation) -> None:
        self.last_thread: Thread | None = None
        self.switches_in_libraries = False
        self.processes: list[Process] = []
        self._sim, self._engine = sim, sim.engine
        self._locks = LockTable(lambda: sim.engine.log.current is None)
        self._run: ActiveRun | None = None
        self._tracer: Tracer | None = None
        self._interrupts = Interrupts()
        self.check_for_interrupt = self._interrupts.check
        self._layers = [import_module(name) for name in _LAYERS]
        self._collections = 0
        self._suspects: list[tuple[Thread, int]] = []
        self._deadlocked: list[Thread] = []
        self._is_stuck = False
        self._engine.at_end.append(self._conclude)
        self._engine.clean_ups.append(self._unwind)
        self._engine.properties.explainers.append(self._story)

    @property
    def has_started_threads(self) -> bool:
        return self._tracer is not None

    def add(self, host: Host, boot: Boot) -> Process:
        process = Process(host, boot, self)
        process.slots.put(LockTable, self._locks)
        process.on_end.append(lambda: self._locks.forget(process))
        boot.on_signal = lambda number: send(process, number)
        self.processes.append(process)
        return process

    def attend(self) -> None:
        if self._run is None:
            self._take_over()
        if (number := self._engine.log.count // STEPS_PER_COLLECTION) > self._collections:
            self._collections = number
            gc.collect((number % 10 == 0) + (number % 100 == 0))
            self._look_for_lasting_circles()
            self._look_for_hung_clients()

    def start_tracing(self) -> Any:
        if self._tracer is None:
            self.switches_in_libraries = self._wants_libraries()
            self._tracer = Tracer(libraries=self.switches_in_libraries)
            assert self._run is not None
            self._run.scope.enter_context(self._tracer.installed())
        self._tracer.watch_running_frames()
        return self._tracer.function

    def check_for_deadlock(self, thread: Thread) -> None:
        if not self._deadlocked and (circle := circle_from(thread, for_sure=True)):
            self._deadlocked = circle
            self._engine.report(deadlock_of(circle))

    def _wants_libraries(self) -> bool:
        if scripts := self._sim.choices.scripts:
            return any(map(is_in_library, chain(*scripts.values())))
        return self._sim.rng("threads").chance(_SHARE_WITH_LIBRARIES)

    def _take_over(self) -> None:
        run = current.run
        if run is None or run.sim is not self._sim:  # The user drives a Simulation of their own.
            run = self._engine.scope.enter_context(patched_for(self._sim, {}))
        self._run = run
        run.scope.enter_context(self._interrupts.noticed())
        with run.switching_many_on():
            run.switch_on(_THREADS)
            run.switch_on(SYSTEM)
            run.switch_on(FILES)
            run.switch_on(NO_COLLECTION)
            run.switch_on(FINALIZERS)
            run.switch_on(LOG_HANDLERS)
            run.switch_on(MACHINE)
            run.switch_on(SUBPROCESSES)
            hash_by_seed(run)
            for layer in self._layers:
                layer.switch_on(run)
        if self._tracer is not None:
            run.scope.enter_context(self._tracer.installed())
        outer, between_turns.table = between_turns.table, self._locks
        run.scope.callback(self._hand_back, outer)

    def _hand_back(self, outer: LockTable | None) -> None:
        self._run, between_turns.table = None, outer

    def _look_for_lasting_circles(self) -> None:
        """While other threads keep a run going, a circle that nobody has broken counts too."""
        earlier, self._suspects = self._suspects, []
        for thread in (each for p in self.processes if not p.has_ended for each in p.threads):
            if len(circle := circle_from(thread, for_sure=False)) > 1:
                self._suspects = [(each, each.waits_since) for each in circle]
                if self._suspects == earlier and not self._deadlocked:
                    self._deadlocked = circle
                    self._engine.report(deadlock_of(circle))
                return

    def _look_for_hung_clients(self) -> None:
        if not self._deadlocked and (stuck := hung_client(self.processes)):
            self._deadlocked = stuck
            self._engine.report(deadlock_of(stuck))

    def _conclude(self, idle: bool) -> None:
        engine = self._engine
        for process in self.processes:
            # One that crashed, or that the run's end cut short, might yet have read a result.
            has_finished = process.boot.running and (idle or process.has_ended)
            pools = process.slots.find(Pools)
            if pools and (violation := pools.unread_failure(has_finished=has_finished)):
                engine.report(violation)
        for process in self.processes:
            is_left = idle and process.boot.running and not process.has_ended
            if is_left and not engine.properties.broken and (stuck := stuck_in(process)):
                self._is_stuck = True
                if not may_wait_for_real_thread(stuck):
                    engine.report(deadlock_of(stuck))
            if not engine.properties.broken:
                warn_of_clients(process, idle=idle)
                doubt_overdue_clients(process)

    def _story(self, by_checker: bool) -> list[Evidence]:
        last = self.last_thread
        if last is None or self._deadlocked:  # Who holds which lock says it all.
            return []
        has_hosts = len({process.host.name for process in self.processes}) > 1
        stories = [(f"on {p.host.name}, " * has_hosts, p.story) for p in self.processes]
        if by_checker:
            # A checker judges events from long ago and from any host, so the thread that ran last
            # is no suspect, and only a thread that acted on stale data is worth a mention.
            return tell(stories, (), only_stale=True)
        lines = tell(stories, {site.key for site in last.recent})
        return lines if lines or self._is_stuck else list(last.process.story.last_switches())

    def _unwind(self) -> None:
        with self._engine.scope:
            self.attend()
            for process in self.processes:
                process.end()
            for process in self.processes:
                # So that `host.receive` still tries to block.
                with self._engine.acting_as(process.boot):
                    for thread in reversed(list(process.threads)):
                        thread.unwind()

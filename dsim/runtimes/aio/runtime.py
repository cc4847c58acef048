"""What the event loops of one run share: the final checks, and their end after the run."""

import asyncio
import gc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from dsim.kernel.boots import close_for_good
from dsim.kernel.engine import Engine
from dsim.patching.current import ActiveRun
from dsim.runtimes.aio.deadlock import deadlock_among
from dsim.runtimes.aio.futures import Futures
from dsim.runtimes.aio.greenlets import end_greenlets_of
from dsim.runtimes.aio.hangs import hang_of
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.listening import warn_if_still_waiting
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread


def runtime_of(engine: Engine) -> "Runtime":
    return engine.slots.find(Runtime) or engine.slots.put(Runtime, Runtime(engine))


class Runtime:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._futures = Futures()
        self.is_collecting = False
        self._ledgers: list[Ledger] = []
        # Those that have not been judged: the loops of each host's latest boot.
        self._open: dict[str, list[Ledger]] = {}
        # A deadlock's report should name tasks, so this comes before the check of threads.
        engine.at_end.insert(0, self._conclude)
        engine.clean_ups.insert(0, self._close_all)

    def watch(self, run: ActiveRun) -> None:
        """Looks for futures before each collection, for as long as `run` lasts."""
        gc.callbacks.append(self._on_collection)
        run.scope.callback(self._look_for_futures)
        run.scope.callback(gc.callbacks.remove, self._on_collection)

    def add(self, loop: Any, process: Process, fail: Callable[[BaseException], None]) -> Ledger:
        ledgers = self._open.setdefault(process.host.name, [])
        if ledgers and ledgers[0].boot is not process.boot:
            self._futures.look()
            while ledgers:
                ledgers.pop(0).report_unseen_failures()
        ledger = Ledger(loop, process, self._futures, fail)
        ledgers.append(ledger)
        self._ledgers.append(ledger)
        return ledger

    def _on_collection(self, phase: str, _: object) -> None:
        self.is_collecting = phase == "start"
        if self.is_collecting:
            self._look_for_futures()

    def _look_for_futures(self) -> None:
        if self._ledgers:
            self._futures.look()

    def latest_loops(self) -> list[Ledger]:
        """The loops of each host's latest boot."""
        return [ledger for each in self._open.values() for ledger in each]

    def _conclude(self, idle: bool) -> None:
        engine = self._engine
        self._look_for_futures()
        ledgers = self.latest_loops()
        for ledger in ledgers:
            ledger.report_unseen_failures()
        if engine.properties.broken:
            return
        ledgers = [each for each in ledgers if each.boot.running and not each.process.has_ended]
        if violation := deadlock_among(ledgers, engine.log.count, engine.now, idle=idle):
            engine.report(violation)
            return
        for ledger in ledgers:
            if ledger.main is not None and idle and (violation := hang_of(ledger)):
                engine.report(violation)
            elif ledger.main is not None:
                warn_if_still_waiting(ledger, idle=idle)

    def _close_all(self) -> None:
        """`finally` blocks may use sockets and locks, so they run in a thread, to no effect."""
        with self._engine.scope:
            for ledger in self._ledgers:
                if ledger.tasks or not ledger.loop.is_closed():
                    process = ledger.process
                    thread = Thread(process, 0, "clean-up", partial(_close, ledger), daemon=True)
                    thread.is_doomed = True
                    process.threads[thread] = None
                    process.run(thread)


def _close(ledger: Ledger) -> None:
    asyncio._set_running_loop(ledger.loop)
    for _ in range(2):  # Python would warn of the tasks that `finally` blocks make.
        for task in list(ledger.tasks):
            end_greenlets_of(task.get_coro())
            close_for_good(task.get_coro())
    asyncio._set_running_loop(None)
    with suppress(Exception):
        ledger.loop.close()

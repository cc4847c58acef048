"""Ends a run in which nothing is left but servers that wake by the clock and find no work.

uvicorn and `socketserver` wake only to see whether they have been told to stop. If nothing else is
due, nobody can tell them, so dropping those ticks loses nothing and leaves the run idle. Any other
tick may lead to work, so a program that has one is given up on, and the verdict is `unknown`.
"""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from traceback import walk_stack
from typing import Any

from dsim.kernel.simulation import Simulation
from dsim.patching.current import ActiveRun
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.runtime import runtime_of
from dsim.runtimes.programs.endless import ScriptWatch
from dsim.runtimes.programs.interpreter import Interpreter
from dsim.runtimes.supervisor import Supervisor
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread
from dsim_traces.durations import SECOND
from dsim_traces.steps import Step

# Longer than uvicorn's tick, so that it has seen any request to stop between two looks.
_LOOK_EVERY_US = SECOND // 4
_PATIENCE_IN_LOOKS = 2_000


def switch_on(run: ActiveRun) -> None:
    engine = run.sim.engine
    if not engine.slots.find(_Watch):
        engine.log.observers.append(engine.slots.put(_Watch, _Watch(run.sim)).after_step)


@dataclass(frozen=True)
class _Tick:
    owner: Thread | Ledger
    drop: Callable[[], None]
    # The step in which it was set, unless it is sure to fall due between two looks.
    set_in: int | None = None


class _Watch:
    def __init__(self, sim: Simulation) -> None:
        self._sim, self._engine = sim, sim.engine
        self._next_look: float = 0
        self._first_seen: dict[Thread | Ledger, int | None] = {}
        self._quiet_looks = self._quiet_from_step = 0
        self._quiet_from_us: float = 0

    def after_step(self, step: Step, *_: bytes) -> None:
        engine = self._engine
        if step["kind"] == "deliver":
            self._quiet_looks = 0
        if engine.now < self._next_look or engine.ending:
            return
        self._next_look = engine.now + _LOOK_EVERY_US
        supervisor = engine.slots.find(Supervisor)
        alive = [p for p in supervisor.processes if _is_alive(p)] if supervisor else []
        if alive and _is_service(alive[0]):
            loops = [loop for loop in runtime_of(engine).latest_loops() if loop.process in alive]
            self._drop_empty_ticks(list(_empty_ticks(alive, loops)))
            if not engine.slots.find(ScriptWatch):  # A script has its own patience.
                self._give_up_if_endless(alive, loops)

    def _drop_empty_ticks(self, ticks: list[_Tick]) -> None:
        first = self._first_seen
        if not ticks or self._engine.has_more_due_than(len(ticks)):
            first.clear()
            return
        if all(t.owner in first and (not t.set_in or t.set_in != first[t.owner]) for t in ticks):
            for tick in ticks:
                tick.drop()
        for tick in ticks:
            first.setdefault(tick.owner, tick.set_in)

    def _give_up_if_endless(self, alive: list[Process], loops: list[Ledger]) -> None:
        engine = self._engine
        if not self._quiet_looks:
            self._quiet_from_step, self._quiet_from_us = engine.log.count, engine.now
        self._quiet_looks += 1
        if self._quiet_looks < _PATIENCE_IN_LOOKS:
            return
        self._quiet_looks = 0
        servers = [p for p in alive if p.slots.find(Interpreter) and _serves(p)]
        waking = [thread for p in servers for thread in p.threads if thread.has_deadline]
        timers = [timer for loop in loops for timer in loop.pending_timers()]
        if (
            waking
            and not engine.has_more_due_than(len(waking))
            and all(thread.waits_since > self._quiet_from_step for thread in waking)
            and all(timer.length_us < engine.now - self._quiet_from_us for timer in timers)
        ):
            names = " and ".join(dict.fromkeys(thread.process.host.name for thread in waking))
            engine.doubt(
                f"The run may never end: no messages are sent, and timers keep waking {names}. "
                "Call sim.stop() when the clients are done, or set a time with "
                "sim.timer(60 * dsim.SECOND, sim.stop)."
            )
            engine.end("stopped")


def _is_alive(process: Process) -> bool:
    return process.boot.alive and not process.has_ended


def _is_service(process: Process) -> bool:
    """A lone function has no clients to wait for, and must end by itself."""
    return len(process.host.network.hosts) > 1 or process.slots.find(Interpreter) is not None


def _serves(process: Process) -> bool:
    return any(thread.wait and thread.wait.kind == "request" for thread in process.threads)


def _empty_ticks(alive: list[Process], loops: list[Ledger]) -> Iterator[_Tick]:
    """Each is one entry of the engine's queue."""
    for loop in loops:
        timers, thread = loop.pending_timers(), loop.thread
        if len(timers) == 1 and loop.boot.running and any(map(_is_uvicorn_asleep, loop.tasks)):
            if loop.main is not None:
                yield _Tick(loop, timers[0].cancel)
            elif thread and thread.has_deadline and _is_selecting(thread):
                yield _Tick(loop, thread.cancel_deadline)
    for thread in (each for process in alive if process.boot.running for each in process.threads):
        if thread.has_deadline and _is_socketserver_polling(thread):
            yield _Tick(thread, thread.cancel_deadline, thread.waits_since)


def _is_in(frame: Any, module: str, function: str) -> bool:
    return bool(frame and frame.f_code.co_name == function and _module_of(frame) == module)


def _module_of(frame: Any) -> object:
    return frame.f_globals.get("__name__")


def _is_uvicorn_asleep(task: asyncio.Task[Any]) -> bool:
    code: Any = task.get_coro()
    while (frame := getattr(code, "cr_frame", None)) is not None:
        code = code.cr_await
        if _is_in(frame, "uvicorn.server", "main_loop"):
            server = frame.f_locals["self"]
            return (
                _is_in(getattr(code, "cr_frame", None), "asyncio.tasks", "sleep")
                and getattr(server.on_tick, "__module__", None) == "uvicorn.server"
                and server.config.callback_notify is None
            )
    return False


def _caller_of_selector(thread: Thread) -> Any:
    frames = walk_stack(thread.frame) if thread.frame else ()
    return next((f.f_back for f, _ in frames if _is_in(f, "selectors", "select")), None)


def _is_selecting(thread: Thread) -> bool:
    return _is_in(_caller_of_selector(thread), "asyncio.base_events", "_run_once")


def _is_socketserver_polling(thread: Thread) -> bool:
    frame = _caller_of_selector(thread)
    if not _is_in(frame, "socketserver", "serve_forever"):
        return False
    return getattr(frame.f_locals["self"].service_actions, "__module__", None) == "socketserver"

"""Stamps what simulated code logs with the virtual time and the host, and keeps it for traces."""

import logging
import random  # noqa: TID251
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from dsim.kernel import ambient
from dsim.kernel.exceptions import plain_text, summary
from dsim_traces.durations import MS
from dsim_traces.records import MAX_NOTES_A_STEP, Note

if TYPE_CHECKING:
    from dsim.kernel.simulation import Simulation

_MAX_NOTE_LENGTH = 10_000


def text_of(record: logging.LogRecord) -> str:
    try:
        text = record.getMessage()
    except Exception:  # As in `logging`, a bad format must not end the program.
        text = f"{record.msg} (its arguments do not fit)"
    if record.exc_info and (error := record.exc_info[1]):
        text += f" ({summary(error)})"
    return text


def _stamp(record: logging.LogRecord, sim: "Simulation") -> None:
    engine = sim.engine
    step = engine.log.current
    record.sim_time = sim.time_text(engine.now)
    record.sim_host = (engine.life.node or step.get("process", "-")) if step else "-"
    record.sim_step = engine.log.count
    record.relativeCreated = engine.now / MS
    error = record.exc_info[1] if record.exc_info else None
    # Web servers log what a handler raises, and go on. A lost connection is an everyday event.
    is_failure = record.levelno >= logging.ERROR and not isinstance(error, OSError | EOFError)
    if error and is_failure and engine.life.alive:
        text = summary(error)[:200]
        sim.warn(f"{record.name} logged an exception, which is no violation once caught: {text}")
    notes = engine.log.notes
    if notes is None or not engine.life.alive:
        return
    if len(notes) < MAX_NOTES_A_STEP - 1:
        text = plain_text(text_of(record)[:_MAX_NOTE_LENGTH])
        notes.append(Note(text, plain_text(record.levelname), plain_text(str(record.name))))
    elif len(notes) < MAX_NOTES_A_STEP:
        notes.append(Note("The rest of this step's log is left out.", "WARNING", "dsim"))


class _Hook:
    """Sits between loggers and their handlers for as long as any thread has a run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._real: Any = None

    def enter(self) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1:
                self._real = real = logging.Logger.callHandlers

                def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
                    _handle(real, logger, record)

                logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]

    def leave(self) -> None:
        with self._lock:
            self._runs -= 1
            if self._runs == 0:
                logging.Logger.callHandlers = self._real  # type: ignore[method-assign]


def _handle(real: Any, logger: logging.Logger, record: logging.LogRecord) -> None:
    world = ambient.current()
    if world is None:
        real(logger, record)
        return
    # Handlers rotate files by the real clock, and what they draw must move none of the run's draws.
    state = random.getstate()
    try:
        with ambient.suspended():
            _stamp(record, world.sim)
            real(logger, record)
    finally:
        random.setstate(state)


_hook = _Hook()


@contextmanager
def stamping() -> Iterator[None]:
    _hook.enter()
    try:
        yield
    finally:
        _hook.leave()

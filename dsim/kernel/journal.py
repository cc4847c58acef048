"""Stamps what simulated code logs with the virtual time and the host, and keeps it for traces.

It also shows `caught` each exception that is logged or printed, whether or not anyone would see it.
"""

import logging
import random  # noqa: TID251
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

from dsim.kernel import ambient
from dsim.kernel.caught import Caught
from dsim.kernel.exceptions import plain_text, summary
from dsim_traces.durations import MS
from dsim_traces.records import MAX_NOTES_PER_STEP, Note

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
    record.sim_host = (engine.boot.node or step.get("process", "-")) if step else "-"
    record.sim_step = engine.log.count
    record.relativeCreated = engine.now / MS
    notes = engine.log.notes
    if notes is None or not engine.boot.alive:
        return
    if len(notes) < MAX_NOTES_PER_STEP - 1:
        text = plain_text(text_of(record)[:_MAX_NOTE_LENGTH])
        notes.append(Note(text, plain_text(record.levelname), plain_text(str(record.name))))
    elif len(notes) < MAX_NOTES_PER_STEP:
        notes.append(Note("The rest of this step's log is left out.", "WARNING", "dsim"))


class _Current(threading.local):
    caught: Caught | None = None
    # What the caller of the run was handling.
    outer: BaseException | None = None


_current = _Current()


def caught() -> Caught | None:
    """The judge of this thread's run, while simulated code is running."""
    world = ambient.current()
    if world is None:
        return None
    if _current.caught is None or _current.caught.sim is not world.sim:
        _current.caught = Caught(world.sim, _current.outer)
    return _current.caught


def _judge(name: str, level: int, message: object, arguments: object, shown: object) -> None:
    if (judge := caught()) is None:
        return
    handled = sys.exception()
    if isinstance(shown, tuple):
        shown = shown[1] if len(shown) == 3 else None
    elif not isinstance(shown, BaseException):
        shown = handled if shown else None
    parts = (message, *arguments) if isinstance(arguments, tuple) else (message,)
    judge.logged(name, level, parts, shown if isinstance(shown, BaseException) else None)
    if handled is not None:
        judge.logged_while_handling(name, level, parts, handled)


def _judge_call(logger: logging.Logger, level: int, caller: FrameType | None) -> None:
    """A call below the logger's level makes no record, so its arguments are read from its frame.

    A wrapper around `Logger.error` would miss a method that was bound before the run.
    """
    while caller is not None and caller.f_globals is vars(logging):
        if caller.f_code.co_name != "isEnabledFor":  # An adapter's comes between.
            given = caller.f_locals
            shown = given.get("kwargs", {}).get("exc_info")
            if shown or level >= logging.WARNING:
                _judge(logger.name, level, given.get("msg"), given.get("args"), shown)
            return
        caller = caller.f_back


def _stand_ins() -> list[tuple[type, str, Any]]:
    call, is_enabled = logging.Logger.callHandlers, logging.Logger.isEnabledFor
    begin = traceback.TracebackException.__init__

    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        _handle(call, logger, record)

    def is_enabled_for(logger: logging.Logger, level: int) -> bool:
        # Also when it is enabled, since a filter may yet drop the record.
        _judge_call(logger, level, sys._getframe(1))
        return is_enabled(logger, level)

    def begin_traceback(
        self: Any, exc_type: Any, exc_value: Any, exc_traceback: Any, **options: Any
    ) -> None:
        """Every function of `traceback` that prints or formats an exception comes here."""
        if exc_traceback and options.get("_seen") is None and (judge := caught()):
            judge.reported(exc_value, "its traceback was printed")
        begin(self, exc_type, exc_value, exc_traceback, **options)

    return [
        (logging.Logger, "callHandlers", call_handlers),
        (logging.Logger, "isEnabledFor", is_enabled_for),
        (traceback.TracebackException, "__init__", begin_traceback),
    ]


class _Hook:
    """Sits between loggers and their handlers for as long as any thread has a run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs = 0
        self._real: list[tuple[type, str, Any]] = []

    def enter(self) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1:
                for home, name, stand_in in _stand_ins():
                    self._real.append((home, name, getattr(home, name)))
                    setattr(home, name, stand_in)

    def leave(self) -> None:
        with self._lock:
            self._runs -= 1
            while self._real and not self._runs:
                setattr(*self._real.pop())


def _handle(real: Any, logger: logging.Logger, record: logging.LogRecord) -> None:
    world = ambient.current()
    if world is None:
        real(logger, record)
        return
    if record.exc_info:  # A record that was made by hand has not been judged yet.
        _judge(record.name, record.levelno, record.msg, record.args, record.exc_info)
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
    before = _current.caught, _current.outer
    _current.caught, _current.outer = None, sys.exception()
    _hook.enter()
    try:
        yield
    finally:
        _hook.leave()
        _current.caught, _current.outer = before

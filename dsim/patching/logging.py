"""Stamps what simulated code logs with the virtual time and the host, and keeps it for traces.

It also shows the run's `Caught` each exception that is logged or printed, even if nobody sees it.
"""

import logging
import random
import sys
import traceback
from types import FrameType
from typing import TYPE_CHECKING, Any

from dsim.kernel.exceptions import plain_text, summary
from dsim.patching.current import current, suspended
from dsim.patching.patcher import Group, Patch
from dsim_traces.durations import MS
from dsim_traces.records import Note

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
    if engine.log.notes is not None and engine.boot.alive:  # Formatting the text takes time.
        text = plain_text(text_of(record)[:_MAX_NOTE_LENGTH])
        engine.note(Note(text, plain_text(record.levelname), plain_text(str(record.name))))


def _judge(name: str, level: int, message: object, arguments: object, shown: object) -> None:
    if (run := current.run) is None:
        return
    judge, handled = run.caught, sys.exception()
    if isinstance(shown, tuple):
        shown = shown[1] if len(shown) == 3 else None
    elif not isinstance(shown, BaseException):
        shown = handled if shown else None
    parts = (message, *arguments) if isinstance(arguments, tuple) else (message,)
    judge.logged(name, level, parts, shown if isinstance(shown, BaseException) else None)
    if handled is not None:
        judge.logged_while_handling(name, level, parts, handled)
    judge.logged_as_text(name, level, parts)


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


def _is_enabled_for(logger: logging.Logger, level: int) -> Any:
    # Also when it is enabled, since a filter may yet drop the record.
    _judge_call(logger, level, sys._getframe(1))
    return _IS_ENABLED.displaced(logger, level)


def _begin_traceback(
    self: Any, exc_type: Any, exc_value: Any, exc_traceback: Any, **options: Any
) -> None:
    """Every function of `traceback` that prints or formats an exception comes here."""
    if exc_traceback and options.get("_seen") is None and (run := current.run):
        run.caught.reported(exc_value, "its traceback was printed")
    _BEGIN_TRACEBACK.displaced(self, exc_type, exc_value, exc_traceback, **options)


def _call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
    run, real = current.run, _CALL_HANDLERS.displaced
    if run is None:
        real(logger, record)
        return
    if record.exc_info:  # A record that was made by hand has not been judged yet.
        _judge(record.name, record.levelno, record.msg, record.args, record.exc_info)
    # Handlers rotate files by the real clock, and what they draw must move none of the run's draws.
    state, step = random.getstate(), run.sim.engine.log.count
    try:
        with suspended():
            _stamp(record, run.sim)
            real(logger, record)
    finally:
        if run.sim.engine.log.count == step:  # If not, other threads may have drawn meanwhile.
            random.setstate(state)


# Each passes calls on to what it displaced, since tools such as Sentry patch these too.
_CALL_HANDLERS = Patch(logging.Logger, "callHandlers", _call_handlers)
_IS_ENABLED = Patch(logging.Logger, "isEnabledFor", _is_enabled_for)
_BEGIN_TRACEBACK = Patch(traceback.TracebackException, "__init__", _begin_traceback)
LOGGING = Group("logging", lambda: [_CALL_HANDLERS, _IS_ENABLED, _BEGIN_TRACEBACK])

"""Turns an exception in simulated code into a violation that says nothing about this machine."""

import linecache
import re
import traceback
from pathlib import PurePath
from types import FrameType

from dsim.patching.ownership import is_machinery
from dsim_traces.printable import without_colours
from dsim_traces.records import Violation

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_MAX_FRAMES = 30
# Every thread's stack starts in these.
_THREAD_STARTERS = ("threading", "concurrent.futures.thread")


def as_violation(error: BaseException, step: int, time: float) -> Violation:
    """Raises a UsageError instead if the exception shows that dsim was misused."""
    from dsim.kernel.mistakes import refuse_if_mistake

    first = error
    while isinstance(first, BaseExceptionGroup):  # A TaskGroup's says nothing of its own.
        first = first.exceptions[0]
    refuse_if_mistake(first)
    message = summary(first)
    if (cause := first.__cause__) is not None and type(cause) is not type(first):
        message += f" (caused by {summary(cause)})"
    if isinstance(error, BaseExceptionGroup) and len(error.exceptions) > 1:
        message += f" (the first of {len(error.exceptions)} in a group)"
    return Violation(
        property=f"no exception ({type(first).__name__})",
        step=step,
        message=message,
        time=time,
        recorded=True,
        traceback=user_traceback(error),
    )


def summary(error: BaseException) -> str:
    try:
        # In a terminal, pytest colours the values in an assertion's message.
        text = plain_text(without_colours(str(error)))
    except Exception:
        text = ""
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def plain_text(text: str) -> str:
    """With no addresses, and nothing that UTF-8 cannot hold."""
    return ADDRESS.sub("", text).encode(errors="backslashreplace").decode()


def user_traceback(error: BaseException) -> str:
    """The frames of the user's code, innermost last."""
    shown = [
        describe(frame, line)
        for frame, line in frames_of(error)
        if not is_machinery(frame) and frame.f_globals.get("__name__") not in _THREAD_STARTERS
    ]
    return "\n".join(shown[-_MAX_FRAMES:])


def frames_of(error: BaseException) -> list[tuple[FrameType, int]]:
    frames = list(traceback.walk_tb(error.__traceback__))
    # SimPy rebuilds an exception each time that it passes from one process to another.
    while type(cause := error.__cause__) is type(error) and len(frames) < 10 * _MAX_FRAMES:
        assert cause is not None
        error = cause
        frames += traceback.walk_tb(error.__traceback__)
    if isinstance(error, BaseExceptionGroup):
        frames += frames_of(error.exceptions[0])
    return frames


def describe(frame: FrameType, line: int) -> str:
    code = frame.f_code
    # As much of the path as the module's name has, and so nothing of the machine's.
    package = frame.f_globals.get("__package__")
    depth = package.count(".") + 2 if package else 1
    path = "/".join(PurePath(code.co_filename).parts[-depth:])
    source = linecache.getline(code.co_filename, line).strip()
    return f'File "{path}", line {line}, in {code.co_name}' + (f"\n  {source}" if source else "")

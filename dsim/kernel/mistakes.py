"""Recognises misuse of dsim, which no seed is to blame for, and so is not a violation."""

import inspect
import linecache
import re
import sys
from collections.abc import Callable, Coroutine, Generator
from pathlib import PurePath
from traceback import walk_stack
from types import FrameType
from typing import Any

from dsim.kernel.exceptions import describe, frames_of, is_machinery, summary
from dsim_traces.errors import UsageError

FORGOTTEN_WAIT = (
    "host.receive() was called and not waited for. Write `sender, message = yield host.receive()`, "
    "or `await` in an `async def`"
)
PREDICATE, CALLBACK = "a property's predicate", "a timer's callback"
_ROLES = {
    PREDICATE: "Make it a plain function that returns a bool, as with all(...) or any(...)",
    CALLBACK: "Make it a plain function, which may call sim.process(...), or use a task",
}
# Above this, a float is more likely to be the right number of microseconds, such as 0.1 * MS.
FEW_MICROSECONDS = 60

# dsim raises these as TypeError and ValueError, so that code which expects them can catch them.
# A host named None is left out: that is state gone wrong, as when no leader is known yet.
_REFUSALS = re.compile(
    r"a value of type \w+ cannot be recorded|cannot record a value|there is no host '"
    r"|call the function first|an event is a name and fields"
)
_NOT_WAITED_FOR = re.compile(r"(non-iterable |type |^)'?(Receipt|Event|coroutine)\b")


class MistakeError(UsageError):
    """The scenario misuses dsim. The message has the user's line."""


def refuse_if_mistake(error: BaseException) -> None:
    if isinstance(error, UsageError):
        raise error
    frames = frames_of(error)
    if not frames or type(error) not in (TypeError, ValueError, AttributeError):
        return
    text, (frame, line) = summary(error).partition(": ")[2], frames[-1]
    names = {name for each, _ in frames if not is_machinery(each) for name in each.f_code.co_names}
    if "receive" in names and _NOT_WAITED_FOR.search(text) and not _has_own_event(frame):
        text = FORGOTTEN_WAIT
    elif "'await' expression" in text or "can't be awaited" in text:
        if "host.send(" not in linecache.getline(frame.f_code.co_filename, line):
            return
        text = "host.send() returns at once. Call it without `await`"
    elif not (is_machinery(frame) and _REFUSALS.match(text)):
        return
    raise located(text, error) from error


def located(text: str, error: BaseException) -> MistakeError:
    """With the lines of the user's code that `error` passed through."""
    own = [(frame, line) for frame, line in frames_of(error) if _is_users(frame)]
    return MistakeError("\n".join([text, *(describe(*each) for each in own[-5:])]))


def bad_yield(value: object, process: Any) -> MistakeError:
    while hasattr(process.gi_yieldfrom, "gi_frame"):
        process = process.gi_yieldfrom
    frame = process.gi_frame
    if inspect.isgenerator(value):
        advice = "Write `yield from f(...)`, or `yield sim.process(f(...))`"
    elif inspect.isawaitable(value):
        advice = "To await it, make the host's function an `async def`"
    elif isinstance(value, int | float):
        advice = "To let time pass, write `yield sim.timeout(...)`"
    elif callable(value):
        advice = "Call it, as in `yield host.receive()`"
    elif isinstance(value, list | tuple):
        advice = "To wait for several, write `yield sim.all_of(events)`"
    else:
        advice = "Yield only what takes time, such as host.receive(), and not host.send(...)"
    what = "None" if value is None else f"a value of type {type(value).__name__}"
    return MistakeError(
        f"a process yielded {what}, which is not an event. {advice}\n"
        + describe(frame, frame.f_lineno)
    )


def refuse_if_not_run(result: object, function: object, role: str) -> None:
    """For what `function` returned. A generator or a coroutine is true, and has done nothing."""
    if isinstance(result, Generator | Coroutine):
        result.close()
    elif not isinstance(result, map | filter):
        return
    raise MistakeError(
        f"{role} gave a {type(result).__name__}, which nothing runs. {_ROLES[role]}"
        + definition_of(function)
    )


def check_host_function(name: str, function: Callable[..., object]) -> None:
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except ValueError:  # Some built-in callables have no signature.
        pass
    except TypeError as error:
        raise UsageError(
            f"the function of host {name} must take the host and nothing else ({error}). "
            "Write `def server(host):`, and give it more with functools.partial"
        ) from None


def definition_of(function: Any) -> str:
    """A line to add to a message, or nothing."""
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    if code is None:
        return ""
    file = PurePath(code.co_filename).name
    return f'\nFile "{file}", line {code.co_firstlineno}, in {code.co_name}'


def refuse_if_seconds(delay: float) -> None:
    """Only a number that the user wrote down is refused: a computed one can be small by chance."""
    if not 0 < delay <= FEW_MICROSECONDS or round(delay, 4) != delay:
        return
    frame = next((each for each, _ in walk_stack(sys._getframe()) if not is_machinery(each)), None)
    if frame is None or not _is_users(frame):
        return
    code = frame.f_code
    source = linecache.getline(code.co_filename, frame.f_lineno)
    arguments = re.findall(r"[(=,]\s*([\w.]+)\s*[,)]", source)
    if any(_value_of(word, frame) == delay for word in arguments):
        raise UsageError(
            f"a delay of {delay} looks like seconds, and hosts count whole microseconds. "
            f"Write {delay * 1000:g} * dsim.MS"
        )


def _value_of(word: str, frame: FrameType) -> float | None:
    if re.fullmatch(r"\d*\.\d+|\d+\.", word):
        return float(word)
    value = frame.f_globals.get(word) if word.isupper() else None
    return value if type(value) is float else None


def _has_own_event(frame: FrameType) -> bool:
    return not getattr(frame.f_globals.get("Event"), "__module__", "simpy").startswith("simpy")


def _is_users(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return not is_machinery(frame) and not module.startswith(("dsim.", "contextlib"))

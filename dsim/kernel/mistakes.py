"""Recognises misuse of dsim, which no seed is to blame for, and so is not a violation."""

import dis
import inspect
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from functools import partial
from itertools import pairwise
from pathlib import PurePath
from traceback import walk_stack
from types import FrameType
from typing import Any

from simpy import Event

from dsim.kernel.exceptions import describe, frames_of, summary
from dsim.patching.ownership import Owner, is_machinery, owner_of_code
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
_PLAIN = (type(None), int, float, str, list, tuple, dict, set)
_DICT_VALUES: Any = type({}.values())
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
        if "NoneType" not in text or not _awaits_send(frame, line):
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


def refuse_if_always_true(result: Any, predicate: object) -> None:
    """For what a predicate returned, if Python calls it true whatever the condition in it is."""
    if type(result) in (int, float, str):
        return
    refuse_if_not_run(result, predicate, PREDICATE)
    if _is_condition_with_comma(result):
        advice = "Return the condition alone, with no comma or message"
    elif inspect.isroutine(result) or isinstance(result, partial | type):
        advice = "Call it, as in `lambda: is_safe()`"
    elif isinstance(result, Event):
        advice = "Return its `triggered` or `processed`"
    elif isinstance(result, BaseException):
        advice = "Raise it, or return False"
    elif isinstance(result, Iterator | AsyncIterator | Awaitable) or _hides_false(result):
        advice = _ROLES[PREDICATE]
    else:
        return
    raise MistakeError(
        f"{PREDICATE} gave a {type(result).__name__}, which is always true. {advice}"
        + definition_of(predicate)
    )


def _is_condition_with_comma(result: Any) -> bool:
    """Any other tuple is data, such as a reply that the predicate has looked up."""
    if type(result) is not tuple or not result:
        return False
    return any(map(_is_condition, result)) or (isinstance(result[0], _PLAIN) and not result[0])


def _is_condition(value: object) -> bool:
    return type(value).__name__ in ("bool", "bool_")  # NumPy's is named bool too.


def _hides_false(result: Any) -> bool:
    """Whether it is a collection of conditions, of which one is false."""
    items = result.values() if isinstance(result, dict) else result
    if not isinstance(items, list | tuple | set | frozenset | _DICT_VALUES):
        return False
    first = next(iter(items), None)
    if _is_with_message(first):
        return any(_is_with_message(item) and not item[0] for item in items)
    return _is_condition(first) and not all(items)


def _is_with_message(item: Any) -> bool:
    return (
        type(item) is tuple and len(item) == 2 and _is_condition(item[0]) and type(item[1]) is str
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


def warning_if_seconds(delay: float) -> str | None:
    """A small, round float is likely to be seconds. It can be right, so it is not refused."""
    if not 0 < delay <= FEW_MICROSECONDS or round(delay, 4) != delay:
        return None
    frame = next((each for each, _ in walk_stack(sys._getframe()) if not is_machinery(each)), None)
    if frame is None or not _is_users(frame):
        return None
    return (
        f"A delay of {delay} looks like seconds, and hosts count whole microseconds. If so, write "
        f'{delay * 1000:g} * dsim.MS. File "{PurePath(frame.f_code.co_filename).name}", '
        f"line {frame.f_lineno}"
    )


def _awaits_send(frame: FrameType, line: int) -> bool:
    """Whether the line calls `send` on a host, by its type or else by its name."""
    names = {**frame.f_globals, **frame.f_locals}
    return any(
        read.argval == "send"
        and read.positions is not None
        and read.positions.lineno == line
        and isinstance(owner.argval, str)
        and (owner.argval.endswith("host") or type(names.get(owner.argval)).__name__ == "Host")
        for owner, read in pairwise(dis.get_instructions(frame.f_code))
    )


def _has_own_event(frame: FrameType) -> bool:
    return not getattr(frame.f_globals.get("Event"), "__module__", "simpy").startswith("simpy")


def _is_users(frame: FrameType) -> bool:
    """A scenario may be installed, so a library's line is worth showing too."""
    return owner_of_code(frame.f_code, frame.f_globals) in (Owner.USER, Owner.LIBRARY)

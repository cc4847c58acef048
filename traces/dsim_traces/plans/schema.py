"""What the members of a stored fault may hold. docs/trace-format.md specifies it."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import Literal, NamedTuple

from dsim_traces.errors import InputError
from dsim_traces.steps import Json

# The largest integer that every reader of JSON keeps exact. In microseconds it is 285 years.
MAX_INTEGER = 2**53
MAX_DRIFT = 1000
MAX_VALUE_NESTING = 64

SELECTORS = ("@leader", "@follower", "@trigger", "@rest", "@all")
PROFILES = ("lan", "wan", "global")
SIGNALS = (
    *("SIGTERM", "SIGINT", "SIGKILL", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM"),
    *("SIGABRT", "SIGCHLD", "SIGWINCH"),
)

# What a member is to code that edits faults of any kind. More of a "strength" is worse, and faults
# that differ in a "mode" cannot be compared.
Role = Literal["time", "hosts", "groups", "strength", "mode"]


class Member(NamedTuple):
    is_valid: Callable[[Json], bool]
    wanted: str
    roles: tuple[Role, ...] = ()


class Located(dict[str, Json]):
    """A fault that knows where it was written, for errors that show only when the run starts."""

    def __init__(self, fault: Mapping[str, Json], file: str, line: int | None) -> None:
        super().__init__(fault)
        self._file = file
        self._line = line

    @property
    def place(self) -> str:
        return self._file if self._line is None else f"{self._file}, line {self._line}"

    def error(self, cause: str) -> InputError:
        return InputError(self._file, self._line, cause)


def shown(value: object) -> str:
    """Short enough for a message."""
    return reprlib.repr(value)


def advice(word: object, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(word[:100].lower(), names, 1, 0.7) if isinstance(word, str) else []
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}"


def _is_text(value: Json) -> bool:
    # A lone surrogate cannot be written to a trace.
    return type(value) is str and value.encode(errors="replace").decode() == value


def _is_hosts(value: Json) -> bool:
    return type(value) is list and all(map(_is_text, value))


def _is_json(value: Json, room: int = MAX_VALUE_NESTING) -> bool:
    if type(value) is dict:
        return all(map(_is_text, value)) and _is_json(list(value.values()), room)
    if type(value) is list:
        return room > 0 and all(_is_json(item, room - 1) for item in value)
    if type(value) is int:
        return abs(value) <= MAX_INTEGER
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) is bool or _is_text(value)


TIME = Member(
    lambda value: type(value) is int and 0 <= value <= MAX_INTEGER,
    "whole microseconds, from 0 to 2**53",
    ("time",),
)
SLOWNESS = TIME._replace(roles=("time", "strength"))
SHARE = Member(lambda value: type(value) in (int, float) and 0 <= value <= 1, "a share from 0 to 1")
RATE = SHARE._replace(roles=("strength",))
NAME = Member(_is_text, "a name")
SWITCH = Member(lambda value: type(value) is bool, "true or false", ("mode",))
WIDENING = SWITCH._replace(roles=("strength",))
HOSTS = Member(_is_hosts, "a list of hosts' names", ("hosts",))
GROUPS = Member(
    lambda value: type(value) is list and len(value) > 0 and all(map(_is_hosts, value)),
    "a list of lists of hosts' names",
    ("groups",),
)
DISK = Member(
    lambda value: value in ("lose", "keep", "tear", "scatter"),
    '"lose", "keep", "tear" or "scatter"',
    ("mode",),
)
SIGNAL = Member(lambda value: value in SIGNALS, f"one of {', '.join(SIGNALS)}", ("mode",))
OFFSET = Member(
    lambda value: type(value) is int and abs(value) <= MAX_INTEGER,
    "whole microseconds, within 2**53 of 0",
    ("time", "strength"),
)
DRIFT = Member(
    lambda value: type(value) in (int, float) and -1 < value < MAX_DRIFT,
    f"above -1 (a stopped clock) and below {MAX_DRIFT}",
    ("strength",),
)
VALUE = Member(
    _is_json,
    f"JSON up to {MAX_VALUE_NESTING} deep, with finite numbers and integers within 2**53",
)

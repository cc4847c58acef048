"""What a stored fault may hold. docs/trace-format.md specifies it."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches

from dsim_traces.errors import InputError, UsageError
from dsim_traces.steps import Json

# The largest integer that every reader of JSON keeps exact. In microseconds it is 285 years.
MAX_INTEGER = 2**53
MAX_DRIFT = 1000
MAX_VALUE_NESTING = 64

SELECTORS = ("@leader", "@follower", "@trigger", "@rest", "@all")
PROFILES = ("lan", "wan", "global")

_ON_LINKS = ("for", "from", "to", "both_ways")
# The members that each kind needs, and those that it may have beside `kind`, `at` and a trigger.
KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "crash": (("hosts",), ("for", "disk")),
    "pause": (("hosts",), ("for",)),
    "clock": (("hosts",), ("for", "offset", "drift")),
    "slow-disk": (("hosts", "by"), ("for",)),
    "partition": (("groups",), ("for", "one_way")),
    "loss": (("rate",), _ON_LINKS),
    "duplicate": (("rate",), _ON_LINKS),
    "reorder": (("rate", "by"), _ON_LINKS),
    "delay": (("by",), _ON_LINKS),
    "clog": ((), _ON_LINKS),
    "heal": ((), ()),
    "restart": (("hosts",), ()),
    "resume": (("hosts",), ()),
    "recover": ((), ()),
    "profile": (("name",), ("loss",)),
    "action": (("name",), ("value",)),
}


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


def check_fault(fault: Json) -> None:
    """Raises UsageError unless `fault` can stand in a plan."""
    _check_members(fault, ("at",), ("when", "after", "on"))
    lists = [fault[member] for member in ("hosts", "from", "to", "on") if member in fault]
    lists += fault.get("groups", ())
    if not all(lists):
        raise UsageError("a list of hosts is empty")
    names = [name for hosts in lists for name in hosts]
    for name in names:
        if name.startswith("@") and name not in SELECTORS:
            raise UsageError(f"there is no selector {shown(name)}. {advice(name, SELECTORS)}")
    if "when" not in fault:
        if "after" in fault or "on" in fault:
            raise UsageError('"after" and "on" belong to a trigger, and there is no "when"')
        if "@trigger" in names:
            raise UsageError('"it" (@trigger) is the host that set off "when", and there is none')
    elif fault["when"].startswith("@") and fault["when"] not in ("@event", "@write"):
        raise UsageError(f'"when" is an event, "@event" or "@write", not {shown(fault["when"])}')
    group_of: dict[str, int] = {}
    for number, group in enumerate(fault.get("groups", ())):
        for name in group:
            if group_of.setdefault(name, number) != number:
                raise UsageError(
                    f"{shown(name)} is in two groups. For a bridge, leave it out of every group"
                )


def check_struck(fault: Json) -> None:
    """The same for a fault in a step, which has no time and may have found no host to strike."""
    _check_members(fault, (), ())


def shown(value: object) -> str:
    """Short enough for a message."""
    return reprlib.repr(value)


def advice(word: object, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(word[:100].lower(), names, 1, 0.7) if isinstance(word, str) else []
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}"


def _check_members(fault: Json, timing: tuple[str, ...], trigger: tuple[str, ...]) -> None:
    if not isinstance(fault, Mapping) or "kind" not in fault:
        raise UsageError(f'a fault is an object with "kind" and "at", not {shown(fault)}')
    kind = fault["kind"]
    if type(kind) is not str or kind not in KINDS:
        raise UsageError(f"there is no kind of fault {shown(kind)}. {advice(kind, KINDS)}")
    needed, optional = KINDS[kind]
    allowed = (*timing, *needed, *optional, *trigger)
    for member, value in fault.items():
        if member in allowed:
            is_valid, wanted = _MEMBERS[member]
            if not is_valid(value):
                raise UsageError(f'"{member}" must be {wanted}, not {shown(value)}')
        elif member == "for":
            raise UsageError(f'{kind} is over at once, so it takes no "for"')
        elif member != "kind":
            raise UsageError(f"{kind} has no member {shown(member)}. {advice(member, allowed)}")
    for member in *timing, *needed:
        if member not in fault:
            raise UsageError(f'{kind} needs "{member}": {_MEMBERS[member][1]}')
    if kind == "profile" and (name := fault["name"]) not in PROFILES:
        raise UsageError(f"there is no profile {shown(name)}. {advice(name, PROFILES)}")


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


_Rule = tuple[Callable[[Json], bool], str]
_TIME: _Rule = (
    lambda value: type(value) is int and 0 <= value <= MAX_INTEGER,
    "whole microseconds, from 0 to 2**53",
)
_SHARE: _Rule = (
    lambda value: type(value) in (int, float) and 0 <= value <= 1,
    "a share from 0 to 1",
)
_MEMBERS: dict[str, _Rule] = {
    **dict.fromkeys(("at", "for", "after", "by"), _TIME),
    **dict.fromkeys(("rate", "loss"), _SHARE),
    **dict.fromkeys(("hosts", "from", "to", "on"), (_is_hosts, "a list of hosts' names")),
    **dict.fromkeys(("when", "name"), (_is_text, "a name")),
    **dict.fromkeys(("one_way", "both_ways"), (lambda value: type(value) is bool, "true or false")),
    "groups": (
        lambda value: type(value) is list and len(value) > 0 and all(map(_is_hosts, value)),
        "a list of lists of hosts' names",
    ),
    "disk": (lambda value: value in ("lose", "keep", "tear"), '"lose", "keep" or "tear"'),
    "offset": (
        lambda value: type(value) is int and abs(value) <= MAX_INTEGER,
        "whole microseconds, within 2**53 of 0",
    ),
    "drift": (
        lambda value: type(value) in (int, float) and -1 < value < MAX_DRIFT,
        f"above -1 (a stopped clock) and below {MAX_DRIFT}",
    ),
    "value": (
        _is_json,
        f"JSON up to {MAX_VALUE_NESTING} deep, with finite numbers and integers within 2**53",
    ),
}

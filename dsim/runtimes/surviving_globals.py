"""Warns of a global that outlives a host's crash, where a real process would have lost it."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from dsim.kernel.boots import Boot
from dsim.patching.ownership import Owner, is_users, owner_of_module
from dsim.world.host import Host

_DEPTH = 3
_ITEMS = 50
_PLAIN = (int, float, bool, str, bytes, type(None))
# A module's globals, and a name in them.
_Global = tuple[dict[str, Any], str]


def watch_globals(host: Host, boot: Boot, function: object) -> None:
    """Only those that the function's code names count. Others may be the scenario's own notes."""
    reach = _Reach()
    reach.follow(function)
    watched = [(names, name, _outline(names[name], reach.files)) for names, name in reach.found()]

    def compare() -> None:
        for names, name, before in watched:
            if _outline(names.get(name), reach.files) != before:
                file = PurePath(str(names.get("__file__", "the scenario"))).name
                host.sim.warn(
                    f"The global `{name}` in {file} changed while {host.name} ran, and outlived "
                    "its crash. A real process would have lost it. Create that state inside the "
                    "host's function, or run the code with dsim.program()."
                )

    if watched:
        boot.on_end.append(compare)


class _Reach:
    """The user's functions that one can call, as far as their text shows."""

    def __init__(self) -> None:
        # The names of the modules that they are in.
        self.files: set[str] = set()
        self._globals: dict[tuple[int, str], _Global] = {}
        self._seen: set[int] = set()

    def found(self) -> list[_Global]:
        return list(self._globals.values())

    def follow(self, start: object) -> None:
        coming = [start]
        while coming:
            value: Any = coming.pop()
            if id(value) in self._seen:
                continue
            self._seen.add(id(value))
            kind = type(value)
            if kind is partial:
                coming += [value.func, *value.args, *value.keywords.values()]
            elif kind in (MethodType, staticmethod, classmethod):
                coming.append(value.__func__)
            elif kind is FunctionType:
                coming += self._named_by(value)
            elif issubclass(kind, type):
                coming += vars(value).values() if value.__module__ in self.files else ()
            elif kind.__module__ in self.files:
                coming.append(kind)

    def _named_by(self, function: FunctionType) -> Iterator[object]:
        names = function.__globals__
        yield vars(function).get("__wrapped__")
        if not is_users(function.__code__, names):
            return
        for cell in function.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:
                continue
        used = list(_names_in(function.__code__))
        modules = [vars(names[name]) for name in used if type(names.get(name)) is ModuleType]
        for home in names, *(each for each in modules if owner_of_module(each) is Owner.USER):
            self.files.add(str(home.get("__name__")))
            for name in used:
                if name in home and not name.startswith("__"):
                    self._globals[id(home), name] = home, name
                    yield home[name]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _outline(value: Any, modules: set[str], depth: int = 0) -> object:
    """It leaves a library's objects closed, since their caches change without harm."""
    kind = type(value)
    if kind in _PLAIN:
        return value if value == value else "nan"
    if kind in (bytearray, count):
        return repr(value)
    members: Any
    if depth == _DEPTH:
        return None
    if issubclass(kind, dict):
        members = dict.values(value)
    elif issubclass(kind, list | tuple | set | frozenset | deque):
        members = value
    elif (value if issubclass(kind, type) else kind).__module__ in modules:
        held = getattr(value, "__dict__", {})
        members = [each for name, each in held.items() if not name.startswith("__")]
    else:
        return kind
    return len(members), [_outline(each, modules, depth + 1) for each in islice(members, _ITEMS)]

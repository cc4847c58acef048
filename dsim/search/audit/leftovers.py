"""Finds the globals, class attributes and default arguments that a run has changed."""

import collections
import inspect
import itertools
import linecache
import random
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dsim.patching.ownership import is_under_test
from dsim.search.audit.trials import Sighting

_DEPTH = 4
_ITEMS = 200
_PLAIN = (int, float, str, bytes, bytearray, type(None), itertools.count)


@dataclass(frozen=True)
class Place:
    what: str
    name: str
    file: str
    # The class whose body defines it, or the first line of the function that holds it.
    within: str | int | None = None


def snapshot(package: str) -> dict[Place, object]:
    modules = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
    own = [each for each in modules if is_under_test(vars(each), package)]
    return {place: _fingerprint(value) for each in own for place, value in _places(each)}


def changes(
    before: Mapping[Place, object], after: Mapping[Place, object], called: Mapping[CodeType, int]
) -> list[Sighting]:
    """Those that the latest code names come first. `called` has each function's last step."""
    files = {place.file for place in before}
    found = []
    for place, value in after.items():
        if place.file in files and before.get(place, ()) != value:
            users = (
                step
                for code, step in called.items()
                if place.name in (*code.co_names, *code.co_varnames, *code.co_freevars)
            )
            line = _line_of(place)
            source = linecache.getline(place.file, line).strip() if line else None
            what = f"{place.what} keeps what an earlier run left in it"
            step = max(users, default=0)
            found.append(Sighting("leftover state", what, step, place.file, line, source))
    return sorted(found, key=lambda sighting: -sighting.step)


def _places(module: ModuleType) -> Iterator[tuple[Place, object]]:
    file = str(module.__file__)
    for name, value in list(vars(module).items()):
        if name.startswith("__") or isinstance(value, ModuleType):
            continue
        if not isinstance(value, type):
            yield Place(f"the global `{name}`", name, file), value
            yield from _held_by(value, file)
        elif value.__module__ == module.__name__:
            for attribute, member in list(vars(value).items()):
                if not attribute.startswith(("__", "_abc_")):
                    what = f"the class attribute `{name}.{attribute}`"
                    yield Place(what, attribute, file, name), member
                is_bound = isinstance(member, classmethod | staticmethod)
                yield from _held_by(member.__func__ if is_bound else member, file)


def _held_by(function: object, file: str) -> Iterator[tuple[Place, object]]:
    if not isinstance(function, FunctionType) or function.__code__.co_filename != file:
        return
    title, code = function.__qualname__, function.__code__
    for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items():
        what = f"the default argument `{name}` of `{title}`"
        yield Place(what, name, file, code.co_firstlineno), parameter.default
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        try:
            value = cell.cell_contents
        except ValueError:
            continue
        what = f"the variable `{name}` that `{title}` closes over"
        yield Place(what, name, file, code.co_firstlineno), value


def _fingerprint(value: Any, depth: int = 0) -> object:
    kind = type(value)
    if kind in _PLAIN or kind is bool:
        return hex(value) if kind is int else repr(value)
    if kind is random.Random:
        return value.getstate()
    if kind.__module__.startswith("numpy."):
        if hasattr(value, "bit_generator"):
            return repr(value.bit_generator.state)
        return repr(value.get_state() if hasattr(value, "get_state") else value)
    if kind.__name__ == "_lru_cache_wrapper":
        return value.cache_info().currsize
    if kind.__name__.endswith("iterator") and hasattr(kind, "__length_hint__"):
        return value.__length_hint__()
    if depth == _DEPTH or kind.__module__ == "logging" or issubclass(kind, type | ModuleType):
        return id(value)
    if inspect.isgenerator(value):
        members: Any = inspect.getgeneratorlocals(value).items()
    elif issubclass(kind, dict):
        members = dict.items(value)
    elif issubclass(kind, list | tuple | set | frozenset | collections.deque):
        members = value
    else:
        members = getattr(value, "__dict__", {}).items()
    return len(members), [_member(each, depth) for each in itertools.islice(members, _ITEMS)]


def _member(member: Any, depth: int) -> object:
    is_pair = type(member) is tuple and len(member) == 2
    return [_fingerprint(part, depth + 1) for part in (member if is_pair else (member,))]


def _line_of(place: Place) -> int | None:
    if isinstance(place.within, int):
        return place.within
    is_inside = place.within is None
    indent = r"\s+" if place.within else ""
    for number, line in enumerate(linecache.getlines(place.file), 1):
        is_inside = is_inside or bool(re.match(rf"class {place.within}\b", line))
        if is_inside and re.match(rf"{indent}(def )?{re.escape(place.name)}\s*[:=(]", line):
            return number
    return None

"""Shows the values that a failed predicate looked at, without running any of the user's code.

The names come from the predicate's code, and from that of the user's functions that it names. The
values are read from closures, globals and instances as they are stored, so no `__repr__`, property
or `__getattr__` is called. A string is shown whole or not at all: a report redacts private text by
matching it, and half of a secret would not match.
"""

import dis
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import partial
from inspect import getattr_static
from itertools import islice
from sys import modules
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from dsim.kernel.exceptions import ADDRESS
from dsim.patching.ownership import Owner, is_users, owner_of_module

_MAX_LINES = 16
_MAX_FUNCTIONS = 12
_MAX_DEPTH = 5
_MAX_ITEMS = 12
_MAX_SORTED = 1_000
_MAX_STRING = 120
# How many values a line may hold, and about how long it may be.
_ROOM = 60
_WIDTH = 200
_ONE_LINE = 80
_SECRET = re.compile("passw|secret|token|credential|(api|access|private)_?key", re.IGNORECASE)
_SEQUENCES: tuple[Any, ...] = (list, tuple, deque)
_SETS: tuple[Any, ...] = (set, frozenset)
# What stands for the state of the objects of SimPy and asyncio.
_STATE = ("_level", "items", "_queue", "_value", "_locked")


def inspected_values(predicate: object) -> list[str]:
    """Lines such as `replicas['n1'] is Replica(log=[1, 2])`."""
    scope = _Scope()
    scope.add_callable(predicate)
    scope.follow_methods()
    lines = [line for name, value in scope.values.items() for line in scope.lines(name, value)]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1:,} more values"]
    return lines


class _Scope:
    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        self._attributes: dict[str, None] = {}
        self._functions: list[FunctionType] = []
        self._room = 0

    def add_callable(self, function: Any, given: tuple[object, ...] = ()) -> None:
        kind = type(function)
        if kind is partial:
            self.add_callable(function.func, (*function.args, *given))
            for name, value in function.keywords.items():
                self._add(name, value)
        elif kind is MethodType:
            self.add_callable(function.__func__, (function.__self__, *given))
        elif kind is FunctionType:
            self._add_function(function, given)
        elif type(call := getattr_static(kind, "__call__", None)) is FunctionType:
            self._add_function(call, (function, *given))

    def follow_methods(self) -> None:
        """A predicate such as `lambda: bank.is_whole()` looks at what the method does."""
        for _ in range(3):
            kinds = {
                id(type(it)): type(it) for each in [*self.values.values()] for it in _near(each, 2)
            }
            for kind in kinds.values():
                for name in [*self._attributes]:
                    member = getattr_static(kind, name, None)
                    member = member.fget if type(member) is property else member
                    if type(member) is FunctionType:
                        self._add_function(member, ())

    def lines(self, name: str, value: Any) -> list[str]:
        """A collection that is too long for a line gets one for each item, as replicas should."""
        whole = self._line(name, value)
        parts = self._parts(value)
        if len(whole) <= _ONE_LINE or not parts or all(_is_plain(it) for _, it in parts):
            return [whole]
        if _is_record(value):
            return [line for key, it in parts for line in self._by_item(f"{name}{key}", it)]
        return self._by_item(name, value)

    def _by_item(self, name: str, value: Any) -> list[str]:
        whole, parts = self._line(name, value), self._parts(value)
        if len(whole) <= _ONE_LINE or _is_record(value) or all(_is_plain(it) for _, it in parts):
            return [whole]
        more = [f"{name} has more items"] * (len(parts) > _MAX_ITEMS)
        return [self._line(f"{name}{key}", item) for key, item in parts[:_MAX_ITEMS]] + more

    def _add_function(self, function: FunctionType, given: tuple[object, ...]) -> None:
        code, known = function.__code__, self._functions
        if function in known or len(known) >= _MAX_FUNCTIONS:
            return
        if not is_users(code, function.__globals__):
            return
        known.append(function)
        names = code.co_varnames[: code.co_argcount]
        found = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
        found |= dict(zip(names, given, strict=False)) | (function.__kwdefaults__ or {})
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has not been assigned yet.
                found[name] = cell.cell_contents
        for operation, name in _names_in(code):
            if operation != "LOAD_GLOBAL":
                self._attributes[name] = None
            elif name in function.__globals__:
                found[name] = function.__globals__[name]
        for name, value in found.items():
            self._add(name, value)

    def _add(self, name: str, value: object) -> None:
        kind = type(value)
        if kind is FunctionType or kind is MethodType or kind is partial:
            self.add_callable(value)
        elif issubclass(kind, ModuleType):
            if owner_of_module(members := _stored(value)) is Owner.USER:
                for attribute in [each for each in self._attributes if each in members]:
                    if not issubclass(type(members[attribute]), ModuleType):
                        self._add(f"{name}.{attribute}", members[attribute])
        elif _is_plain(value) or _is_record(value) or _items(value) is not None:
            self.values.setdefault(name, value)

    def _parts(self, value: Any) -> list[tuple[str, object]]:
        if issubclass(type(value), dict):
            pairs = islice(dict.items(value), _MAX_ITEMS + 1)
            return [(f"[{self._fresh_text(key)}]", item) for key, item in pairs]
        if issubclass(type(value), _SEQUENCES):
            items = islice(_items(value) or (), _MAX_ITEMS + 1)
            return [(f"[{number}]", item) for number, item in enumerate(items)]
        return [(f".{name}", item) for name, item in self._fields(value)]

    def _fields(self, value: object) -> list[tuple[str, object]]:
        """Those that the code names, or else all."""
        fields = _fields_of(value)
        named = [(name, item) for name, item in fields.items() if name in self._attributes]
        return named or list(fields.items())

    def _line(self, name: str, value: object) -> str:
        return f"{name} is {self._fresh_text(value, name)}"

    def _fresh_text(self, value: object, name: str = "") -> str:
        text = ""
        for room in _ROOM, _ROOM // 2, _ROOM // 5, 1:
            self._room = room
            if len(text := self._text(value, 0, name)) <= _WIDTH:
                break
        return text

    def _text(self, value: Any, depth: int, name: str = "") -> str:
        self._room -= 1
        kind = type(value)
        if _is_plain(value):
            return _plain_text(value, name)
        title = _name_of(kind)
        if issubclass(kind, dict):
            pairs = (
                f"{(key_text := self._text(key, depth + 1))}: {self._text(it, depth + 1, key_text)}"
                for key, it in dict.items(value)
            )
            return f"{{{self._joined(pairs, dict.__len__(value), depth)}}}"
        if (items := _items(value)) is not None:
            base: Any = next(each for each in (*_SEQUENCES, *_SETS) if issubclass(kind, each))
            count = base.__len__(value)
            if base in _SETS:
                if not 0 < count <= _MAX_SORTED or depth >= _MAX_DEPTH:
                    return f"<set of {count:,}>" if count else "set()"
                return f"{{{self._joined(self._sorted(items, depth, name), count, depth)}}}"
            texts = (self._text(it, depth + 1, name) for it in items)
            if count > _MAX_ITEMS and depth < _MAX_DEPTH and self._room > 0:
                # The newest item of a log is the likeliest culprit.
                last = self._text(base.__getitem__(value, -1), depth + 1, name)
                text = f"{self._joined(texts, count - 1, depth)}, {last}"
            else:
                text = self._joined(texts, count, depth)
            return f"({text})" if base is tuple else f"[{text}]"
        if fields := self._fields(value):
            texts = (f"{key}={self._text(item, depth + 1, key)}" for key, item in fields)
            return f"{title}({self._joined(texts, len(fields), depth)})"
        return f"<{title}>"

    def _sorted(self, items: Iterator[object], depth: int, name: str) -> Iterator[str]:
        """Each gets the same room, so that the order of the set makes no difference."""
        room, texts = self._room, []
        for item in items:
            self._room = _MAX_ITEMS // 2
            texts.append(self._text(item, max(depth + 1, _MAX_DEPTH - 2), name))
        self._room = room
        for text in sorted(texts, key=lambda text: (len(text), text)):
            self._room -= 1
            yield text

    def _joined(self, texts: Iterator[str], count: int, depth: int) -> str:
        shown: list[str] = []
        while len(shown) < min(count, _MAX_ITEMS) and self._room > 0 and depth < _MAX_DEPTH:
            shown.append(next(texts))
        if left := count - len(shown):
            shown.append(f"... {left:,} more")
        return ", ".join(shown)


def _names_in(code: Any) -> Iterator[tuple[str, str]]:
    for each in dis.get_instructions(code):
        if each.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD"):
            yield each.opname, each.argval
    for constant in code.co_consts:
        if type(constant) is type(code):
            yield from _names_in(constant)


def _near(value: object, depth: int) -> Iterator[object]:
    """The records in a value, and in the first few of its parts."""
    parts = _items(value)
    if parts is None and _is_record(value):
        yield value
        parts = iter(_fields_of(value).values())
    if depth and parts and not issubclass(type(value), _SETS):
        for part in islice(parts, _MAX_ITEMS):
            yield from _near(part, depth - 1)


def _items(value: Any) -> Iterator[object] | None:
    """By the base class's methods, since a subclass's are the user's code."""
    if issubclass(type(value), dict):
        return iter(dict.values(value))
    bases = [base for base in (*_SEQUENCES, *_SETS) if issubclass(type(value), base)]
    return bases[0].__iter__(value) if bases else None


def _is_plain(value: object) -> bool:
    return value is None or issubclass(type(value), (int, float, str, bytes, Decimal, Enum))


def _plain_text(value: Any, name: str) -> str:
    kind = type(value)
    if issubclass(kind, Enum):
        return f"{_name_of(kind)}.{_stored(value).get('_name_')}"
    if value is None or kind is bool:
        return repr(value)
    base: Any = next(each for each in (int, float, str, bytes, Decimal) if issubclass(kind, each))
    if base is int and int.bit_length(value) > 256:
        return f"<int of {int.bit_length(value):,} bits>"
    if base in (str, bytes):
        if _SECRET.search(name) and base.__len__(value):
            return "<hidden>"
        if base.__len__(value) > _MAX_STRING:
            return f"<{base.__name__} of length {base.__len__(value):,}>"
    return ADDRESS.sub("", base.__repr__(value))


def _is_record(value: object) -> bool:
    return _items(value) is None and bool(_fields_of(value))


def _fields_of(value: object) -> dict[str, object]:
    kind = type(value)
    if _is_plain(value) or issubclass(kind, type | ModuleType | FunctionType):
        return {}
    home = str(getattr_static(kind, "__module__", ""))
    owner = owner_of_module(_stored(modules[home])) if home in modules else Owner.USER
    if home.startswith(("simpy.resources.", "asyncio.queues", "asyncio.locks")):
        stored = _stored(value)
        return {name.lstrip("_"): stored[name] for name in _STATE if name in stored}
    if owner in (Owner.DSIM, Owner.STANDARD, Owner.TESTING) and _name_of(kind) != "SimpleNamespace":
        return {}
    fields = {name: it for name, it in _stored(value).items() if type(name) is str}
    for base in reversed(type.__dict__["__mro__"].__get__(kind)):
        for name, slot in type.__dict__["__dict__"].__get__(base).items():
            if type(slot) is MemberDescriptorType and not name.startswith("__"):
                with suppress(AttributeError):
                    fields[name] = slot.__get__(value)
    return fields


def _stored(value: object) -> dict[str, Any]:
    for base in type.__dict__["__mro__"].__get__(type(value)):
        slot = type.__dict__["__dict__"].__get__(base).get("__dict__")
        if type(slot) is GetSetDescriptorType or type(slot) is MemberDescriptorType:
            return dict(slot.__get__(value))
    return {}


def _name_of(kind: type) -> str:
    return str(type.__dict__["__name__"].__get__(kind))

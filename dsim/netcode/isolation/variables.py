"""A peer's own copy of the variables that live outside its game object.

They are copied from the modules as those are when the run starts. To import the modules again
would repeat whatever they do on import, and lose what a test has set in them.
"""

import ast
import copy
import itertools
import random  # noqa: TID251  It looks after the game's generators, and draws for no step.
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from io import IOBase
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from dsim.netcode.isolation.reach import ATOMS, CACHED_FUNCTION, COMPILED_METHODS, Reach
from dsim.patching.random_state import GLOBAL_GENERATOR

_CHANGEABLE = (list, dict, set, deque, bytearray, random.Random, Iterator)
_CHANGEABLE_PACKAGES = ("numpy", "array", "types", "collections")
_ABSENT: Any = object()


class _Copier:
    """Values that share an object still do in the copy."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._memo: dict[int, Any] = {id(GLOBAL_GENERATOR): GLOBAL_GENERATOR}
        for value in reach.opaque:
            if type(value) is itertools.count:
                with suppress(ValueError, SyntaxError):
                    self._memo[id(value)] = _copy_of_count(value)
            elif _is_handle(value):  # It stays shared, and the object that holds it is copied.
                self._memo[id(value)] = value
        # The ids of values that could not be copied.
        self.failed: set[int] = set()

    def is_changeable(self, value: Any) -> bool:
        kind = type(value)
        if kind in ATOMS or issubclass(kind, type | ModuleType | FunctionType | Enum):
            return False
        if kind is MethodType or kind in COMPILED_METHODS:
            return value.__self__ is not GLOBAL_GENERATOR and self.is_changeable(value.__self__)
        if issubclass(kind, tuple):
            return any(map(self.is_changeable, value))
        return (
            kind in (CACHED_FUNCTION, partial)
            or issubclass(kind, _CHANGEABLE)
            or kind.__module__.partition(".")[0] in _CHANGEABLE_PACKAGES
            or self._reach.owns_class(kind)
        )

    def copy(self, value: Any) -> Any:
        kind, memo = type(value), self._memo
        if id(value) in memo or not self.is_changeable(value):
            return memo.get(id(value), value)
        if kind in COMPILED_METHODS:
            owner = self.copy(value.__self__)
            if id(value.__self__) in self.failed:
                self.failed.add(id(value))
            return getattr(owner, value.__name__)
        if kind is CACHED_FUNCTION:
            fresh = lru_cache(**value.cache_parameters())(value.__wrapped__)
            return memo.setdefault(id(value), fresh)
        if kind in (list, dict) and ATOMS.issuperset(
            map(type, value if kind is list else (*value, *value.values()))
        ):
            return memo.setdefault(id(value), value.copy())  # A large table is copied quickly.
        known = len(memo)
        try:
            return copy.deepcopy(value, memo)
        except Exception:  # It is or holds something like a generator, and stays shared.
            self.failed.add(id(value))
            while len(memo) > known:
                memo.popitem()
            return value


def _copy_of_count(count: Iterator[Any]) -> Iterator[Any]:
    """From Python 3.14 on, only its text tells where it stands."""
    return itertools.count(*ast.literal_eval(f"[{repr(count).removeprefix('count')[1:-1]}]"))


def _is_handle(value: object) -> bool:
    """A file or a lock, which holds nothing of the game."""
    return isinstance(value, IOBase) or (
        hasattr(type(value), "acquire") and hasattr(type(value), "release")
    )


class _Namespace:
    """A module's globals or a class's attributes. Names that are added later are a peer's too."""

    def __init__(self, owner: Any, own: dict[str, Any]) -> None:
        self._owner = owner
        self._names: Mapping[str, Any] = owner if type(owner) is dict else vars(owner)
        self._shared = self._names.keys() - own.keys()
        self._away = own

    def exchange(self) -> None:
        owner, names, coming = self._owner, self._names, self._away
        if not coming and len(names) == len(self._shared):
            return
        self._away = {name: names[name] for name in names.keys() - self._shared}
        is_module = type(owner) is dict
        for name in self._away.keys() - coming.keys():
            (dict.__delitem__ if is_module else type.__delattr__)(owner, name)
        for name, value in coming.items():
            if names.get(name, _ABSENT) is not value:
                (dict.__setitem__ if is_module else type.__setattr__)(owner, name, value)


class _Attribute:
    """A function's default arguments, or a variable that it closes over."""

    def __init__(self, owner: object, name: str, own: object) -> None:
        self._owner, self._name, self._away = owner, name, own

    def exchange(self) -> None:
        coming, self._away = self._away, getattr(self._owner, self._name)
        setattr(self._owner, self._name, coming)


class Variables:
    """`exchange` puts a peer's values in force, and a second call takes them back."""

    def __init__(self, reach: Reach, game: object) -> None:
        copier = _Copier(reach)
        self._places: list[_Namespace | _Attribute] = []
        self._labelled: list[tuple[str, Mapping[str, Any], set[str]]] = []
        # The names of those that could not be copied.
        self.shared: list[str] = []
        kinds = [kind for kind in reach.classes if not issubclass(kind, Enum)]
        owners: list[Any] = [*reach.modules.values(), *kinds]
        owners += [vars(each) for each in reach.functions if vars(each)]
        for owner in owners:
            is_class = isinstance(owner, type)
            names = vars(owner) if is_class else owner
            own = {
                name: copier.copy(value)
                for name, value in names.items()
                if name in reach.names
                and not name.startswith("__")
                and (name in reach.assigned or copier.is_changeable(value))
            }
            self._places.append(_Namespace(owner, own))
            label = f"{owner.__name__}." if is_class else "the global "
            self._labelled.append((label, names, names.keys() - own.keys()))
            self.shared += [label + name for name in own if id(names[name]) in copier.failed]
        # What a game that was defined in a function closes over is that function's, as a test's.
        caller = getattr(game, "__qualname__", "").rpartition("<locals>")[0]
        cells: dict[int, CellType] = {}
        for function in reach.functions:
            for name in ("__defaults__", "__kwdefaults__"):
                if copier.is_changeable(value := getattr(function, name)):
                    each = tuple(map(copier.copy, value)) if type(value) is tuple else None
                    self._places.append(_Attribute(function, name, each or copier.copy(value)))
            if not (caller and function.__qualname__.startswith(caller)):
                cells |= {id(cell): cell for cell in function.__closure__ or ()}
        for cell in cells.values():
            with suppress(ValueError):  # The variable has no value yet.
                own_value = copier.copy(cell.cell_contents)
                self._places.append(_Attribute(cell, "cell_contents", own_value))

    def exchange(self) -> None:
        for place in self._places:
            place.exchange()

    def in_force(self) -> Iterator[tuple[str, object]]:
        """The globals and class attributes that can change, each with a name for people."""
        for label, names, shared in self._labelled:
            for name in sorted(names.keys() - shared):
                yield label + name, names[name]

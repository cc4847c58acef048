"""The order in which one peer goes through a set whose order differs between real processes.

That is a set with a member that is hashed by its text or its address. A set of numbers has one
order everywhere, and keeps it. The order comes from the seed and the members' contents alone, so
it is the same in a replay.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial
from hashlib import blake2b
from itertools import chain
from typing import Any
from weakref import ref

from dsim.netcode.isolation.pictures import picture
from dsim.patching.ownership import Owner, owner_of_module, place

_SET_ITERATORS = (set.__iter__, frozenset.__iter__)
# These give one result in any order, unless they have a key or add up floats.
_MOSTLY_ORDERLESS = (sorted, min, max)
# How many arguments these take before one that is only a value, even if it is a set.
_BEFORE_VALUES = {"reduce": 2, "fromkeys": 1, "sum": 1}
_MAX_PLACES = 5
_OBJECT_DEPTH = 3


class SetOrder:
    def __init__(self, seed: int, number: int) -> None:
        # Peers 0 and 1 have opposite orders, so that even a set of two shows at once.
        self._salt = f"{seed} {number // 2} "
        self._is_reversed = number % 2 == 1
        # An object keeps its place while it lives, however it changes. By id.
        self._objects: dict[int, tuple[str, object]] = {}
        self._hashed: list[object] | None = None
        # The lines at which such a set was gone through, the latest last.
        self.places: dict[str, None] = {}

    def ordered(self, value: Any) -> Any:
        """`value` itself, unless it is such a set."""
        if not isinstance(value, set | frozenset) or type(value).__iter__ not in _SET_ITERATORS:
            return value
        members = list(value)
        texts = [self._text(member) for member in members]
        if len(members) < 2 or not any(varies for _, varies in texts):
            return value
        self._note_place()
        keys = [blake2b(ascii(self._salt + text).encode()).digest() for text, _ in texts]
        order = sorted(range(len(members)), key=keys.__getitem__, reverse=self._is_reversed)
        return _while_unchanged(value, [members[at] for at in order])

    def consumer(self, function: Any) -> Any:
        """What to call in place of a function that may go through its arguments."""
        if function is hash:
            return hash if self._hashed is None else self._note_hash
        name, owner = getattr(function, "__name__", None), getattr(function, "__self__", None)
        if name == "update" and not isinstance(owner, dict):
            return function
        if owner is chain:
            return lambda parts: function(map(self.ordered, self.ordered(parts)))
        if name == "pop":
            if isinstance(owner, set) and type(owner).pop is set.pop:
                return partial(self._pop, owner)
            return function
        return partial(self._call, function)

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, set | frozenset) and _goes_through(function, arguments):
                if function in _MOSTLY_ORDERLESS and "key" not in keywords:
                    break
                last = _BEFORE_VALUES.get(getattr(function, "__name__", ""), len(arguments))
                return function(*map(self.ordered, arguments[:last]), *arguments[last:], **keywords)
        return function(*arguments, **keywords)

    def _pop(self, members: set[Any]) -> Any:
        if (order := self.ordered(members)) is members:
            return members.pop()
        members.remove(first := next(order))
        return first

    def _note_hash(self, value: object) -> int:
        if self._hashed is not None:
            self._hashed.append(value)
        return hash(value)

    def _text(self, value: Any) -> tuple[str, bool]:
        """What stands for a member, and whether its real hash varies between processes."""
        method: object = type(value).__hash__
        if method in (str.__hash__, bytes.__hash__, Enum.__hash__):
            return repr(value.name if isinstance(value, Enum) else value), True
        if value is None or isinstance(value, int | float):
            return repr(value), False
        if method is object.__hash__ or isinstance(value, type):
            return self._object_text(value), True
        texts = [self._text(part) for part in self._parts(value)]
        if isinstance(value, frozenset):
            texts.sort()
        text = ",".join(text for text, _ in texts) if texts else str(hash(value))
        return f"({text})", any(varies for _, varies in texts)

    def _parts(self, value: Any) -> Iterable[Any]:
        """What a member's hash is made from."""
        method: object = type(value).__hash__
        if method in (tuple.__hash__, frozenset.__hash__):
            return list(value)
        is_generated = getattr(getattr(method, "__code__", None), "co_filename", "") == "<string>"
        if is_generated and dataclasses.is_dataclass(value):
            fields = dataclasses.fields(value)
            used = [each for each in fields if (each.compare if each.hash is None else each.hash)]
            return [getattr(value, each.name) for each in used]
        outer, hashed = self._hashed, list[object]()
        self._hashed = hashed
        try:
            hash(value)
        finally:
            self._hashed = outer
        return hashed

    def _object_text(self, value: object) -> str:
        key, objects = id(value), self._objects
        if key not in objects:
            try:
                holder: object = ref(value, lambda _: objects.pop(key, None))
            except TypeError:
                holder = value  # So that no other object takes its id.
            objects[key] = repr(picture(value, _OBJECT_DEPTH)), holder
        return objects[key][0]

    def _note_place(self) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        where = place(frame.f_code, frame.f_lineno)
        self.places.pop(where, None)
        self.places[where] = None
        if len(self.places) > _MAX_PLACES:
            del self.places[next(iter(self.places))]


def _goes_through(function: object, arguments: tuple[object, ...]) -> bool:
    """A function that is not Python's own gets the set itself, as does `max(a, b)`."""
    if function in (min, max):
        return len(arguments) == 1
    module = sys.modules.get(getattr(function, "__module__", None) or "builtins")
    return module is not None and owner_of_module(vars(module)) is Owner.STANDARD


def _while_unchanged(members: Any, order: list[Any]) -> Any:
    for member in order:
        yield member
        if len(members) != len(order):
            raise RuntimeError("Set changed size during iteration")

"""A value's content at one moment, to be compared with that at another."""

import itertools
import random  # noqa: TID251  It looks after the game's generators, and draws for no step.
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

from dsim.netcode.isolation.reach import ATOMS

_DEPTH = 6


class _Members(dict[str, object]):
    """An object's attributes, as opposed to a dict's items."""


def picture(value: Any, depth: int = _DEPTH, within: tuple[int, ...] = ()) -> object:
    """It holds no address. What cannot be looked into is known by its type alone."""
    kind = type(value)
    if kind in ATOMS:
        return value if value == value else "nan"
    if isinstance(value, Enum | itertools.count | bytearray):
        return repr(value)
    if isinstance(value, type | FunctionType | ModuleType):
        return value.__name__
    if not depth or id(value) in within:
        return kind.__name__
    depth, within = depth - 1, (*within, id(value))
    if isinstance(value, list | tuple | deque):
        return [picture(item, depth, within) for item in value]
    if isinstance(value, dict):
        return [(picture(k, depth, within), picture(v, depth, within)) for k, v in value.items()]
    if isinstance(value, set | frozenset):
        return sorted(repr(picture(item, depth, within)) for item in value)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return value.getstate()
    if kind.__module__.startswith("numpy"):
        if hasattr(value, "bit_generator"):
            return repr(value.bit_generator.state)
        return value.tobytes() if hasattr(value, "tobytes") else kind.__name__
    return _Members((name, picture(item, depth, within)) for name, item in _attributes(value))


def _attributes(value: object) -> Iterator[tuple[str, object]]:
    yield from getattr(value, "__dict__", {}).items()
    for kind in type(value).__mro__:
        slots = vars(kind).get("__slots__", ())
        for name in [slots] if isinstance(slots, str) else slots:
            if not name.startswith("__"):
                with suppress(AttributeError):
                    yield name, getattr(value, name)


def changed(name: str, before: object, after: object) -> Iterator[str]:
    """The attributes at which two pictures differ, such as `self.world.rng`."""
    if before == after:
        return
    if isinstance(before, _Members) and isinstance(after, _Members):
        for each in {**before, **after}:
            yield from changed(f"{name}.{each}", before.get(each, ()), after.get(each, ()))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        # Of a collection of objects, the attribute that differs in them says more.
        pairs = [
            (a[1], b[1]) if type(a) is type(b) is tuple and len(a) == len(b) == 2 else (a, b)
            for a, b in zip(before, after, strict=True)
            if a != b
        ]
        if all(isinstance(a, _Members) and isinstance(b, _Members) and a != b for a, b in pairs):
            yield from dict.fromkeys(n for a, b in pairs for n in changed(f"{name}[...]", a, b))
        else:
            yield name
    else:
        yield name

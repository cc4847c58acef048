"""A checksum over the exact bits of a game's named state.

A state is split into its layout (names, lengths and types, in the order of the names), its floats
as IEEE 754 doubles, and its integers. The state can be rebuilt from those three, so no two states
share them. A game whose layout never changes works it out once, and calls `digest` itself.
"""

import struct
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

_MAX_DEPTH = 32


def checksum(game: Any) -> str:
    """16 hex digits for the present state of a game, or of its adapter."""
    if hasattr(game, "checksum_of"):
        return str(game.checksum_of(game.keep()))
    return state_checksum(game.state())


def state_checksum(state: object) -> str:
    """0.0 and -0.0 differ, as do 1, 1.0 and True. The order of a dict's keys does not count."""
    return digest(*split(state))


def split(state: object) -> tuple[bytes, list[float], list[int]]:
    layout: list[str] = []
    floats: list[float] = []
    integers: list[int] = []

    def visit(value: Any, depth: int) -> None:
        kind = type(value)
        if kind is int:
            layout.append("i")
            integers.append(value)
        elif kind is float:
            layout.append("f")
            floats.append(value)
        elif kind is str:
            layout.append(f"s{len(value)}:{value}")
        elif kind is bool or value is None:
            layout.append(repr(value)[0])
        elif depth >= _MAX_DEPTH:
            raise ValueError(f"a state cannot hold itself, or be over {_MAX_DEPTH} deep")
        elif kind is list or kind is tuple:
            layout.append(f"[{len(value)}:")
            for item in value:
                visit(item, depth + 1)
        elif kind is dict:
            layout.append(f"{{{len(value)}:")
            for name in sorted(value):
                visit(name, depth + 1)
                visit(value[name], depth + 1)
        else:
            raise TypeError(f"a state cannot hold a value of type {kind.__name__}")

    visit(state, 0)
    return sha256("".join(layout).encode()).digest(), floats, integers


def digest(layout: bytes, floats: Sequence[float], integers: Sequence[int]) -> str:
    doubles = struct.pack(f"<{len(floats)}d", *floats)
    return sha256(layout + doubles + ",".join(map(hex, integers)).encode()).hexdigest()[:16]

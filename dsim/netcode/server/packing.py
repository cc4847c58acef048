"""Packs a named state for the wire, without losing a bit.

Both sides know the state at frame 0, so names need not be sent while the layout stays the same.
"""

import struct
from dataclasses import dataclass
from typing import Any

from dsim.netcode.game import State


@dataclass(frozen=True, slots=True)
class Packed:
    floats: bytes  # Of every field that is a list of floats: singles if that is exact, or doubles.
    others: list[Any]


class Packer:
    def __init__(self, start: State) -> None:
        # By body and field: the length of a list of floats, or 0 for any other value.
        self._layout = {
            body: {name: _length(value) for name, value in fields.items()}
            for body, fields in start.items()
        }
        count = sum(sum(fields.values()) for fields in self._layout.values())
        self._singles, self._doubles = struct.Struct(f"<{count}f"), struct.Struct(f"<{count}d")

    def pack(self, state: State) -> Packed | State:
        """A state whose layout has changed stays as it is."""
        if list(state) != list(self._layout):
            return state
        floats: list[float] = []
        others = []
        for lengths, fields in zip(self._layout.values(), state.values(), strict=True):
            if fields.keys() != lengths.keys():
                return state
            for name, length in lengths.items():
                value = fields[name]
                if not length:
                    others.append(value)
                elif type(value) is list and len(value) == length:
                    floats += value
                else:
                    return state
        if floats and not _length(floats):
            return state
        try:
            singles = self._singles.pack(*floats)
            if list(self._singles.unpack(singles)) == floats:
                return Packed(singles, others)
        except OverflowError:
            pass
        return Packed(self._doubles.pack(*floats), others)

    def unpack(self, packed: Packed | State) -> State:
        if not isinstance(packed, Packed):
            return packed
        form = self._singles if len(packed.floats) == self._singles.size else self._doubles
        floats, others = list(form.unpack(packed.floats)), iter(packed.others)
        state: State = {}
        at = 0
        for body, lengths in self._layout.items():
            fields = state[body] = {}
            for name, length in lengths.items():
                fields[name] = floats[at : at + length] if length else next(others)
                at += length
        return state


def _length(value: object) -> int:
    return len(value) if type(value) is list and set(map(type, value)) == {float} else 0

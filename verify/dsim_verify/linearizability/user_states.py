"""Lets any Python value be the state of a user's model."""

from collections import OrderedDict, deque
from collections.abc import Hashable
from dataclasses import fields
from typing import Any


class Held:
    """A state with a snapshot of its content, which hashes and shows a later change."""

    __slots__ = ("_hash", "content", "value")

    def __init__(self, value: Any) -> None:
        self.value = value
        self.content = snapshot(value)
        self._hash = hash(self.content)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Held) and self.content == other.content


def snapshot(value: Any) -> Hashable:
    """Equal where Python's == is, except that 1 is not True and objects go by their fields."""
    kind: Any = type(value)
    if kind is int or kind is str or value is None:
        return value  # type: ignore[no-any-return]
    if kind is bool or (kind is float and value != value):
        return kind, repr(value)
    if isinstance(value, list | tuple | deque | bytearray):
        return kind, *map(snapshot, value)
    if isinstance(value, dict):
        members = [(snapshot(key), snapshot(item)) for key, item in value.items()]
        return kind, tuple(members) if isinstance(value, OrderedDict) else frozenset(members)
    if isinstance(value, set | frozenset):
        return kind, frozenset(map(snapshot, value))
    if hasattr(kind, "__dataclass_fields__"):
        return kind, *(snapshot(getattr(value, field.name)) for field in fields(kind))
    by_identity = kind.__hash__ in (None, object.__hash__) and not callable(value)
    if by_identity and hasattr(value, "__dict__"):
        return kind, snapshot(vars(value))
    hash(value)
    return value  # type: ignore[no-any-return]

"""Takes a value at one moment: its JSON for the trace, and a copy for whoever gets it.

Values that JSON would confuse (a tuple and a list, NaN and null) are tagged, so that they hash
differently. docs/trace-format.md lists the tags.
"""

import copy
import dataclasses
import math
from collections.abc import Callable
from enum import Enum
from operator import is_
from typing import Any

from dsim_traces.steps import Json

MAX_DEPTH = 64
# Larger integers are not exact in JSON readers that use doubles.
_EXACT_BITS = 53
_EXACT = 2**_EXACT_BITS

Capture = Callable[[Any, int], tuple[Json, Any]]


def capture(value: Any, depth: int = 0) -> tuple[Json, Any]:
    """The JSON of `value`, and a copy that shares nothing changeable with it."""
    if depth > MAX_DEPTH:
        raise ValueError(f"cannot record a value that holds itself or is over {MAX_DEPTH} deep")
    return (_CAPTURES.get(type(value)) or _capture_for(type(value)))(value, depth)


def is_flat(members: dict[Any, Any]) -> bool:
    """Whether `members` is its own JSON. Most payloads and events are, so this is the hot path."""
    for key, item in members.items():
        kind = type(item)
        if kind is int:
            if item.bit_length() > _EXACT_BITS:
                return False
        elif not (item.isascii() if kind is str else item is None or kind is bool):
            return False
        if type(key) is not str or "$" in key or not key.isascii():
            return False
    return True


def _itself(value: object, depth: int) -> tuple[Json, Any]:
    return value, value


def _int(value: int, depth: int) -> tuple[Json, Any]:
    return value if abs(value) <= _EXACT else {"$int": str(value)}, value


def _float(value: float, depth: int) -> tuple[Json, Any]:
    return value if math.isfinite(value) else {"$float": repr(value)}, value


def _str(value: str, depth: int) -> tuple[Json, Any]:
    if not value.isascii():
        value.encode()  # Refuses half of a surrogate pair here, where the sender can be blamed.
    return value, value


def _bytes(value: bytes, depth: int) -> tuple[Json, Any]:
    return {"$bytes": value.hex()}, value


def _enum(value: Enum, depth: int) -> tuple[Json, Any]:
    return {"$enum": f"{type(value).__name__}.{value.name or value.value}"}, value


def _list(items: Any, depth: int) -> tuple[list[Json], list[Any]]:
    encoded, copies = [], []
    for item in items:
        item_json, item_copy = capture(item, depth + 1)
        encoded.append(item_json)
        copies.append(item_copy)
    return encoded, copies


def _tuple(value: tuple[Any, ...], depth: int) -> tuple[Json, Any]:
    if not value:
        return {"$tuple": []}, value
    encoded, copies = _list(value, depth)
    return {"$tuple": encoded}, value if all(map(is_, value, copies)) else tuple(copies)


def _named_tuple(value: Any, depth: int) -> tuple[Json, Any]:
    encoded, copies = _list(value, depth)
    members = dict(zip(value._fields, encoded, strict=True))
    return {"$": type(value).__name__, **members}, value._make(copies)


def _dict(value: dict[Any, Any], depth: int) -> tuple[Json, Any]:
    if is_flat(value):
        return value.copy(), value.copy()
    keys, _ = _list(value, depth)
    encoded, copies = _list(value.values(), depth)
    duplicate = dict(zip(value, copies, strict=True))
    if all(type(key) is str and not key.startswith("$") for key in keys):
        return dict(zip(keys, encoded, strict=True)), duplicate
    return {"$dict": [list(pair) for pair in zip(keys, encoded, strict=True)]}, duplicate


def _dataclass(kind: Any) -> Capture:
    label = kind.__name__
    names = tuple(field.name for field in dataclasses.fields(kind))
    frozen = kind.__dataclass_params__.frozen

    def capture_fields(value: Any, depth: int) -> tuple[Json, Any]:
        encoded: dict[str, Json] = {"$": label}
        duplicate = value if frozen else copy.copy(value)
        for name in names:
            item = getattr(value, name)
            item_kind = type(item)
            if (item_kind is int and item.bit_length() <= _EXACT_BITS) or item_kind is bool:
                encoded[name] = item
                continue
            if item_kind is tuple and not item:
                encoded[name] = {"$tuple": []}
                continue
            encoded[name], item_copy = capture(item, depth + 1)
            # A frozen value is shared unless something in it can change.
            if item_copy is not item:
                if duplicate is value:
                    duplicate = copy.copy(value)
                object.__setattr__(duplicate, name, item_copy)
        return encoded, duplicate

    return capture_fields


def _capture_for(kind: type) -> Capture:
    if issubclass(kind, Enum):
        _CAPTURES[kind] = _enum
    elif dataclasses.is_dataclass(kind):
        _CAPTURES[kind] = _dataclass(kind)
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        _CAPTURES[kind] = _named_tuple
    else:
        raise TypeError(f"a value of type {kind.__name__} cannot be recorded. {_advice(kind)}")
    return _CAPTURES[kind]


def _advice(kind: type) -> str:
    if issubclass(kind, set | frozenset):
        return "Its order changes from run to run: use sorted(...)"
    for base in (dict, list, tuple, str, int, float):
        if issubclass(kind, base):
            return f"Convert it with {base.__name__}(...)"
    return "Use JSON values, tuples, bytes, enums or dataclasses"


_CAPTURES: dict[type, Capture] = {
    type(None): _itself,
    bool: _itself,
    int: _int,
    float: _float,
    str: _str,
    bytes: _bytes,
    list: _list,
    tuple: _tuple,
    dict: _dict,
}

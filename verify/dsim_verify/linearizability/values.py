"""Equality as histories need it: 1, true and "1" all differ, while 1 and 1.0 do not."""

from collections.abc import Hashable
from enum import Enum

import orjson

from dsim_traces.steps import Json

_MAX_SHOWN = 120


class _Token(Enum):
    TRUE = True
    FALSE = False
    NAN = float("nan")


class _Members(frozenset[tuple[Hashable, Hashable]]):
    """A frozen map."""


def frozen(value: Json) -> Hashable:
    """A stand-in that hashes, and equals another only if the values are the same.

    None, integers and strings stand for themselves, and lists become tuples.
    """
    kind = type(value)
    if kind is int or kind is str or value is None:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return _Token.TRUE if value else _Token.FALSE
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    if isinstance(value, dict):
        return _Members((frozen(key), frozen(item)) for key, item in value.items())
    if isinstance(value, set | frozenset) and kind is not _Members:
        return frozenset(map(frozen, value))
    return _Token.NAN if value != value else value


def thawed(value: object) -> Json:
    """The inverse of `frozen`. Sets become sorted lists."""
    if isinstance(value, _Token):
        return value.value
    # `shown` thaws too, so sorting before thawing would double the work at each level of nesting.
    if isinstance(value, _Members):
        members = sorted(((key, thawed(item)) for key, item in value), key=shown)
        return {_as_key(key): item for key, item in members}
    if isinstance(value, set | frozenset):
        return sorted(map(thawed, value), key=shown)
    return [thawed(item) for item in value] if isinstance(value, tuple | list) else value


def shown(value: object) -> str:
    """A value, frozen or not, as short text for a message."""
    try:
        text = orjson.dumps(thawed(value), repr, orjson.OPT_NON_STR_KEYS).decode()
    except orjson.JSONEncodeError:
        text = repr(thawed(value))
    text = "nil" if text == "null" else text
    return text if len(text) <= _MAX_SHOWN else f"{text[:60]}...{text[-57:]}"


def _as_key(key: Hashable) -> Hashable:
    return key if isinstance(key, str | int) else shown(key)


def is_pair(value: Json) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2

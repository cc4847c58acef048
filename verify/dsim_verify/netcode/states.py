"""Finds where two game states differ, whatever their shape."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import orjson

from dsim_traces.steps import Event, Json
from dsim_verify.checker import EventError

_SHOWN_CHARACTERS = 200
ABSENT = object()

Path = tuple[str | int, ...]


def packed(event: Event, name: str) -> bytes | None:
    """A field as JSON text, which is small, quick to compare, and safe from later changes."""
    value = event.fields.get(name)
    if value is None:
        return None
    try:
        # Copied out of the far larger buffer that orjson leaves it in.
        return bytes(memoryview(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)))
    except orjson.JSONEncodeError:  # An integer past 64 bits, or nesting past 254 levels.
        try:
            text = json.dumps(value, sort_keys=True)
            json.loads(text)
        except (RecursionError, TypeError, ValueError):
            raise EventError(event.position, f'"{name}" is nested too deeply') from None
        return text.encode()


@dataclass(frozen=True, slots=True)
class Difference:
    """The first place at which two values differ, taking names in sorted order."""

    path: Path
    values: tuple[object, object]
    # At how many other places they differ.
    others: int

    def lines(self, one: str, other: str, whole: str, prefix: str = "") -> list[str]:
        """`whole` names the place if the path is empty, and `prefix` starts the path."""
        place = _spelled((prefix, *self.path) if prefix else self.path) or whole
        width = max(len(one), len(other))
        more = {0: "No other field differs.", 1: "1 other field differs."}
        return [
            f"First difference: {place}",
            f"  {one:<{width}}  {shown(self.values[0])}",
            f"  {other:<{width}}  {shown(self.values[1])}",
            more.get(self.others, f"{self.others:,} other fields differ."),
        ]

    def details(self, one: str, other: str, body: str | None = None) -> dict[str, Json]:
        """`body` names the body if the values are only that one's state."""
        # The body of {"bodies": [{"x": 1}]} is bodies[0]: all that comes before the last name.
        split = max((at for at, key in enumerate(self.path) if isinstance(key, str)), default=0)
        sides = zip((one, other), self.values, strict=True)
        return {
            "body": body or _spelled(self.path[:split]) or None,
            "field": _spelled(self.path[0 if body else split : split + 1]) or None,
            "path": list(self.path),
            "values": {name: value for name, value in sides if value is not ABSENT},
            "other_fields": self.others,
        }


def difference(one: bytes | None, other: bytes | None, *, bits: bool = False) -> Difference | None:
    """`bits` tells 0.0 from -0.0. A value that was left out differs from none."""
    if one == other or one is None or other is None:
        return None
    places = _places(json.loads(one), json.loads(other), bits)
    if (first := next(places, None)) is None:
        return None
    fields = {field_of(path) for path, _, _ in places} - {field_of(first[0])}
    return Difference(first[0], first[1:], len(fields))


def values_differ(one: bytes | None, other: bytes | None) -> bool:
    if one == other or one is None or other is None:
        return False
    return any(_places(json.loads(one), json.loads(other), False))


def shown(value: object) -> str:
    """A number is never shortened: its text reads back as the same bits."""
    if value is ABSENT:
        return "(absent)"
    text = json.dumps(value, ensure_ascii=False)
    is_long = len(text) > _SHOWN_CHARACTERS and not isinstance(value, int)
    return f"{text[:_SHOWN_CHARACTERS]}..." if is_long else text


def _places(one: Json, other: Json, bits: bool) -> Iterator[tuple[Path, object, object]]:
    # A stack, since a state may be nested deeper than Python recurses.
    stack: list[tuple[Path, Json, Json]] = [((), one, other)]
    while stack:
        path, one, other = stack.pop()
        if type(one) is type(other) is dict:
            for key in sorted(one.keys() | other.keys(), reverse=True):
                stack.append(((*path, key), one.get(key, ABSENT), other.get(key, ABSENT)))
        elif type(one) is type(other) is list:
            pairs = enumerate(zip_longest(one, other, fillvalue=ABSENT))
            stack += reversed([((*path, index), *pair) for index, pair in pairs])
        elif (
            one != other
            or (type(one) is bool) != (type(other) is bool)
            or (bits and type(one) is type(other) is float and repr(one) != repr(other))
        ):
            yield path, one, other


def field_of(path: Path) -> Path:
    """The parts of a vector are one field."""
    return path[:-1] if len(path) > 1 and isinstance(path[-1], int) else path


def _spelled(path: Path) -> str:
    parts = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return "".join(parts).removeprefix(".")

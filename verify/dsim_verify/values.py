"""Compares users' JSON values: 1, true and "1" differ, and the order of members does not count."""

import json

import orjson

from dsim_traces.chain import CANONICAL
from dsim_traces.steps import Event
from dsim_verify.checker import EventError

_SHOWN_CHARACTERS = 200


def value_of(event: Event) -> bytes | None:
    """The event's "value" as text, which a later change by its sender cannot reach."""
    if "value" not in event.fields:
        return None
    try:
        # Checkers keep these, so it is copied out of the 4 KB that orjson leaves it in.
        return bytes(memoryview(orjson.dumps(event.fields["value"], option=CANONICAL)))
    except orjson.JSONEncodeError:  # An integer past 64 bits, or nesting past 254 levels.
        try:
            return json.dumps(event.fields["value"], sort_keys=True).encode()
        except (RecursionError, TypeError, ValueError):
            raise EventError(event.position, '"value" is nested too deeply, or not JSON') from None


def differ(one: bytes | None, other: bytes | None) -> bool:
    """A value that was left out differs from none. 1 and 1.0 are one number."""
    if one == other or one is None or other is None:
        return False
    try:
        return _normalised(one) != _normalised(other)
    except RecursionError:
        return True


def shown(value: bytes | None) -> str:
    text = (value or b"").decode()
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def _normalised(value: bytes) -> str:
    return json.dumps(json.loads(value, parse_float=_number), sort_keys=True)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number

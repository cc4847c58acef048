"""Reads a plain log from any system: one JSON object an event, with no hashes."""

import codecs
import json
from collections.abc import Iterator

import orjson

from dsim_traces.big_integers import may_have_big_integer
from dsim_traces.log_layouts import COMMENT_STARTS, is_spread, spread_objects
from dsim_traces.source import Source
from dsim_traces.steps import Event, Json

UNNAMED = "(no event name)"

_EXAMPLE = '{"node": "n1", "event": "leader", "term": 3}'


def read_events(source: Source) -> Iterator[Event]:
    """An object with no "event", such as a program's other messages, gets the name UNNAMED.

    Events get no time, because a log's unit and clocks are unknown.
    """
    has_lines = has_events = False
    for number, fields in spread_objects(source) if is_spread(source) else _objects(source):
        has_lines = True
        make_floats_whole(fields)
        name, node = fields.get("event"), fields.get("node")
        if name is not None and type(name) is not str:
            raise source.error(number, f'"event" must be a string, as in {_EXAMPLE}')
        name = (name or "").strip().lower() or UNNAMED
        has_events |= name != UNNAMED
        yield Event(name, str(node) if type(node) in (str, int) else None, number, None, fields)
    if not has_lines:
        raise source.error(None, "the file is empty")
    if not has_events:
        raise source.error(None, f'nothing to check: no line has an "event", as in {_EXAMPLE}')


def make_floats_whole(fields: dict[str, Json]) -> None:
    """Some languages write the term or the frame 3 as 3.0."""
    for member, value in fields.items():
        if type(value) is float and value.is_integer() and abs(value) < 1 << 53:
            fields[member] = int(value)


def _objects(source: Source) -> Iterator[tuple[int, dict[str, Json]]]:
    for number, line in source.lines():
        # Files that were joined end to end each bring their own byte-order mark.
        line = line.removeprefix(codecs.BOM_UTF8)
        if line and not line.startswith(COMMENT_STARTS):
            yield number, _object(source, number, line)


def _object(source: Source, number: int, line: bytes) -> dict[str, Json]:
    try:
        fields = orjson.loads(line)
        if may_have_big_integer(line):
            fields = json.loads(line)
    except json.JSONDecodeError as error:
        raise source.error(
            number,
            f"not JSON ({error.msg}, at column {error.colno}). "
            f"A log has one whole object a line, such as {_EXAMPLE}",
        ) from None
    except RecursionError:
        raise source.error(number, "the JSON is nested too deeply") from None
    if not isinstance(fields, dict):
        raise source.error(number, f"a log has one JSON object a line, such as {_EXAMPLE}")
    return fields

"""Reads the per-frame log of a game, as JSON or CSV.

It is a plain log that may say "peer" for "node", leave out "event" on a frame, and hold NaN.
"""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import orjson

from dsim_traces.event_log import UNNAMED, make_floats_whole
from dsim_traces.log_layouts import (
    COMMENT_STARTS,
    DECODER,
    PEEK_BYTES,
    first_objects,
    is_spread,
    spread_objects,
)
from dsim_traces.source import Source
from dsim_traces.steps import Event, Json

_EXAMPLE = '{"peer": "p1", "frame": 120, "checksum": "9f2c"}'
_MAX_TITLE_LINES = 20
_MARK = "\ufeff"
_BLANK = f"{_MARK} \t"
# orjson rounds an integer past 64 bits to a float. Those have 19 digits in a row or more.
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_WHOLE = re.compile(r"[0-9]{1,20}(?:[.,]0{1,2})?")
_ROUNDED = re.compile(r"-?[0-9][.,][0-9]+E\+[0-9]+", re.IGNORECASE)
_NAMES = ("event", "node", "peer", "frame", "checksum", "confirmed", "state", "inputs")
# The events that only a game logs, each with the members that tell it from another's of that name.
_TELLTALES = {
    "frame": {"frame"},
    "sync-test": {"frame"},
    "sync": {"frame", "checksum"},
    "resync": {"frame", "checksum"},
    "desync": {"frame"},
    "state": {"frame", "state"},
    "advance": {"frame", "confirmed"},
    "leave": {"frame", "player"},
    "refused": {"peer", "setting"},
    "moved": {"player", "input"},
    "predicted": {"player", "input"},
    "extrapolate": {"beyond"},
}
_TELLTALE_KEYS = (b'"frame"', b'"setting"', b'"player"', b'"beyond"')
# The members that are true or false. A table, and some loggers, give them as text.
_FLAGS = {"frame": ("confirmed",), "session": ("resync", "sync_test"), "predicted": ("free",)}


def is_frame_log(source: Source) -> bool:
    """Whether the first MiB has an event of a game, or the header of a table of frames."""
    start = source.peek(PEEK_BYTES)
    if _header(start):
        return True
    return any(key in start for key in _TELLTALE_KEYS) and any(
        map(_is_frame_record, first_objects(source))
    )


def _is_frame_record(fields: dict[str, Json]) -> bool:
    members = _TELLTALES.get(_name(fields) or UNNAMED)
    is_operation = {"process", "f"} <= fields.keys()
    return members is not None and members <= fields.keys() and not is_operation


def read_frames(source: Source) -> Iterator[Event]:
    header = _header(source.peek(PEEK_BYTES))
    is_empty = True
    objects = spread_objects if is_spread(source) else _objects
    for number, fields in _rows(source, *header) if header else objects(source):
        is_empty = False
        if (name := fields.get("event")) != "frame" and (name := _name(fields)) is None:
            raise source.error(number, '"event" must be a string')
        if name != "frame" or type(fields.get("frame")) is not int:
            _make_whole(fields)
        for flag in _FLAGS.get(name, ()):
            if fields.get(flag) is not None:
                fields[flag] = str(fields[flag]).lower() not in ("false", "no", "0", "0.0", "")
        if (node := fields.get("node")) is None:
            node = fields.get("peer")
        if type(node) is not str:
            node = str(node) if type(node) is int else None
            if node is None and name == "frame":
                raise source.error(number, f'a frame needs a "peer" or a "node", as in {_EXAMPLE}')
        yield Event(name, node, number, None, fields)
    if is_empty:
        raise source.error(None, "has a header, but no frames" if header else "the file is empty")


def _name(fields: dict[str, Json]) -> str | None:
    name = fields.get("event")
    if name is None:
        says_something = "checksum" in fields or "state" in fields or "inputs" in fields
        return "frame" if says_something and "frame" in fields else UNNAMED
    return (name.strip().lower() or UNNAMED) if type(name) is str else None


def _make_whole(fields: dict[str, Json]) -> None:
    make_floats_whole(fields)
    # Some loggers quote everything.
    if type(frame := fields.get("frame")) is str and _WHOLE.fullmatch(frame):
        fields["frame"] = int(frame.replace(",", ".").partition(".")[0])


def _objects(source: Source) -> Iterator[tuple[int, dict[str, Json]]]:
    for number, line in source.lines():
        try:
            fields = orjson.loads(line)
        except orjson.JSONDecodeError:
            fields = None
        if type(fields) is dict and (
            # The usual line has only a checksum that could be so long.
            type(fields.get("checksum")) is not float
            if "state" not in fields and "inputs" not in fields and "body" not in fields
            else b"0" * 19 not in line.translate(_DIGITS_TO_ZERO)
        ):
            yield number, fields
        elif not line.startswith(COMMENT_STARTS):
            for fields in _carefully(source, number, line):
                yield number, fields


def _carefully(source: Source, number: int, line: bytes) -> Iterator[dict[str, Json]]:
    """Joining files brings byte-order marks, and two objects on a line if one lacked its end."""
    advice = f"A log has one whole object a line, such as {_EXAMPLE}"
    try:
        text = line.decode()
        while text := text.lstrip(_BLANK):
            fields, end = DECODER.raw_decode(text)
            if not isinstance(fields, dict):
                raise source.error(number, f"not a JSON object. {advice}")
            yield fields
            text = text[end:]
    except json.JSONDecodeError as error:
        cause = f"not JSON ({error.msg}, at column {error.colno}). {advice}"
        raise source.error(number, cause) from None
    except UnicodeDecodeError:
        raise source.error(number, "not UTF-8 text") from None
    except ValueError:
        raise source.error(number, "a number has too many digits") from None
    except RecursionError:
        raise source.error(number, "the JSON is nested too deeply") from None


def _header(start: bytes) -> tuple[int, str] | None:
    """The line and the delimiter of a table's header."""
    lines = start[: 1 << 16].decode(errors="replace").split("\n")[:_MAX_TITLE_LINES]
    for number, line in enumerate(lines, 1):
        if line.lstrip(_BLANK).startswith("{"):
            break
        for delimiter in ",;\t|":
            with suppress(csv.Error):
                if _is_header(next(csv.reader([line], delimiter=delimiter), [])):
                    return number, delimiter
    return None


def _is_header(cells: list[str]) -> bool:
    names = set(_column_names(cells))
    return "frame" in names and not names.isdisjoint(("peer", "node"))


def _column_names(cells: list[str]) -> list[str]:
    names = [cell.strip().strip(f'{_BLANK}"') for cell in cells]
    return [name.lower() if name.lower() in _NAMES else name for name in names]


def _rows(source: Source, first: int, delimiter: str) -> Iterator[tuple[int, dict[str, Json]]]:
    at = 0

    def lines() -> Iterator[str]:
        nonlocal at
        # Not `source.lines()`, which would strip the tabs of empty cells.
        rest = b""
        for chunk in chain(source.chunks(), [b"\n"]):
            *whole, rest = (rest + chunk).split(b"\n")
            if len(rest) > PEEK_BYTES:
                raise source.error(at + 1, "the row is over 1 MiB long")
            for line in whole:
                at += 1
                if at >= first:
                    yield line.decode(errors="backslashreplace") + "\n"

    names: list[str] = []
    try:
        for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            fields: dict[str, Json] = {
                name: text for name, cell in zip(names, row, strict=False) if (text := cell.strip())
            }
            # Each joined file brings its header again.
            if not fields.get("frame", "").isdigit() and _is_header(row):
                names = _column_names(row)
            elif fields:
                if any(cell.strip() for cell in row[len(names) :]):
                    raise source.error(at, "the row has more cells than the header")
                yield at, _typed(source, at, fields)
    except csv.Error as error:
        raise source.error(at, f"not CSV ({error})") from None


def _typed(source: Source, line: int, fields: dict[str, Json]) -> dict[str, Json]:
    fields.setdefault("event", "frame")
    if _ROUNDED.fullmatch(fields.get("checksum", "")):
        cause = f"the checksum {fields['checksum'][:40]} has been rounded, as spreadsheets do"
        raise source.error(line, f"{cause}. Use the file as the game wrote it")
    for name in ("state", "state_again", "inputs"):
        if name in fields:
            with suppress(ValueError, RecursionError):
                fields[name] = DECODER.decode(fields[name])
    return fields

"""Reads the objects of JSON Lines, of JSON arrays, and of indented objects one after another."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import Any

import orjson

from dsim_traces.big_integers import DIGITS_TO_ZERO
from dsim_traces.histories.limits import MAX_DEPTH, TOO_DEEP, TOO_MANY_DIGITS
from dsim_traces.histories.pairing import same, shown
from dsim_traces.histories.text import Window, blocks, decoded
from dsim_traces.source import Source

_BETWEEN = re.compile(r"(?:[\s,\ufeff]+|(?://|#)[^\n]*)*+")
_CUT = "The file may be cut short"
# No token but a string is longer, so an earlier error is not due to the window's end.
_LONGEST_TOKEN = 16


class BadJsonError(Exception):
    """Well-formed JSON that cannot be used."""


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        for name, value in pairs:
            if value is not members[name] and not same(value, members[name]):
                raise BadJsonError(f"an object has {shown(name)} twice, with different values")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)


def parse_json(text: str, start: int = 0, decoder: json.JSONDecoder = _DECODER) -> tuple[Any, int]:
    """One value and where it ends. Raises JSONDecodeError or BadJsonError."""
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise BadJsonError(TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise BadJsonError(TOO_MANY_DIGITS) from None
    if end - start > 2 * MAX_DEPTH and _is_too_deep(value):
        raise BadJsonError(TOO_DEEP)
    return value, end


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        inner = [v.values() if type(v) is dict else v for v in level if isinstance(v, list | dict)]
        if not inner:
            return False
        level = list(chain.from_iterable(inner))
    return True


def json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    return chain.from_iterable(_block(source, first, block) for first, block in blocks(source))


def recorded_lines(source: Source, warnings: list[str]) -> Iterator[tuple[int, Any]]:
    """Like `json_lines`, but a last line that is cut is left out, and `warnings` says so."""
    first, held = 1, b""
    for number, block in blocks(source):
        if block.strip():
            if held:
                yield from _block(source, first, held)
            first, held = number, block
    whole, feed, last = held.rstrip().rpartition(b"\n")
    if _is_cut(decoded(last).strip()):
        number = first + (whole + feed).count(b"\n")
        warnings.append(
            f"line {number} is cut short and left out. The verdict covers the lines before it"
        )
        held = whole
    yield from _block(source, first, held)


def _is_cut(line: str) -> bool:
    try:
        parse_json(line)
    except json.JSONDecodeError as error:
        ran_out = error.pos == len(line) or error.msg.startswith("Unterminated")
        return line.startswith("{") and (ran_out or not line.endswith("}"))
    except BadJsonError:
        pass
    return False


def _block(source: Source, first: int, block: bytes) -> Iterator[tuple[int, Any]]:
    """orjson's reading of the block if that is exact, and otherwise the standard parser's.

    orjson rounds integers past 64 bits, and keeps the last of repeated names. A member that it
    dropped shows as a colon that is missing when the objects are written out again.
    """
    lines = block.split(b"\n")
    digits = block.translate(DIGITS_TO_ZERO)
    if b"0" * 20 in digits or b"-" + b"0" * 19 in digits or b"\\u003" in block:
        return _careful_lines(source, first, lines)
    try:
        maps = list(map(orjson.loads, lines))
        exact = orjson.dumps(maps).count(b":") == block.count(b":")
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        exact = False
    if exact and max(map(len, lines)) > 2 * MAX_DEPTH:
        exact = all(line.count(b"[") + line.count(b"{") <= MAX_DEPTH for line in lines)
    return zip(count(first), maps) if exact else _careful_lines(source, first, lines)


def _careful_lines(source: Source, first: int, lines: list[bytes]) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, first):
        text = decoded(line)
        position = 0
        while (position := _skip(text, position)) < len(text):
            try:
                value, position = parse_json(text, position)
            except json.JSONDecodeError as error:
                likely = "" if text.rstrip().endswith("}") else f". {_CUT}"
                raise source.error(number, _not_json(error, error.colno) + likely) from None
            except BadJsonError as error:
                raise source.error(number, str(error)) from None
            yield number, value


def json_stream(source: Source, decoder: json.JSONDecoder = _DECODER) -> Iterator[tuple[int, Any]]:
    """Each value at the top or in an array at the top, wherever the lines break."""
    window = Window(source)
    in_array = False
    while True:
        text = window.text
        start = _skip(text, window.position)
        if start == len(text):
            if window.extend():
                continue
            if in_array:
                raise window.error(len(text.rstrip()), f"the array is never closed. {_CUT}")
            return
        if text[start] == ("]" if in_array else "["):
            in_array = not in_array
            window.position = start + 1
            continue
        try:
            value, window.position = parse_json(text, start, decoder)
        except json.JSONDecodeError as error:
            cut = error.msg.startswith("Unterminated") or error.pos > len(text) - _LONGEST_TOKEN
            if cut and window.extend():
                continue
            likely = f". {_CUT}" if cut else ""
            raise window.error(error.pos, _not_json(error, None) + likely) from None
        except BadJsonError as error:
            raise window.error(start, str(error)) from None
        yield window.line(start), value


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _not_json(error: json.JSONDecodeError, column: int | None) -> str:
    where = f", at column {column}" if column else ""
    return f"not JSON ({error.msg.removesuffix(' at').removesuffix(' starting')}{where})"

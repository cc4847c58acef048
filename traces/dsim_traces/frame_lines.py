"""Finds the JSON objects in a game's log, among prefixes, other messages and printf's NaN."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import orjson

from dsim_traces.big_integers import may_have_big_integer
from dsim_traces.log_layouts import COMMENT_STARTS
from dsim_traces.source import Source
from dsim_traces.steps import Json

EXAMPLE = '{"peer": "p1", "frame": 120, "checksum": "9f2c"}'
BLANK = "\ufeff \t\0"

# As glibc, the old and the new Microsoft runtime, Go and .NET print them.
_NOT_FINITE = r"[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1\.#(?:inf|ind|[qs]nan)0*|\u221e)"
_WORD = re.compile(_NOT_FINITE, re.IGNORECASE)
# A loop of printf calls often leaves a comma after the last item.
_TO_MEND = re.compile(rf'"(?:[^"\\]|\\.)*+"?|({_NOT_FINITE}|,(?=\s*[\]}}]))', re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_START = re.compile(r'\{\s*"')
_LOOKS_LIKE_A_FRAME = re.compile(r'(?:frame|tick|checksum|hash)\w*"\s*:', re.IGNORECASE)


def _float(text: str) -> float | str:
    """JSON has no infinity, so some write 1e999."""
    number = float(text)
    return not_finite(repr(number)) or number


_DECODER = json.JSONDecoder(parse_constant=str, parse_float=_float)


def not_finite(text: str) -> str | None:
    """The one spelling of a NaN or an infinity. A NaN's sign differs by processor, and is lost."""
    if not _WORD.fullmatch(text):
        return None
    if "inf" not in text.lower() and "\u221e" not in text:
        return "NaN"
    return "-Infinity" if text[0] == "-" else "Infinity"


def loads(text: str) -> Json:
    return _DECODER.decode(_mended(text))


def json_lines(
    source: Source, on_cut: Callable[[int], None], warnings: list[str]
) -> Iterator[tuple[int, dict[str, Json]]]:
    skipped = first_skipped = 0
    has_objects = False
    lines = source.lines()
    for number, line in lines:
        start = max(line.find(b'{"'), 0) if line[0] != ord("{") else 0
        if start and line.startswith(COMMENT_STARTS):
            continue
        if not may_have_big_integer(line):
            try:
                fields = orjson.loads(line[start:])
            except orjson.JSONDecodeError:
                fields = None
            if type(fields) is dict:
                has_objects = True
                yield number, fields
                continue
        if line.startswith(COMMENT_STARTS):
            continue
        text = line.decode(errors="surrogateescape").strip(BLANK)
        try:
            objects = list(objects_in(text))
        except json.JSONDecodeError as error:
            if has_objects and _is_unfinished(text) and next(lines, None) is None:
                on_cut(number)
                break
            cause = f"not JSON ({error.msg}, at column {error.colno})"
            advice = f"A log has one whole object a line, such as {EXAMPLE}"
            raise source.error(number, f"{cause}. {advice}") from None
        except ValueError:
            raise source.error(number, "a number has too many digits") from None
        except RecursionError:
            raise source.error(number, "the JSON is nested too deeply") from None
        if text and not objects:
            skipped, first_skipped = skipped + 1, first_skipped or number
        for fields in objects:
            has_objects = True
            yield number, fields
    if skipped and not has_objects:
        cause = f"not JSON, nor a table with a column for the frame. A line may be {EXAMPLE}"
        raise source.error(first_skipped, f"{cause}. Name a column with --field frame=NAME")
    if skipped:
        warnings.append(
            f"lines with no JSON object were skipped: {skipped:,}, from line {first_skipped:,} on"
        )


def objects_in(line: str) -> Iterator[dict[str, Json]]:
    """Joining files brings byte-order marks, and two objects on a line if one lacked its end."""
    is_bare = line.startswith("{")
    found = _START.search(line)
    if not is_bare and not found:
        return
    start = 0 if is_bare or not found else found.start()
    # Spaces stand in for the prefix, so that an error gives the column in the file.
    text, end = " " * start + _mended(line[start:]), start
    while True:
        try:
            fields, end = _DECODER.raw_decode(text, end)
        except json.JSONDecodeError:
            if is_bare or _LOOKS_LIKE_A_FRAME.search(text, end):
                raise
            return
        if not isinstance(fields, dict):
            raise json.JSONDecodeError("Expecting an object", text, end)
        yield fields
        end = len(text) - len(text[end:].lstrip(BLANK + ","))
        if not is_bare:
            end = found.start() if (found := _START.search(text, end)) else len(text)
        if end == len(text):
            return


def unwrapped(fields: dict[str, Json]) -> dict[str, Json]:
    """Rust's `tracing` puts an event's members under "fields", and those of its spans beside it."""
    members: dict[str, Json] = {}
    spans = fields.get("spans")
    for span in [*(spans if type(spans) is list else ()), fields.get("span")]:
        if type(span) is dict:
            members |= {name: value for name, value in span.items() if name != "name"}
    if type(inner := fields.get("fields")) is not dict:  # The subscriber has `flatten_event`.
        inner = {name: value for name, value in fields.items() if name not in ("span", "spans")}
    for name, value in inner.items():
        members[name] = value
        # It logs nothing nested, so a state comes as the text of its JSON.
        if type(value) is str and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                members[name] = loads(value)
    return members


def _mended(text: str) -> str:
    return _TO_MEND.sub(lambda found: (not_finite(found[1]) or " ") if found[1] else found[0], text)


def _is_unfinished(line: str) -> bool:
    bare = _STRING.sub("", line)
    return (bare.count("{") > bare.count("}") and not bare.endswith("}")) or _ends_early(line)


def _ends_early(line: str) -> bool:
    """Whether all of it is the start of an object, which a mere mistake in the middle is not."""
    text = _mended(line[line.find("{") :])
    try:
        _DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        return error.pos >= len(text)
    return False

"""Finds the objects of a log that is not one object a line: an array, or indented objects."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from dsim_traces.histories.json_maps import json_stream
from dsim_traces.histories.text import decoded
from dsim_traces.source import Source
from dsim_traces.steps import Json

PEEK_BYTES = 1 << 20
COMMENT_STARTS = (b"#", b"//")
# A physics engine that blows up logs NaN, which JSON lacks. As text, it equals itself.
DECODER = json.JSONDecoder(parse_constant=str)

_SPREAD = re.compile(rb'(?:\s++|(?:#|//)[^\n]*+)*+(?:\[\s*+\{|\{[ \t]*+\n\s*+")')
_BETWEEN = re.compile(r"(?:[\s,\[\]\ufeff]++|(?:#|//)[^\n]*+)*+")


def is_spread(source: Source) -> bool:
    return bool(_SPREAD.match(source.peek()))


def spread_objects(source: Source) -> Iterator[tuple[int, dict[str, Json]]]:
    for number, value in json_stream(source, DECODER):
        if not isinstance(value, dict):
            raise source.error(number, "not a JSON object. Every event of a log is one")
        yield number, value


def first_objects(source: Source) -> Iterator[dict[str, Json]]:
    """Those that can be read in the first MiB of a log in any layout, which stays unread."""
    text = decoded(source.peek(PEEK_BYTES))
    for part in [text] if is_spread(source) else text.split("\n"):
        end = 0
        with suppress(ValueError, RecursionError):
            while (gap := _BETWEEN.match(part, end)) and part.startswith("{", gap.end()):
                fields, end = DECODER.raw_decode(part, gap.end())
                yield fields

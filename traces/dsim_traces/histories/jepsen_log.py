"""Reads the columns that Jepsen prints in history.txt and among the other lines of its log."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from dsim_traces.histories.edn import EdnError, UnfinishedError, parse_edn
from dsim_traces.histories.pairing import plain_name
from dsim_traces.histories.text import blocks, decoded
from dsim_traces.source import Source

_TYPE = r"(?:invoke|ok|fail|info)"
# The two loggers that print operations, in the layouts of the console and of jepsen.log.
_LOGGER = re.compile(r"jepsen\.(?:util|print)(?:\s+-|:)?(?:\s+|$)", re.I)
_COLUMNS = re.compile(r'("[^"]*+"|[^\s{\[("]++)\s++(:?[\w-]++)\s++(\S++)\s*+(.*)', re.S)
# How an operation starts, even if it is cut short or damaged further on.
_START = re.compile(
    rf"""-?\d++\s++: | (?:"[^"]*+"|[^\s{{\[(:]++|:nemesis)\s++:{_TYPE}(?:\s|$)
       | (?:-?\d++|:?nemesis)\s++{_TYPE}(?:\s|$)""",
    re.I | re.VERBOSE,
)
_LOGGED_START = re.compile(rf"-?\d*+$|\S++\s++:{_TYPE}(?:\s|$)|\{{.*:process\s", re.I)
_AFTER_OTHER_PREFIX = re.compile(rf"(?<=\s)(?:-?\d++|:nemesis)\s++:{_TYPE}\s++:(?!f\s)", re.I)
_SHAPE = "An operation has a process, a type, a function and a value, as in 0 :invoke :write 3"


def columns_of(line: str) -> str | None:
    """The line from its process onwards, or None if it does not look like an operation."""
    line = line.lstrip("\ufeff").strip()
    if _START.match(line):
        return line
    if logger := _LOGGER.search(line):
        rest = line[logger.end() :]
        if _START.match(rest) or (rest and _LOGGED_START.match(rest)):
            return rest
    found = _AFTER_OTHER_PREFIX.search(line)
    # The analysis at the end of a log quotes operations, as maps.
    if found and "{:" not in line[: found.start()] and not line.startswith(":"):
        return line[found.start() :]
    return None


def log_entries(source: Source) -> Iterator[tuple[int, Any]]:
    entry_of = lru_cache(maxsize=1 << 14)(_entry)
    for first, block in blocks(source):
        for number, line in enumerate(decoded(block).split("\n"), first):
            if columns := columns_of(line):
                try:
                    yield number, entry_of(columns)
                except UnfinishedError:
                    cause = "the value is never closed. The file may be cut short"
                    raise source.error(number, cause) from None
                except EdnError as error:
                    raise source.error(number, error.cause) from None


def _entry(line: str) -> dict[str, Any]:
    columns = _COLUMNS.fullmatch(line)
    if not columns:
        raise EdnError(0, f"the operation is cut short or damaged. {_SHAPE}")
    process, type, f, rest = columns.groups()
    entry = {"process": parse_edn(process)[0], "type": type, "f": f}
    # Other values are never used, and are often free text.
    if plain_name(process) != "nemesis" and plain_name(type) in ("invoke", "ok"):
        if not rest:
            raise EdnError(0, f"the value is missing, so the line may be cut short. {_SHAPE}")
        entry["value"], end = parse_edn(rest)
        if rest[end:] and not rest.startswith(("\t", "  ", " \t"), end):
            raise EdnError(0, "more text follows the value. Quote a string that has spaces")
    return entry

"""The formats that a history can have, and how each is told by the start of a file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dsim_traces.errors import InputError, UsageError
from dsim_traces.histories.edn import edn_maps
from dsim_traces.histories.jepsen_log import columns_of, log_entries
from dsim_traces.histories.json_maps import json_lines, json_stream, recorded_lines
from dsim_traces.histories.recording_file import MARK
from dsim_traces.histories.table import find_header, table_rows
from dsim_traces.histories.text import decoded
from dsim_traces.registry import Registry, failure_text
from dsim_traces.source import Source

Entries = Iterator[tuple[int, Any]]
# The format in words, and its reader, which gives each entry with its line.
Recognized = tuple[str, Callable[[Source], Entries]]
# Takes the start of a file, and a list for the reader's warnings.
Recognizer = Callable[[str, list[str]], Recognized | None]

_PEEK_BYTES = 1 << 20
_PREAMBLE = re.compile(r"(?:[\s\ufeff]+|(?:;|//|#(?![_:a-zA-Z]))[^\n]*)*+")
# {"type" :invoke} is EDN.
_JSON = re.compile(r'(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*+(?:"\s*:(?!invoke|nemesis)|"?\Z)')
_EDN = re.compile(r"[{(]|\[[\s,]*(?:[{;#\[\]]|\Z)|#(?:_|[\w./:-]+\s*[{\[(])")


@dataclass(frozen=True, slots=True)
class HistoryFormat:
    """`recognizes` gets the first MiB of a file. `read` gets its lines, and yields entries."""

    recognizes: Callable[[str], object]
    read: Callable[[Iterator[str]], Iterable[Mapping[str, Any]]]


def recognize(source: Source, warnings: list[str]) -> Recognized:
    """Plug-ins are asked last, so installing one changes nothing for a file that opened before."""
    start = decoded(source.peek(_PEEK_BYTES))
    if not start.strip() and len(start) < _PEEK_BYTES:
        list(source.chunks())  # A gzip file that is cut short says so here.
        raise source.error(None, "the file is empty")
    for name in FORMATS.built_in:
        if found := FORMATS.load(name)(start, warnings):
            return found
    for _, recognizer in FORMATS.plug_ins(warnings):
        if found := recognizer(start, warnings):
            return found
    raise source.error(
        start.count("\n", 0, len(start) - len(_content(start))) + 1,
        "not a history. Expected EDN, JSON, JSON Lines, a Jepsen log, Plume's text, "
        "or CSV with a header "
        "such as process,f,input,output,call,return" + "".join(f". Also, {w}" for w in warnings),
    )


def json(start: str, warnings: list[str]) -> Recognized | None:
    text = _content(start)
    if text.startswith(MARK.decode()):
        return "JSON Lines", lambda source: recorded_lines(source, warnings)
    if not _JSON.match(text):
        return None
    if text.startswith("["):
        return "JSON array", json_stream
    first = text.partition("\n")[0]
    if first.rstrip(" \t,").endswith("}") and first.count("{") == first.count("}"):
        return "JSON Lines", json_lines
    return "JSON", json_stream


def edn(start: str, _: list[str]) -> Recognized | None:
    text = _content(start)
    return ("EDN", edn_maps) if _EDN.match(text) or not text else None


def csv(start: str, _: list[str]) -> Recognized | None:
    header = find_header(start)
    return ("CSV", lambda source: table_rows(source, *header)) if header else None


def jepsen_log(start: str, _: list[str]) -> Recognized | None:
    # A log may spend longer than what was peeked on setting up.
    is_log = "jepsen." in start or any(map(columns_of, start.split("\n")))
    return ("Jepsen log", log_entries) if is_log else None


def first_line(source: Source) -> str:
    """The first that is neither blank nor a comment."""
    return _content(decoded(source.peek(_PEEK_BYTES))).partition("\n")[0]


def _content(start: str) -> str:
    return _PREAMBLE.sub("", start, 1)


def _accept(name: str, loaded: Any) -> Recognizer:
    if name in FORMATS.built_in:
        return loaded  # type: ignore[no-any-return]
    if not isinstance(loaded, HistoryFormat):
        raise UsageError(f"it is a {type(loaded).__name__}, and not a dsim.HistoryFormat")

    def recognizer(start: str, warnings: list[str]) -> Recognized | None:
        try:
            if loaded.recognizes(start):
                return name, lambda source: _entries(name, loaded, source)
        except (Exception, SystemExit) as error:
            warnings.append(f"the format {name} failed on this file: {failure_text(error)}")
        return None

    return recognizer


def _entries(name: str, format: HistoryFormat, source: Source) -> Entries:
    """An entry or an error belongs to the line that the reader took last."""
    at = 1

    def lines() -> Iterator[str]:
        nonlocal at
        for number, line in source.lines():
            at = number
            yield decoded(line).rstrip("\r\n")

    try:
        for entry in format.read(lines()):
            yield at, entry
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise source.error(at, f"cannot be read as {name}: {failure_text(error)}") from None


FORMATS: Registry[Recognizer] = Registry(
    "dsim.history_formats",
    {name: f"{__name__}:{name}" for name in ("json", "edn", "csv", "jepsen_log")},
    _accept,
)

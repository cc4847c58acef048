"""Tells a history's format by its content, and reads it."""

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from dsim_traces.histories.edn import edn_maps
from dsim_traces.histories.jepsen_log import columns_of, log_entries
from dsim_traces.histories.json_maps import json_lines, json_stream, recorded_lines
from dsim_traces.histories.layouts import assemble, is_client_entry, is_event
from dsim_traces.histories.pairing import History, PairingError, Watch
from dsim_traces.histories.recording_file import MARK
from dsim_traces.histories.table import find_header, table_rows
from dsim_traces.histories.text import decoded
from dsim_traces.log_layouts import first_objects
from dsim_traces.source import Source

_Reader = Callable[[Source], Iterator[tuple[int, Any]]]

_PEEK_BYTES = 1 << 20
_WATCH_EVERY = 4096
_PREAMBLE = re.compile(r"(?:[\s\ufeff]+|(?:;|//|#(?![_:a-zA-Z]))[^\n]*)*+")
# {"type" :invoke} is EDN.
_JSON = re.compile(r'(?:\[\s*)?\{\s*"(?:[^"\\]|\\.)*+(?:"\s*:(?!invoke|nemesis)|"?\Z)')
_EDN = re.compile(r"[{(]|\[[\s,]*(?:[{;#\[\]]|\Z)|#(?:_|[\w./:-]+\s*[{\[(])")


def read_history(source: Source, watch: Watch = None) -> History:
    """`watch` is called every few thousand entries, and may raise to stop the reading."""
    warnings: list[str] = []
    format, reader = _recognize(source, warnings)
    maps = reader(source)
    if watch:
        maps = chain.from_iterable(_watched(maps, watch))
    try:
        with _collector_paused():
            first = next(maps, None)
            if first is None:
                raise source.error(None, "the history is empty: it has no entries")
            history = assemble(chain([first], maps), format, "line")
            return replace(history, warnings=(*history.warnings, *warnings))
    except PairingError as error:
        raise source.error(error.at, error.cause) from None


def is_event_log(source: Source) -> bool:
    """Whether the first MiB is JSON with events, none of which is a client's entry."""
    found = False
    for entry in first_objects(source):
        if is_client_entry(entry):
            return False
        found = found or is_event(entry)
    return found


def _recognize(source: Source, warnings: list[str]) -> tuple[str, _Reader]:
    start = decoded(source.peek(_PEEK_BYTES))
    if not start.strip() and len(start) < _PEEK_BYTES:
        list(source.chunks())  # A gzip file that is cut short says so here.
        raise source.error(None, "the file is empty")
    text = _PREAMBLE.sub("", start, 1)
    if text.startswith(MARK.decode()):
        return "JSON Lines", lambda source: recorded_lines(source, warnings)
    if _JSON.match(text):
        if text.startswith("["):
            return "JSON array", json_stream
        first = text.partition("\n")[0]
        if first.rstrip(" \t,").endswith("}") and first.count("{") == first.count("}"):
            return "JSON Lines", json_lines
        return "JSON", json_stream
    if _EDN.match(text) or not text:
        return "EDN", edn_maps
    if header := find_header(start):
        return "CSV", lambda source: table_rows(source, *header)
    # A log may spend longer than what was peeked on setting up.
    if "jepsen." in start or any(map(columns_of, start.split("\n"))):
        return "Jepsen log", log_entries
    raise source.error(
        start.count("\n", 0, len(start) - len(text)) + 1,
        "not a history. Expected EDN, JSON, JSON Lines, a Jepsen log, or CSV with a header "
        "such as process,f,input,output,call,return",
    )


def _watched(
    maps: Iterator[tuple[int, Any]], watch: Callable[[], None]
) -> Iterator[Iterator[tuple[int, Any]]]:
    for first in maps:
        watch()
        yield chain([first], islice(maps, _WATCH_EVERY - 1))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Reading makes no cycles, so the collector would only walk the growing history."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

"""Reads a history, in whichever format it is."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from dsim_traces.histories import plume
from dsim_traces.histories.circumstances import Circumstances
from dsim_traces.histories.formats import first_line, recognize
from dsim_traces.histories.layouts import assemble, is_client_entry, is_event
from dsim_traces.histories.limits import collector_paused
from dsim_traces.histories.pairing import History, PairingError, Watch
from dsim_traces.log_layouts import first_objects
from dsim_traces.source import Source

_WATCH_EVERY = 4096


def read_history(
    source: Source, watch: Watch = None, circumstances: Circumstances | None = None
) -> History:
    """`watch` is called every few thousand entries, and may raise to stop the reading."""
    if plume.is_plume(start := first_line(source)) or plume.is_awdit(start):
        lines = plume.content_lines(source)
        read = plume.plume_history if plume.is_plume(start) else plume.awdit_history
        with collector_paused():
            return read(source, chain.from_iterable(_watched(lines, watch)) if watch else lines)
    warnings: list[str] = []
    format, reader = recognize(source, warnings)
    maps = reader(source)
    if watch:
        maps = chain.from_iterable(_watched(maps, watch))
    try:
        with collector_paused():
            first = next(maps, None)
            if first is None:
                raise source.error(None, "the history is empty: it has no entries")
            history = assemble(chain([first], maps), format, "line", circumstances)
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


def _watched(
    maps: Iterator[tuple[int, Any]], watch: Callable[[], None]
) -> Iterator[Iterator[tuple[int, Any]]]:
    for first in maps:
        watch()
        yield chain([first], islice(maps, _WATCH_EVERY - 1))

"""Reads the logs of a cluster's nodes, one file for each, as the log of the whole cluster."""

import os
from collections.abc import Iterator, Sequence

from dsim_traces.errors import InputError, UsageError
from dsim_traces.event_log import read_events
from dsim_traces.histories.reading import is_event_log
from dsim_traces.reader import is_trace
from dsim_traces.source import Source
from dsim_traces.steps import Event
from dsim_verify.catalogue import LOG_SUITES, SUITES


class NodeLogs:
    """The events of some files, one file after another. A position is a line of its own file."""

    has_several = True

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        self._current = ""

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError(self._current, line, cause)

    def events(self) -> Iterator[Event]:
        for file in self._files:
            with Source(file) as source:
                self._current = source.name
                yield from read_events(source)


def is_one_cluster(files: Sequence[str]) -> bool:
    """Whether every file is the consensus log of just one node, and each of another."""
    # A pipe cannot be read twice.
    if len(files) < 2 or not all(map(os.path.isfile, files)):
        return False
    nodes = set()
    for file in files:
        try:
            with Source(file) as source:
                if is_trace(source) or not is_event_log(source):
                    return False
                node = _only_node(source)
        except UsageError:  # Checking the file by itself reports this.
            return False
        if node is None or node in nodes:
            return False
        nodes.add(node)
    return True


def _only_node(source: Source) -> str | None:
    names = {name for suite in LOG_SUITES for name in SUITES.load(suite).events}
    node = None
    for event in read_events(source):
        # An acknowledgement may come from a client, or name nobody.
        if event.name in names and event.name != "acknowledge":
            if node not in (None, str(event.node)):
                return None
            node = str(event.node)
    return node

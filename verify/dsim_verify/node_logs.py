"""Reads the logs of a cluster's nodes, one file for each, as the log of the whole cluster."""

from collections.abc import Iterator, Sequence

from dsim_traces.errors import InputError
from dsim_traces.event_log import read_events
from dsim_traces.histories.reading import is_event_log
from dsim_traces.source import Source
from dsim_traces.steps import Event
from dsim_verify.catalogue import LOG_SUITES, SUITES
from dsim_verify.file_groups import have_one_node_each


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
    return have_one_node_each(files, lambda _, source: _nodes_in(source))


def _nodes_in(source: Source) -> Iterator[str]:
    if is_event_log(source):
        names = {name for suite in LOG_SUITES for name in SUITES.load(suite).events}
        names.discard("acknowledge")  # It may come from a client, or name nobody.
        yield from (str(event.node) for event in read_events(source) if event.name in names)

"""Decides whether some files are the logs of different nodes, and so belong together."""

import os
from collections.abc import Callable, Iterable, Sequence

from dsim_traces.errors import UsageError
from dsim_traces.reader import is_trace
from dsim_traces.source import Source

# Given a file's position and its contents, the node of each event that counts.
NodesIn = Callable[[int, Source], Iterable[str | None]]


def have_one_node_each(files: Sequence[str], nodes_in: NodesIn) -> bool:
    """Whether every file is the log of just one node, and each of another."""
    # A pipe cannot be read twice.
    if len(files) < 2 or not all(map(os.path.isfile, files)):
        return False
    if len(set(map(os.path.realpath, files))) < len(files):
        return False
    seen = set()
    for position, file in enumerate(files):
        try:
            with Source(file) as source:
                node = None if is_trace(source) else _only(nodes_in(position, source))
        except UsageError:  # Checking the file by itself reports this.
            return False
        if node is None or node in seen:
            return False
        seen.add(node)
    return True


def _only(nodes: Iterable[str | None]) -> str | None:
    only = None
    for node in nodes:
        if only not in (None, node):
            return None
        only = node
    return only

"""Log matching: logs that share an entry's index and term are identical up to that entry.

It is enough that all copies of an entry have the same value and follow an entry of the same term.
The rest follows by induction on the index, so an append costs one look-up.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry
from dsim_verify.values import differ

LOG_MATCHING = "log matching"


@dataclass(slots=True)
class _Known:
    entry: Entry
    previous: Entry | None


class LogMatching:
    def __init__(self, report: Report, cluster: Cluster, indexes: Retention) -> None:
        self._report = report
        self._known: dict[int, dict[int, _Known]] = indexes.table()
        cluster.on_appended.append(self._appended)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        return coverage(LOG_MATCHING, bool(self._known), "append")

    def value_of(self, entry: Entry) -> bytes | None:
        """The entry's value, as any copy of it has given it."""
        known = self._known.get(entry.at, {}).get(entry.term)
        return known.entry.value if known and entry.value is None else entry.value

    def _appended(self, event: Event, node: Node, entry: Entry) -> None:
        previous = node.log.entries.get(entry.at - 1)
        by_term = self._known.setdefault(entry.at, {})
        known = by_term.get(entry.term)
        if known is None:
            by_term[entry.term] = _Known(entry, previous)
            return
        if known.entry.value is None and entry.value is not None:
            known.entry = entry
        elif differ(known.entry.value, entry.value):
            self._blame(event, "has two different values", known.entry, entry)
        if known.previous is None:
            known.previous = previous
        elif previous and previous.term != known.previous.term:
            problem = "follows two different entries"
            self._blame(event, problem, known.previous, known.entry, previous, entry)

    def _blame(self, event: Event, problem: str, *entries: Entry) -> None:
        self._report(
            LOG_MATCHING,
            event,
            f"Entry {entries[-1].at} of term {entries[-1].term} {problem}.",
            [(entry.position, f"{entry.node} has {entry}") for entry in entries],
        )

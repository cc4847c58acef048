"""One entry is committed at each index, and it is the one that was acknowledged there."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.acknowledgements import ACKNOWLEDGED_DURABILITY
from dsim_verify.consensus.decisions import Decisions
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import STATE_MACHINE_SAFETY
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry
from dsim_verify.raft.log_matching import LogMatching


class Commits:
    def __init__(
        self,
        report: Report,
        cluster: Cluster,
        indexes: Retention,
        matching: LogMatching,
        decisions: Decisions,
    ) -> None:
        self._report = report
        self._matching = matching
        self._decisions = decisions
        self._compared_acknowledged = False
        # In both, an entry's position is that of the commit or the acknowledgement.
        self._committed: dict[int, Entry] = indexes.table()
        self._acknowledged: dict[int, Entry] = indexes.table()
        cluster.committed = self._committed
        cluster.on_appended.append(self._appended)
        cluster.on_committed.append(self._commit)
        cluster.on_acknowledged.append(self._acknowledge)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        durable = self._compared_acknowledged
        return coverage(
            STATE_MACHINE_SAFETY, bool(self._committed), "apply, or append and commit"
        ) + coverage(ACKNOWLEDGED_DURABILITY, durable, "acknowledge, and apply or commit")

    def _commit(self, event: Event, node: Node, entry: Entry) -> None:
        first = self._committed.get(entry.at)
        if first and not first.conflicts_with(entry):
            return
        entry = Entry(entry.at, entry.term, entry.value, node.name, event.position)
        if first:
            verb = "has a snapshot that ends in" if event.name == "snapshot" else "committed"
            self._report(
                STATE_MACHINE_SAFETY,
                event,
                f"Two different entries were committed at index {entry.at}.",
                [
                    (first.position, f"{first.node} committed {first}"),
                    (event.position, f"{node.name} {verb} {entry}"),
                ],
            )
        else:
            self._decide(event, entry)
        if acknowledged := self._acknowledged.get(entry.at):
            self._compare(event, acknowledged, entry, "committed")

    def _appended(self, event: Event, _: Node, entry: Entry) -> None:
        """A snapshot, or a copy with no value, may have been the first to show the commit."""
        committed = self._committed.get(entry.at)
        if committed and committed.value is None and committed.term == entry.term:
            self._decide(event, committed)

    def _decide(self, event: Event, entry: Entry) -> None:
        if entry.value is None:
            entry = entry._replace(value=self._matching.value_of(entry))
        self._committed[entry.at] = entry
        evidence = entry.position, f"{entry.node} committed {entry}"
        self._decisions.decide(event, entry.at, entry.value, evidence)

    def _acknowledge(self, event: Event, node: Node, entry: Entry, _: int | None) -> None:
        entry = Entry(entry.at, entry.term, entry.value, node.name, event.position)
        self._compare(event, self._acknowledged.setdefault(entry.at, entry), entry, "acknowledged")
        if committed := self._committed.get(entry.at):
            self._compare(event, entry, committed, "committed")

    def _compare(self, event: Event, acknowledged: Entry, other: Entry, verb: str) -> None:
        self._compared_acknowledged |= verb == "committed"
        if not acknowledged.conflicts_with(other):
            return
        told = (acknowledged.position, f"{acknowledged.node} acknowledged {acknowledged}")
        self._report(
            ACKNOWLEDGED_DURABILITY,
            event,
            f"An entry was acknowledged at index {other.at}, and another was {verb} there.",
            [told, (other.position, f"{other.node} {verb} {other}")],
        )

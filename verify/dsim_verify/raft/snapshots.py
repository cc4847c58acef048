"""A snapshot has the term of the last entry that it covers (7).

A leader's snapshot may rightly replace an entry of another term. So a node's own entry counts
against its snapshot only if the node has committed it, or holds a later entry of the snapshot's
term: by log matching, the leader of that term then had the node's entry too.
"""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster

SNAPSHOT_TERMS = "snapshots have their entry's term"


class SnapshotTerms:
    """It comes before the `Cluster`, which drops the entries that a snapshot covers."""

    def __init__(self, report: Report, cluster: Cluster) -> None:
        self._report = report
        self._nodes = cluster.nodes
        self._compared = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"snapshot": self._snapshot}

    def finish(self) -> Findings:
        return coverage(SNAPSHOT_TERMS, self._compared, "snapshot and append")

    def _snapshot(self, event: Event) -> None:
        index, term = event.fields["index"], event.fields["term"]
        node = self._nodes.get(str(event.node))
        if node is None or (held := node.log.entries.get(index)) is None:
            return
        log = node.log
        if held.term == term:
            self._compared = True
        elif index <= log.committed or any(
            log.entries[later].term == term for later in range(index + 1, log.last + 1)
        ):
            self._report(
                SNAPSHOT_TERMS,
                event,
                f"{node.name}'s snapshot gives entry {index} term {term}, "
                f"and that entry has term {held.term}.",
                [
                    (held.position, f"{node.name} has {held}"),
                    (event.position, f"{node.name} has a snapshot up to it, with term {term}"),
                ],
            )

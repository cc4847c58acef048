"""A follower keeps the entries that it has taken, unless a leader replaces them (5.3).

No leader replaces an entry of its own term, or one that the follower knows to be committed. A
crash may take entries that were not yet on disk, and no event says which were. So those losses
are judged by `Quorums`, which sees whether a commit rested on them.
"""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry
from dsim_verify.raft.losses import Loss, Losses

ENTRIES_KEPT = "followers keep their entries"


class KeptEntries:
    def __init__(self, report: Report, cluster: Cluster, losses: Losses) -> None:
        self._report = report
        # The last term that each node led.
        self._led: dict[str | None, int] = {}
        self._checked = False
        cluster.on_appended.append(self._appended)
        losses.listeners.append(self._lost)

    def handlers(self) -> Mapping[str, Handler]:
        return {"leader": self._leader}

    def finish(self) -> Findings:
        return coverage(ENTRIES_KEPT, self._checked, "follower, and a follower's append")

    def _leader(self, event: Event) -> None:
        self._led[event.node] = event.fields["term"]

    def _appended(self, _: Event, node: Node, entry: Entry) -> None:
        self._checked |= node.announces_step_downs and node.leads_since is None

    def _lost(self, now: Event, loss: Loss) -> None:
        node = loss.node
        if loss.was_recovering or not node.announces_step_downs:
            return
        if self._led.get(node.name, -1) >= loss.term:
            return  # What it made itself, it may never have sent.
        for entry in loss.entries:
            if entry.at <= loss.committed:
                why = "it had committed"
            elif entry.term == loss.term and not _is_replaced(node, entry, loss):
                why = "came from the leader of its current term"
            else:
                continue
            message = f"{node.name} dropped entry {entry.at}, which {why}."
            self._report(ENTRIES_KEPT, now, message, loss.evidence(entry))
            return


def _is_replaced(node: Node, entry: Entry, loss: Loss) -> bool:
    """An entry of a later term in its place shows a leader that the node was slow to announce."""
    first = node.log.entries.get(loss.entries[0].at)
    return first is not None and first.term > entry.term

"""A committed entry is on a quorum and stays there, so that nobody can be elected without it.

Where the servers are not known, those that ever held the entry stand in for them: a majority of
the cluster is no fewer than a majority of these. Logs from several machines do not say what came
first, so there a loss counts only if the node never got the entry back.
"""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.membership import Membership
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.completeness import LEADER_COMPLETENESS
from dsim_verify.raft.log import Entry, Log
from dsim_verify.raft.losses import Loss, Losses

ON_A_QUORUM = "committed entries stay on a quorum"


class Quorums:
    """It is made after `Commits`, which notes each commit in the cluster's table."""

    def __init__(
        self,
        report: Report,
        cluster: Cluster,
        indexes: Retention,
        members: Membership,
        losses: Losses,
    ) -> None:
        self._report = report
        self._cluster = cluster
        self._members = members
        self._unsettled = losses.unsettled
        self._lost: dict[int, list[tuple[Entry, Loss]]] = indexes.table()
        self._highest_commit = 0
        # Some systems log only the entries that a leader makes.
        self._has_copies = False
        self._first_to_append: dict[int, Entry] = indexes.table()
        cluster.on_appended.append(self._appended)
        cluster.on_commit_index.append(self._committed)
        losses.listeners.append(self._lose)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        if not self._cluster.one_timeline:
            for index, lost in self._lost.items():
                if committed := self._cluster.committed.get(index):
                    self._count(lost[-1][1].event, committed)
        checked = self._has_copies and self._highest_commit > 0
        return coverage(ON_A_QUORUM, checked, "commit or apply, and append on every node")

    def _appended(self, _: Event, node: Node, entry: Entry) -> None:
        if not self._has_copies:
            first = self._first_to_append.setdefault(entry.at, entry)
            self._has_copies = first.term == entry.term and first.node != node.name

    def _committed(self, event: Event, node: Node, entry: Entry, term: int | None) -> None:
        if entry.at <= self._highest_commit:
            return
        self._highest_commit = entry.at
        if self._cluster.one_timeline and (committed := self._cluster.committed.get(entry.at)):
            self._count(event, committed)
            if self._has_copies and self._members.servers and entry.term < node.term:
                self._look_for_rival(event, committed)

    def _lose(self, now: Event, loss: Loss) -> None:
        for entry in loss.entries:
            self._lost.setdefault(entry.at, []).append((entry, loss))
            committed = self._cluster.committed.get(entry.at)
            if self._cluster.one_timeline and committed and committed.term == entry.term:
                self._count(now, committed)

    def _holds(self, node: Node, entry: Entry) -> bool:
        return node.log.may_hold(entry) or node.name in self._unsettled

    def _count(self, event: Event, entry: Entry) -> None:
        if not self._has_copies:
            return
        holders = [node.name for node in self._cluster.nodes.values() if self._holds(node, entry)]
        losers = {
            loss.node.name: loss.evidence(copy)
            for copy, loss in self._lost.get(entry.at, ())
            if copy.term == entry.term and loss.node.name not in holders
        }
        needed = max(self._members.majority, (len(holders) + len(losers)) // 2 + 1)
        if len(holders) >= needed:
            return
        where = f"only on {', '.join(sorted(holders))}" if holders else "on no node"
        self._report(
            ON_A_QUORUM,
            event,
            f"Entry {entry.at} is committed, yet it is {where}. A quorum is at least {needed}.",
            [
                (entry.position, f"{entry.node} committed {entry}"),
                *(item for evidence in losers.values() for item in evidence),
            ],
        )

    def _look_for_rival(self, event: Event, entry: Entry) -> None:
        """Copies do not protect an entry of an earlier term (figure 8)."""
        nodes = [node for node in self._cluster.nodes.values() if node.name not in self._unsettled]
        ends = {node.name: end for node in nodes if (end := _end(node.log)) is not None}
        for node in nodes:
            if node.name not in ends or node.log.may_hold(entry):
                continue
            voters = sorted(name for name, end in ends.items() if end <= ends[node.name])
            if len(voters) >= self._members.majority:
                last = node.log.entries[node.log.last]
                self._report(
                    LEADER_COMPLETENESS,
                    event,
                    f"Entry {entry.at} is committed, yet {node.name} lacks it and can still be "
                    f"elected by {', '.join(voters)}.",
                    [
                        (last.position, f"{node.name} has a log that ends in {last}"),
                        (entry.position, f"{entry.node} committed {entry}"),
                    ],
                )


def _end(log: Log) -> tuple[int, int] | None:
    """What a voter compares (5.4.1), if the events have shown it."""
    last = log.entries.get(log.last)
    return None if last is None else (last.term, last.at)

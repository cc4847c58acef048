"""Leader append-only: a leader never overwrites or deletes entries in its log."""

from collections.abc import Mapping
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry

LEADER_APPEND_ONLY = "leader append-only"


class _Drop(NamedTuple):
    event: Event
    entry: Entry
    term: int
    leads_since: int


class LeaderAppendOnly:
    """Where step-downs go untold, a node that drops an entry may have been deposed by then.

    So the drop is held against it only once it makes a new entry in that same term.
    """

    def __init__(self, report: Report, cluster: Cluster) -> None:
        self._report = report
        self._nodes = cluster.nodes
        self._suspects: dict[str, _Drop] = {}
        # For each node, the term and index of the last entry that it made as leader.
        self._newest: dict[str, tuple[int, int]] = {}
        cluster.on_dropping.append(self._dropping)
        cluster.on_appended.append(self._appended)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        announced = any(node.announces_step_downs for node in self._nodes.values())
        for name, drop in self._suspects.items():
            if announced and self._nodes[name].leads_since == drop.leads_since:
                self._blame(drop)
        checked = announced and bool(self._newest)
        return coverage(LEADER_APPEND_ONLY, checked, "leader, follower and append")

    def _dropping(self, event: Event, node: Node, entry: Entry) -> None:
        if node.leads_since is None:
            return
        drop = _Drop(event, entry, node.term, node.leads_since)
        rewrites_own = event.name == "append" and event.fields["term"] == entry.term == node.term
        if node.announces_step_downs or rewrites_own:
            self._blame(drop)
        else:
            self._suspects[node.name] = drop

    def _appended(self, event: Event, node: Node, entry: Entry) -> None:
        made = (entry.term, entry.at)
        if node.leads_since is None or entry.term != node.term:
            return
        if made > self._newest.get(node.name, (-1, -1)):
            self._newest[node.name] = made
            drop = self._suspects.pop(node.name, None)
            if drop and drop.leads_since == node.leads_since:
                self._blame(drop)

    def _blame(self, drop: _Drop) -> None:
        event, entry = drop.event, drop.entry
        verb = "overwrote" if event.name == "append" else "deleted"
        self._report(
            LEADER_APPEND_ONLY,
            event,
            f"{event.node} {verb} entry {entry.at} while leader of term {drop.term}.",
            [
                (drop.leads_since, f"{event.node} became leader"),
                (entry.position, f"{event.node} appended {entry}"),
                (event.position, f"{event.node} {verb} it"),
            ],
        )

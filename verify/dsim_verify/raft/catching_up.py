"""A leader brings every follower that it can reach up to date (5.3, 7).

A follower that is stuck, on a log that differs or behind a snapshot, stops the cluster only once
it is needed for a bare quorum. This finds it while the others still commit without it.

The clock runs within one calm and under one leader, from that leader's first commit. Looking for
the place where two logs agree shows in no event, and may take a heartbeat for each entry.
"""

from collections.abc import Mapping
from typing import NamedTuple

from dsim_traces.durations import format_time
from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry

FOLLOWERS_CATCH_UP = "followers catch up"

# As shares of the calm's bound, which is 90 to 180 heartbeats: the time that any follower gets,
# and the time for each entry that the leader may have to step back over.
_PATIENCE = 1 / 2
_PER_ENTRY = 1 / 64
# A snapshot may go untold, but the entries after it do not.
_LEAST_COMMITS = 8


class _Wait(NamedTuple):
    """Since `commit`, a follower has lacked `entry`, and its log has ended in `end`."""

    commit: Event
    entry: Entry
    end: tuple[int, Entry | None]
    due: float
    number: int


class CatchingUp:
    def __init__(self, report: Report, cluster: Cluster) -> None:
        self._report = report
        self._nodes = cluster.nodes
        self._calm: Event | None = None
        self._calm_nodes: list[str] = []
        self._waits: dict[str, _Wait] = {}
        self._elected_with = self._commits = 0
        self._first_commit_time: float | None = None
        self._has_follower_appends = self._checked = False
        cluster.on_elected.append(self._elected)
        cluster.on_appended.append(self._appended)
        cluster.on_commit_index.append(self._committed)

    def handlers(self) -> Mapping[str, Handler]:
        return {"calm": self._change, "unsettled": self._change}

    def finish(self) -> Findings:
        return coverage(FOLLOWERS_CATCH_UP, self._checked, "a long calm, with append and commit")

    def _change(self, event: Event) -> None:
        names, bound = event.fields.get("nodes"), event.fields.get("bound")
        is_calm = event.name == "calm" and isinstance(names, list) and type(bound) is int
        self._calm = event if is_calm else None
        self._calm_nodes = list(map(str, event.fields["nodes"])) if is_calm else []
        self._start_again()

    def _elected(self, _: Event, node: Node) -> None:
        self._elected_with = node.log.last
        self._start_again()

    def _start_again(self) -> None:
        self._waits.clear()
        self._first_commit_time = None

    def _appended(self, _: Event, node: Node, entry: Entry) -> None:
        self._has_follower_appends |= node.leads_since is None

    def _committed(self, event: Event, leader: Node, entry: Entry, _: int | None) -> None:
        calm, now = self._calm, event.time
        if calm is None or now is None or not self._has_follower_appends:
            return
        if leader.leads_since is None or leader.name not in self._calm_nodes:
            return
        bound = calm.fields["bound"]
        self._commits += 1
        if self._first_commit_time is None:
            self._first_commit_time = now
        self._checked |= now - self._first_commit_time > bound * _PATIENCE
        for name in self._calm_nodes:
            node = self._nodes.get(name)
            if node is None or node.log.may_hold(entry):
                self._waits.pop(name, None)
                continue
            log, wait = node.log, self._waits.get(name)
            end = log.last, log.entries.get(log.last)
            if wait is None or not _is_same(wait.end, end):
                steps_back = max(0, self._elected_with - log.committed)
                due = now + bound * (_PATIENCE + steps_back * _PER_ENTRY)
                self._waits[name] = _Wait(event, entry, end, due, self._commits)
            elif now > wait.due and self._commits >= wait.number + _LEAST_COMMITS:
                self._blame(event, calm, name, wait, now - (wait.commit.time or 0))

    def _blame(self, event: Event, calm: Event, name: str, wait: _Wait, waited: float) -> None:
        last_index, last = wait.end
        self._report(
            FOLLOWERS_CATCH_UP,
            event,
            f"{name} can reach the leader {event.node}, yet its log has ended at index "
            f"{last_index} for {format_time(waited)}, while the others went on.",
            [
                (calm.position, f"{', '.join(self._calm_nodes)} became calm"),
                *([(last.position, f"{name} has {last}")] if last else []),
                (wait.commit.position, f"{event.node} committed {wait.entry}"),
                (event.position, f"{event.node} committed index {event.fields['index']}"),
            ],
        )


def _is_same(one: tuple[int, Entry | None], other: tuple[int, Entry | None]) -> bool:
    """Taking the same snapshot again is no progress."""
    return one[0] == other[0] and (one[1] and one[1].term) == (other[1] and other[1].term)

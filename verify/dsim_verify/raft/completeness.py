"""Leader completeness: the leaders of all later terms hold an entry that was committed.

The same goes for an entry that was acknowledged. Such entries lie on one log (state-machine
safety), and a log that holds one of them holds all before it (log matching). So each leader is
compared with just one: the highest from a term before its own. Either may be announced first.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.acknowledgements import ACKNOWLEDGED_DURABILITY
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster, Node
from dsim_verify.raft.log import Entry, Run, run_at

LEADER_COMPLETENESS = "leader completeness"

_TERM = attrgetter("term")


@dataclass(slots=True)
class _Tenure:
    """A leader, and its log at the moment of its election."""

    term: int
    node: Node
    event: Event
    last: int | None
    last_run: Run | None
    first_own_index: int | None = None


class _Promise(NamedTuple):
    """Every leader after `term` must hold `entry`."""

    term: int
    entry: Entry
    event: Event


class _Promises:
    """The promises that no other implies. Their terms and their indexes both ascend."""

    def __init__(self, name: str, verb: str) -> None:
        self.name = name
        self.verb = verb
        self.kept: list[_Promise] = []

    def binding(self, term: int) -> _Promise | None:
        place = bisect_left(self.kept, term, key=_TERM)
        return self.kept[place - 1] if place else None

    def add(self, term: int, entry: Entry, event: Event) -> bool:
        kept = self.kept
        start = end = bisect_right(kept, term, key=_TERM)
        if start and kept[start - 1].entry.at >= entry.at:
            return False
        if start and kept[start - 1].term == term:
            start -= 1
        while end < len(kept) and kept[end].entry.at <= entry.at:
            end += 1
        kept[start:end] = [_Promise(term, entry, event)]
        return True


class LeaderCompleteness:
    def __init__(self, report: Report, cluster: Cluster, terms: Retention) -> None:
        self._report = report
        # Logs from several machines are judged at the end, when all their habits are known.
        self._live = cluster.one_timeline
        self._tenures: list[_Tenure] = []
        self._without_own_entry: dict[str, _Tenure] = {}
        self._commits = _Promises(LEADER_COMPLETENESS, "committed")
        self._acknowledgements = _Promises(ACKNOWLEDGED_DURABILITY, "acknowledged")
        self._has_leaders = self._has_first_index = self._has_follower_appends = False
        cluster.on_elected.append(self._elected)
        cluster.on_appended.append(self._appended)
        cluster.on_commit_index.append(self._committed)
        cluster.on_acknowledged.append(self._acknowledged)
        terms.listeners.append(self._forget)

    def handlers(self) -> Mapping[str, Handler]:
        return {}

    def finish(self) -> Findings:
        for tenure in self._tenures:
            self._judge(tenure)
        checked = self._has_leaders and bool(self._commits.kept)
        needs = "leader, append, and commit with a term or by a leader"
        findings = coverage(LEADER_COMPLETENESS, checked, needs)
        has_rivals = len({tenure.node.name for tenure in self._tenures}) > 1
        if checked and has_rivals and not self._has_follower_appends and not self._live:
            warning = "leader completeness is checked only in part: no follower logs an append"
            findings += Findings(warnings=(warning,))
        return findings

    def _elected(self, event: Event, node: Node) -> None:
        self._has_leaders = True
        log = node.log
        last = None if log.last_at_start is None else log.last
        tenure = _Tenure(node.term, node, event, last, log.last_run)
        insort(self._tenures, tenure, key=_TERM)
        self._without_own_entry[node.name] = tenure
        if self._live:
            self._judge(tenure)

    def _appended(self, event: Event, node: Node, entry: Entry) -> None:
        if entry.at <= 1:
            self._has_first_index = True
        if node.leads_since is None or entry.term != node.term:
            self._has_follower_appends = True
        elif tenure := self._without_own_entry.pop(node.name, None):
            tenure.first_own_index = entry.at
            if self._live:
                self._judge(tenure, event)

    def _committed(self, event: Event, _: Node, entry: Entry, term: int | None) -> None:
        self._promise(self._commits, event, entry, term)

    def _acknowledged(self, event: Event, _: Node, entry: Entry, term: int | None) -> None:
        self._promise(self._acknowledgements, event, entry, term)

    def _promise(self, promises: _Promises, event: Event, entry: Entry, term: int | None) -> None:
        if term is None:
            return
        term = max(term, entry.term)
        if promises.add(term, entry, event) and self._live:
            for tenure in self._tenures[bisect_right(self._tenures, term, key=_TERM) :]:
                self._judge(tenure)

    def _judge(self, tenure: _Tenure, now: Event | None = None) -> None:
        for promises in (self._commits, self._acknowledgements):
            promise = promises.binding(tenure.term)
            if promise and (lack := self._lack(tenure, promise.entry)):
                leader, made = tenure.node.name, promise.event
                self._report(
                    promises.name,
                    now or max(tenure.event, made, key=attrgetter("position")),
                    f"{leader} leads term {tenure.term} without entry {promise.entry.at}, "
                    f"which was {promises.verb} by term {promise.term}.",
                    [
                        (made.position, f"{made.node} {promises.verb} {promise.entry}"),
                        (tenure.event.position, f"{leader} became leader {lack}"),
                    ],
                )

    def _lack(self, tenure: _Tenure, entry: Entry) -> str | None:
        """How the leader's log is known to lack the entry, if it is."""
        # Some systems log only the entries that a leader makes, and those show little of a log.
        if self._has_follower_appends:
            last = tenure.node.log.last_at_start if tenure.last is None else tenure.last
            if last is None and self._has_first_index:
                last = 0
            if last is not None and last < entry.at:
                return f"with a log that ends at index {last}" if last > 0 else "with an empty log"
            run = run_at(tenure.last_run, entry.at)
            if run and run.term != entry.term:
                return f"with an entry of term {run.term} at index {entry.at}"
        if tenure.first_own_index is not None and tenure.first_own_index <= entry.at:
            return f"and put its first entry at index {tenure.first_own_index}"
        return None

    def _forget(self, kept_from: int) -> None:
        del self._tenures[: bisect_left(self._tenures, kept_from, key=_TERM)]
        for promises in (self._commits, self._acknowledgements):
            del promises.kept[: max(0, bisect_left(promises.kept, kept_from, key=_TERM) - 1)]

"""A node's term never goes back, even over a restart (figure 2, persistent state).

Many systems announce a term before they save it, and a crash in between harms nobody. So over a
restart, a term binds a node only if it acted in it. Only each node's own order matters.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.cluster import Cluster

TERMS_NEVER_GO_BACK = "terms never go back"

_DEEDS = {
    "follower": "was a follower",
    "candidate": "was a candidate",
    "leader": "was leader",
    "vote": "voted",
    "commit": "committed",
    "append": "held an entry that was made",
}


class _Mark(NamedTuple):
    term: int = -1
    position: int = 0
    event_name: str = ""


_NEVER = _Mark()


@dataclass(slots=True)
class _Marks:
    """The highest terms in which one node did each of these."""

    announced: _Mark = _NEVER
    acted: _Mark = _NEVER
    # A vote is logged once it is durable, by when the node may have announced a later term.
    elected: _Mark = _NEVER
    # Where it restarted, if it has announced no role since.
    restart: int | None = None


class Terms:
    def __init__(self, report: Report, cluster: Cluster) -> None:
        self._report = report
        self._cluster = cluster
        self._marks: dict[str, _Marks] = {}
        self._compared = False
        self._doubt: tuple[str, ...] = ()

    def handlers(self) -> Mapping[str, Handler]:
        return {
            **dict.fromkeys(("follower", "candidate", "leader"), self._role),
            "vote": self._vote,
            "commit": self._commit,
            "restart": self._restart,
        }

    def finish(self) -> Findings:
        found = coverage(TERMS_NEVER_GO_BACK, self._compared, "two roles or votes of one node")
        # If the term was never saved, another seed shows the node to act in it.
        if self._cluster.one_timeline:
            return found + Findings(warnings=self._doubt)
        return found + Findings(undecided=self._doubt)

    def _of(self, event: Event) -> _Marks:
        name = str(event.node)
        return self._marks.get(name) or self._marks.setdefault(name, _Marks())

    def _role(self, event: Event) -> None:
        marks, now = self._of(event), _mark(event)
        self._require(event, marks, marks.acted)
        if marks.restart is not None:
            node = self._cluster.nodes.get(str(event.node))
            if last := node and node.log.entries.get(node.log.last):
                self._require(event, marks, _Mark(last.term, last.position, "append"))
        elif now.term > 0:  # Only a boot gives term 0, and one with an empty disk is no restart.
            self._require(event, marks, marks.announced)
        if max(marks.acted.term, 0) <= now.term < marks.announced.term and not self._doubt:
            self._doubt = (
                f"{event.node} announced term {marks.announced.term} and later term {now.term}, "
                "which is safe only if it crashed before it sent anything in the higher one. Log "
                "a new term once it is durable",
            )
        marks.announced, marks.restart = now, None
        if event.name == "leader":
            marks.acted, marks.elected = max(marks.acted, now), max(marks.elected, now)

    def _vote(self, event: Event) -> None:
        marks, now = self._of(event), _mark(event)
        self._require(event, marks, marks.elected)
        marks.acted, marks.elected = max(marks.acted, now), max(marks.elected, now)

    def _commit(self, event: Event) -> None:
        term, marks = event.fields.get("term"), self._of(event)
        if term is not None and term > marks.acted.term:
            marks.acted = _mark(event)

    def _restart(self, event: Event) -> None:
        self._of(event).restart = event.position

    def _require(self, event: Event, marks: _Marks, earlier: _Mark) -> None:
        self._compared |= earlier.term >= 0
        node, term = event.node, event.fields["term"]
        if term >= earlier.term:
            return
        evidence = [
            (earlier.position, f"{node} {_DEEDS[earlier.event_name]} in term {earlier.term}"),
            *([] if marks.restart is None else [(marks.restart, f"{node} restarted")]),
            (event.position, f"{node} {_DEEDS[event.name]} in term {term}"),
        ]
        message = f"{node} went back from term {earlier.term} to term {term}."
        self._report(TERMS_NEVER_GO_BACK, event, message, evidence)
        marks.announced = _NEVER


def _mark(event: Event) -> _Mark:
    return _Mark(event.fields["term"], event.position, event.name)

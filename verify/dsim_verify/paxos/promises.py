"""Promises kept: no acceptor accepts below a ballot that it has promised, whatever came between.

Nor does it promise a lower one, which is the first sign that it has forgotten a promise.
It looks only at each node's own order. Accepting a ballot promises it for that slot.
"""

from bisect import bisect_right
from collections.abc import Mapping
from operator import attrgetter, itemgetter
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.paxos.ballots import Ballot, Ballots, named

PROMISES_KEPT = "promises kept"
PROMISES_NEVER_GO_BACK = "promises never go back"

_FIRST_INDEX = itemgetter(0)


class BallotFloor(NamedTuple):
    """The lowest ballot that a node may still accept, set by a promise or by accepting."""

    first_index: int
    ballot: Ballot
    position: int
    verb: str


class Promises:
    def __init__(self, report: Report, indexes: Retention, ballots: Ballots) -> None:
        self._report = report
        self._ballots = ballots
        # By index, then by node: the highest floor for that slot alone.
        self._single: dict[int, dict[str | None, BallotFloor]] = indexes.table()
        # By node: floors for every slot from one on. Both index and ballot rise along a list.
        self._onward: dict[str | None, list[BallotFloor]] = {}
        self.has_promises = self._has_accepts = self._compared_promises = False
        indexes.listeners.append(self._forget)

    def handlers(self) -> Mapping[str, Handler]:
        return {"promise": self._promise, "accept": self._accept}

    def finish(self) -> Findings:
        checked = self.has_promises and self._has_accepts
        return coverage(PROMISES_KEPT, checked, "promise and accept") + coverage(
            PROMISES_NEVER_GO_BACK, self._compared_promises, "two promises of one node"
        )

    def floor(self, node: str | None, index: int) -> BallotFloor | None:
        """The highest ballot that the node has promised for the slot so far."""
        floors = self._covering(node, index), self._single.get(index, {}).get(node)
        return max(filter(None, floors), key=attrgetter("ballot"), default=None)

    def _promise(self, event: Event) -> None:
        self.has_promises = True
        ballot = self._ballots.of(event)
        index, first = event.fields.get("index"), event.fields.get("from_index")
        if index is None:
            self._require_rise(event, ballot, self._covering(event.node, first or 0))
            self._raise_floor_onward(
                event.node, BallotFloor(first or 0, ballot, event.position, "promised")
            )
        elif first is None:
            self._require_rise(event, ballot, self.floor(event.node, index))
            self._raise_floor(event.node, BallotFloor(index, ballot, event.position, "promised"))
        else:
            raise EventError(event.position, 'a "promise" has "index" or "from_index", not both')

    def _require_rise(self, event: Event, ballot: Ballot, floor: BallotFloor | None) -> None:
        if floor is None:
            return
        self._compared_promises = True
        if ballot < floor.ballot:
            node, earlier = event.node, f"{floor.verb} ballot {named(floor.ballot)}"
            self._report(
                PROMISES_NEVER_GO_BACK,
                event,
                f"{node} promised ballot {named(ballot)} after it had {earlier}.",
                [
                    (floor.position, f"{node} {earlier}"),
                    (event.position, f"{node} promised ballot {named(ballot)}"),
                ],
            )

    def _accept(self, event: Event) -> None:
        self._has_accepts = True
        node, index, ballot = event.node, event.fields["index"], self._ballots.of(event)
        highest = self._raise_floor(node, BallotFloor(index, ballot, event.position, "accepted"))
        for floor in (self._covering(node, index), highest):
            if floor is not None and ballot < floor.ballot:
                self._report(
                    PROMISES_KEPT,
                    event,
                    f"{node} accepted ballot {named(ballot)} at index {index} "
                    f"after it had {floor.verb} ballot {named(floor.ballot)}.",
                    [
                        (floor.position, f"{node} {floor.verb} ballot {named(floor.ballot)}"),
                        (event.position, f"{node} accepted ballot {named(ballot)}"),
                    ],
                )

    def _raise_floor(self, node: str | None, floor: BallotFloor) -> BallotFloor:
        by_node = self._single.setdefault(floor.first_index, {})
        known = by_node.get(node)
        if known is None or floor.ballot > known.ballot:
            known = by_node[node] = floor
        return known

    def _covering(self, node: str | None, index: int) -> BallotFloor | None:
        floors = self._onward.get(node, ())
        place = bisect_right(floors, index, key=_FIRST_INDEX)
        return floors[place - 1] if place else None

    def _raise_floor_onward(self, node: str | None, floor: BallotFloor) -> None:
        known = self._covering(node, floor.first_index)
        if known is not None and known.ballot >= floor.ballot:
            return
        floors = self._onward.setdefault(node, [])
        start = end = bisect_right(floors, floor.first_index - 1, key=_FIRST_INDEX)
        while end < len(floors) and floors[end].ballot <= floor.ballot:
            end += 1
        floors[start:end] = [floor]

    def _forget(self, kept_from: int) -> None:
        for floors in self._onward.values():
            del floors[: max(0, bisect_right(floors, kept_from, key=_FIRST_INDEX) - 1)]

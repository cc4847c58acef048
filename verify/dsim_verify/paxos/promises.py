"""Promises kept: no acceptor accepts below a ballot that it has promised, whatever came between.

It looks only at each node's own order. Accepting a ballot promises it for that slot.
"""

from bisect import bisect_right
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.paxos.ballots import Ballot, Ballots, named

PROMISES_KEPT = "promises kept"

_FIRST_INDEX = itemgetter(0)


class RangePromise(NamedTuple):
    first_index: int
    ballot: Ballot
    position: int
    verb: str


class Promises:
    def __init__(self, report: Report, indexes: Retention, ballots: Ballots) -> None:
        self._report = report
        self._ballots = ballots
        # By index, then by node: the highest pledge for that slot alone.
        self._single: dict[int, dict[str | None, RangePromise]] = indexes.table()
        # By node: pledges for every slot from one on. Both index and ballot rise along a list.
        self._onward: dict[str | None, list[RangePromise]] = {}
        self._has_promises = self._has_accepts = False
        indexes.listeners.append(self._forget)

    def handlers(self) -> Mapping[str, Handler]:
        return {"promise": self._promise, "accept": self._accept}

    def finish(self) -> Findings:
        checked = self._has_promises and self._has_accepts
        return coverage(PROMISES_KEPT, checked, "promise and accept")

    def _promise(self, event: Event) -> None:
        self._has_promises = True
        ballot = self._ballots.of(event)
        index, first = event.fields.get("index"), event.fields.get("from_index")
        if index is None:
            self._pledge_onward(
                event.node, RangePromise(first or 0, ballot, event.position, "promised")
            )
        elif first is None:
            self._pledge(event.node, RangePromise(index, ballot, event.position, "promised"))
        else:
            raise EventError(event.position, 'a "promise" has "index" or "from_index", not both')

    def _accept(self, event: Event) -> None:
        self._has_accepts = True
        node, index, ballot = event.node, event.fields["index"], self._ballots.of(event)
        highest = self._pledge(node, RangePromise(index, ballot, event.position, "accepted"))
        for pledge in (self._covering(node, index), highest):
            if pledge is not None and ballot < pledge.ballot:
                self._report(
                    PROMISES_KEPT,
                    event,
                    f"{node} accepted ballot {named(ballot)} at index {index} "
                    f"after it had {pledge.verb} ballot {named(pledge.ballot)}.",
                    [
                        (pledge.position, f"{node} {pledge.verb} ballot {named(pledge.ballot)}"),
                        (event.position, f"{node} accepted ballot {named(ballot)}"),
                    ],
                )

    def _pledge(self, node: str | None, pledge: RangePromise) -> RangePromise:
        by_node = self._single.setdefault(pledge.first_index, {})
        known = by_node.get(node)
        if known is None or pledge.ballot > known.ballot:
            known = by_node[node] = pledge
        return known

    def _covering(self, node: str | None, index: int) -> RangePromise | None:
        pledges = self._onward.get(node, ())
        place = bisect_right(pledges, index, key=_FIRST_INDEX)
        return pledges[place - 1] if place else None

    def _pledge_onward(self, node: str | None, pledge: RangePromise) -> None:
        known = self._covering(node, pledge.first_index)
        if known is not None and known.ballot >= pledge.ballot:
            return
        pledges = self._onward.setdefault(node, [])
        start = end = bisect_right(pledges, pledge.first_index - 1, key=_FIRST_INDEX)
        while end < len(pledges) and pledges[end].ballot <= pledge.ballot:
            end += 1
        pledges[start:end] = [pledge]

    def _forget(self, kept_from: int) -> None:
        for pledges in self._onward.values():
            del pledges[: max(0, bisect_right(pledges, kept_from, key=_FIRST_INDEX) - 1)]

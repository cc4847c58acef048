"""A leader has the votes of a majority in its own term (5.2)."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.membership import NEEDS_MEMBERS, Membership
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.raft.elections import Elections

ELECTED_BY_QUORUM = "elected by a quorum"


class Votes:
    """A leader's vote for itself counts whether or not it is logged."""

    def __init__(
        self, report: Report, terms: Retention, elections: Elections, members: Membership
    ) -> None:
        self._report = report
        self._terms = terms
        self._votes = elections.votes
        self._members = members
        self._has_votes_for_others = self._counted = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"vote": self._vote, "leader": self._leader}

    def finish(self) -> Findings:
        return coverage(ELECTED_BY_QUORUM, self._counted, f"leader and vote, in {NEEDS_MEMBERS}")

    def _vote(self, event: Event) -> None:
        self._has_votes_for_others |= str(event.fields["candidate"]) != event.node

    def _leader(self, event: Event) -> None:
        if not (self._members.servers and self._has_votes_for_others):
            return
        self._counted = True
        leader, term, needed = str(event.node), event.fields["term"], self._members.majority
        others = [
            (cast[leader], f"{node} voted for {leader}")
            for node, cast in self._votes.get(term, {}).items()
            if leader in cast and node != leader
        ]
        if len(others) + 1 < needed and not self._terms.finish().undecided:
            self._report(
                ELECTED_BY_QUORUM,
                event,
                f"{leader} leads term {term} with {len(others) + 1} of the {needed} votes "
                "that it needs.",
                [*others, (event.position, f"{leader} became leader")],
            )

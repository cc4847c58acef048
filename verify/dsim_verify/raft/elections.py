"""Election safety, and the rule that it rests on: one vote a term."""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage

ELECTION_SAFETY = "election safety"
ONE_VOTE_PER_TERM = "one vote a term"


class Elections:
    def __init__(self, report: Report, terms: Retention) -> None:
        self._report = report
        self._leaders: dict[int, tuple[str, int]] = terms.table()
        # By term, then by voter, then by candidate: where the vote was first seen.
        self.votes: dict[int, dict[str, dict[str, int]]] = terms.table()
        self._has_leaders = self._has_votes = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"leader": self._leader, "vote": self._vote}

    def finish(self) -> Findings:
        return coverage(ELECTION_SAFETY, self._has_leaders, "leader") + coverage(
            ONE_VOTE_PER_TERM, self._has_votes, "vote"
        )

    def _leader(self, event: Event) -> None:
        self._has_leaders = True
        term, node = event.fields["term"], str(event.node)
        first, position = self._leaders.setdefault(term, (node, event.position))
        if first != node:
            self._report(
                ELECTION_SAFETY,
                event,
                f"{first} and {node} are both leader in term {term}.",
                [(position, self._won(first, term)), (event.position, self._won(node, term))],
            )

    def _vote(self, event: Event) -> None:
        self._has_votes = True
        term, node = event.fields["term"], str(event.node)
        cast = self.votes.setdefault(term, {}).setdefault(node, {})
        candidate = str(event.fields["candidate"])
        if candidate not in cast:
            cast[candidate] = event.position
            if len(cast) == 2:
                self._report(
                    ONE_VOTE_PER_TERM,
                    event,
                    f"{node} voted for both {' and '.join(cast)} in term {term}.",
                    [(position, f"{node} voted for {name}") for name, position in cast.items()],
                )

    def _won(self, leader: str, term: int) -> str:
        voters = sorted(node for node, cast in self.votes.get(term, {}).items() if leader in cast)
        return f"{leader} became leader" + (f" with votes from {', '.join(voters)}" * bool(voters))

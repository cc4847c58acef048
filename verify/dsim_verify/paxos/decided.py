"""A learner decides only what a quorum has accepted in one ballot (2.3).

It is not checked in a plain log, since one node's file may end before its accept.
"""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.paxos.ballots import named
from dsim_verify.paxos.choices import Choices
from dsim_verify.values import shown

DECIDED_BY_QUORUM = "decided by a quorum"


class DecidedByQuorum:
    """It reads the slots of `Choices`, so it comes after that."""

    def __init__(self, report: Report, indexes: Retention, choices: Choices) -> None:
        self._report = report
        self._indexes = indexes
        self._choices = choices
        self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"decide": self._decide}

    def finish(self) -> Findings:
        return coverage(DECIDED_BY_QUORUM, self._checked, "decide, accept and quorum")

    def _decide(self, event: Event) -> None:
        index, quorum = event.fields["index"], self._choices.quorum
        if quorum is None or not self._choices.has_accepts:
            return
        self._checked = True
        slot = self._choices.slots[index]
        # If accepts had chosen a value, the choice would be theirs and not this event's.
        if slot.chosen is None or slot.chosen.event is not event:
            return
        if self._indexes.finish().undecided:
            return  # The accepts may have been forgotten, and the verdict says so.
        accepts = [
            (
                each.last_accept.position,
                f"{', '.join(sorted(each.acceptors))} accepted {shown(each.value)} "
                f"in ballot {named(each.ballot)}",
            )
            for each in slot.rounds.values()
            if each.last_accept
        ]
        self._report(
            DECIDED_BY_QUORUM,
            event,
            f"{event.node} decided index {index}, where no ballot has the {quorum} accepts "
            "that it needs.",
            [*accepts[-3:], slot.chosen.evidence()],
        )

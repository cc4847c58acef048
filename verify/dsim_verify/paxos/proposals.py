"""Safe proposals (P2b): a proposal has the value of any lower ballot that is, or can be, chosen.

A proposer has promises from a quorum, which leave too few acceptors for a lower ballot with another
value. So that ballot is never chosen, however the events are ordered. Where the servers and the
order are known, the acceptors that are left can be counted at the proposal itself.
"""

from collections.abc import Mapping

from dsim_traces.steps import Event
from dsim_verify.checker import Handler, Report
from dsim_verify.consensus.membership import Membership
from dsim_verify.findings import Findings, coverage
from dsim_verify.paxos.ballots import Ballots, named
from dsim_verify.paxos.choices import Choices, Round, Slot
from dsim_verify.paxos.promises import Promises
from dsim_verify.values import differ, shown

SAFE_PROPOSALS = "safe proposals"


class SafeProposals:
    """It reads the slots of `Choices`, so it comes after that."""

    def __init__(
        self,
        report: Report,
        ballots: Ballots,
        choices: Choices,
        promises: Promises,
        members: Membership,
    ) -> None:
        self._report = report
        self._ballots = ballots
        self._choices = choices
        self._promises = promises
        self._members = members
        self._has_proposals = self._has_accepts = False

    def handlers(self) -> Mapping[str, Handler]:
        return {"propose": self._propose, "accept": self._accept}

    def finish(self) -> Findings:
        # In joined logs, the size of a quorum can come after the accepts.
        for slot in self._choices.slots.values():
            for round_ in slot.rounds.values():
                if round_.last_accept is not None:
                    self._judge_later_rounds(round_.last_accept, slot, round_)
        checked = self._has_proposals and self._has_accepts and self._choices.quorum is not None
        return coverage(SAFE_PROPOSALS, checked, "propose, accept and quorum")

    def _propose(self, event: Event) -> None:
        self._has_proposals = True
        index, quorum = event.fields["index"], self._choices.quorum
        slot = self._choices.slots[index]
        if len(slot.rounds) == 1 or quorum is None:
            return
        new = slot.rounds[self._ballots.of(event)]
        for old in slot.rounds.values():
            if old.ballot < new.ballot and differ(old.value, new.value):
                if len(old.acceptors) >= quorum:
                    self._blame(event, old, new, "was chosen")
                elif len(able := self._able_to_choose(index, old)) >= quorum:
                    self._blame(event, old, new, f"can still be chosen by {', '.join(able)}")

    def _accept(self, event: Event) -> None:
        self._has_accepts = True
        slot = self._choices.slots[event.fields["index"]]
        if len(slot.rounds) > 1:
            self._judge_later_rounds(event, slot, slot.rounds[self._ballots.of(event)])

    def _judge_later_rounds(self, event: Event, slot: Slot, old: Round) -> None:
        if (quorum := self._choices.quorum) is not None and len(old.acceptors) >= quorum:
            for new in slot.rounds.values():
                if old.ballot < new.ballot and differ(old.value, new.value):
                    self._blame(event, old, new, "was chosen")

    def _able_to_choose(self, index: int, old: Round) -> list[str]:
        if not self._promises.has_promises:
            return []
        floors = {name: self._promises.floor(name, index) for name in self._members.servers}
        return [
            name
            for name, floor in floors.items()
            if name in old.acceptors or floor is None or floor.ballot <= old.ballot
        ]

    def _blame(self, event: Event, old: Round, new: Round, standing: str) -> None:
        if (proposal := new.proposal) is None:
            return
        earlier, later = named(old.ballot), named(new.ballot)
        accepted = f"{', '.join(sorted(old.acceptors))} accepted"
        shown_by, deed = (
            (old.last_accept, accepted)
            if old.last_accept
            else (old.first, f"{old.first.node} proposed")
        )
        self._report(
            SAFE_PROPOSALS,
            event,
            f"Ballot {later} proposes another value at index {proposal.fields['index']} than "
            f"that of ballot {earlier}, which {standing}.",
            [
                (shown_by.position, f"{deed} {shown(old.value)} in ballot {earlier}"),
                (
                    proposal.position,
                    f"{proposal.node} proposed {shown(new.value)} in ballot {later}",
                ),
            ],
        )

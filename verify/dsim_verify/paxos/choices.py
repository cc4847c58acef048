"""One value a ballot, one value chosen a slot, and only proposed values chosen.

A value is chosen once a quorum has accepted it in one ballot, whether or not anyone finds out,
and also when a learner says so. Votes are never taken back, so their order does not matter.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.consensus.decisions import Decisions
from dsim_verify.consensus.retention import Retention
from dsim_verify.findings import Findings, coverage
from dsim_verify.paxos.ballots import Ballot, Ballots, named
from dsim_verify.values import differ, shown, value_of

ONE_VALUE_PER_BALLOT = "one value a ballot"
ONE_VALUE_CHOSEN = "one value chosen a slot"
ONLY_PROPOSED = "only proposed values chosen"

_VERBS = {"propose": "proposed", "accept": "accepted", "decide": "decided"}


@dataclass(slots=True)
class Round:
    """One ballot in one slot."""

    ballot: Ballot
    value: bytes | None
    first: Event
    acceptors: list[str] = field(default_factory=list)
    last_accept: Event | None = None
    proposal: Event | None = None


class Choice(NamedTuple):
    value: bytes | None
    event: Event
    round: Round | None  # None for a learner's word.

    def evidence(self) -> tuple[int, str]:
        if self.round is None:
            return self.event.position, f"{self.event.node} decided {shown(self.value)}"
        who, ballot = ", ".join(sorted(self.round.acceptors)), named(self.round.ballot)
        return self.event.position, f"{who} accepted {shown(self.value)} in ballot {ballot}"


@dataclass(slots=True)
class Slot:
    rounds: dict[Ballot, Round] = field(default_factory=dict)
    proposed: dict[bytes | None, None] = field(default_factory=dict)
    chosen: Choice | None = None


class Choices:
    def __init__(
        self,
        report: Report,
        indexes: Retention,
        ballots: Ballots,
        decisions: Decisions,
        one_timeline: bool,
    ) -> None:
        self._report = report
        self._ballots = ballots
        self._decisions = decisions
        self._indexes = indexes
        self._one_timeline = one_timeline
        self.slots: dict[int, Slot] = indexes.table()
        self.quorum: int | None = None
        self._first_proposed: int | None = None
        self.has_accepts = self._has_decisions = self._compared_proposals = False

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "quorum": self._set_quorum,
            "propose": self._propose,
            "accept": self._accept,
            "decide": self._decide,
        }

    def finish(self) -> Findings:
        # In joined logs, a proposal can come after the events that it led to.
        for index, slot in self.slots.items():
            self._require_proposal(index, slot)
        has_proposals = self._first_proposed is not None
        has_choices = self._has_decisions or (self.has_accepts and self.quorum is not None)
        warnings: tuple[str, ...] = ()
        if self.has_accepts and self._has_decisions and self.quorum is None:
            warnings = ('with no "quorum" event, only "decide" shows a value to be chosen',)
        return (
            coverage(ONE_VALUE_CHOSEN, has_choices, "decide, or accept and quorum")
            + coverage(
                ONLY_PROPOSED,
                self._compared_proposals,
                "propose, with decide or with accept and quorum",
            )
            + coverage(ONE_VALUE_PER_BALLOT, has_proposals or self.has_accepts, "propose or accept")
            + Findings(warnings=warnings)
        )

    def _set_quorum(self, event: Event) -> None:
        size = event.fields["size"]
        if size == self.quorum:
            return
        if size == 0:
            raise EventError(event.position, '"size" of the "quorum" event must be at least 1')
        if self.quorum is not None:
            raise EventError(
                event.position,
                f"the quorum was {self.quorum} and is now {size}. If the cluster changes size, "
                'leave out "quorum" events and log "decide"',
            )
        self.quorum = size
        for slot in self.slots.values():
            for round_ in slot.rounds.values():
                if round_.last_accept is not None and len(round_.acceptors) >= size:
                    self._choose(slot, Choice(round_.value, round_.last_accept, round_))

    def _propose(self, event: Event) -> None:
        index, slot, value = event.fields["index"], self._slot(event), value_of(event)
        if self._first_proposed is None or index < self._first_proposed:
            self._first_proposed = index
        slot.proposed[value] = None
        if round_ := self._round(slot, event, value):
            round_.proposal = round_.proposal or event

    def _accept(self, event: Event) -> None:
        self.has_accepts = True
        slot, node = self._slot(event), str(event.node)
        round_ = self._round(slot, event, value_of(event))
        if round_ is None or len(round_.acceptors) == self.quorum or node in round_.acceptors:
            return
        round_.acceptors.append(node)
        round_.last_accept = event
        if len(round_.acceptors) == self.quorum:
            self._choose(slot, Choice(round_.value, event, round_))

    def _decide(self, event: Event) -> None:
        self._has_decisions = True
        self._choose(self._slot(event), Choice(value_of(event), event, None))

    def _slot(self, event: Event) -> Slot:
        index = event.fields["index"]
        return self.slots.get(index) or self.slots.setdefault(index, Slot())

    def _round(self, slot: Slot, event: Event, value: bytes | None) -> Round | None:
        """None if the ballot already has another value."""
        ballot = self._ballots.of(event)
        known = slot.rounds.get(ballot)
        if known is None:
            known = slot.rounds[ballot] = Round(ballot, value, event)
        elif differ(known.value, value):
            self._report(
                ONE_VALUE_PER_BALLOT,
                event,
                f"Ballot {named(ballot)} has two values at index {event.fields['index']}.",
                [
                    (each.position, f"{each.node} {_VERBS[each.name]} {shown(its_value)}")
                    for each, its_value in ((known.first, known.value), (event, value))
                ],
            )
            return None
        return known

    def _choose(self, slot: Slot, choice: Choice) -> None:
        index = choice.event.fields["index"]
        if slot.chosen is None:
            slot.chosen = choice
            self._decisions.decide(choice.event, index, choice.value, choice.evidence())
            if self._one_timeline:
                self._require_proposal(index, slot)
        elif differ(slot.chosen.value, choice.value):
            self._report(
                ONE_VALUE_CHOSEN,
                choice.event,
                f"Two values were chosen at index {index}.",
                [slot.chosen.evidence(), choice.evidence()],
            )

    def _require_proposal(self, index: int, slot: Slot) -> None:
        chosen = slot.chosen
        if chosen is None or self._first_proposed is None:
            return
        if index < self._first_proposed and not self._one_timeline:
            return  # The log starts in mid-life.
        self._compared_proposals = True
        if chosen.value in slot.proposed:
            return
        if self._indexes.finish().undecided:
            return  # The proposal may have been forgotten, and the verdict says so.
        if all(differ(chosen.value, value) for value in slot.proposed):
            self._report(
                ONLY_PROPOSED,
                chosen.event,
                f"{shown(chosen.value)} was chosen at index {index}, where nobody proposed it.",
                [chosen.evidence()],
            )

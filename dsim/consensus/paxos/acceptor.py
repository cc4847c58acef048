"""The acceptor (2.2). It saves what it promised and accepted before it says so."""

from collections.abc import Sequence

from dsim.consensus.node import Node
from dsim.consensus.paxos.messages import (
    Accept,
    Accepted,
    Nack,
    Prepare,
    Promise,
    Proposal,
    Record,
    SavedPromise,
)
from dsim.consensus.store import label

ALL_SLOTS = 0


class Acceptor:
    """Each slot has a promise of its own."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.accepted: dict[int, Proposal] = {}
        self._promised: dict[int, int] = {}

    def promised(self, slot: int) -> int:
        return self._promised.get(self._scope(slot), 0)

    def prepare(self, request: Prepare) -> Promise | Nack:
        ballot, slot = request.ballot, request.slot
        if ballot < self.promised(slot):
            return Nack(ballot, slot, self.promised(slot))
        if ballot > self.promised(slot):
            self._raise_promise(slot, ballot)
            self._save_promise(SavedPromise(self._scope(slot), ballot))
        self._announce_promise(request)
        return Promise(ballot, slot, self._accepted_for(slot))

    def accept(self, request: Accept) -> Accepted | Nack:
        """P1a. The slots of one request share a promise."""
        ballot, first = request.ballot, request.slot
        if ballot < self.promised(first):
            return Nack(ballot, first, self.promised(first))
        for slot, value in enumerate(request.values, first):
            proposal = Proposal(slot, ballot, value)
            if self.accepted.get(slot) != proposal:
                self._remember(proposal)
                self.node.save(proposal)
            self.node.emit("accept", index=slot, ballot=ballot, value=label(value))
        return Accepted(ballot, first, len(request.values))

    def restore(self, saved: Sequence[Record]) -> None:
        for record in saved:
            match record:
                case SavedPromise():
                    self._raise_promise(record.scope, record.ballot)
                case Proposal():
                    self._remember(record)

    def forget_through(self, last: int) -> list[Record]:
        """Returns the records that are left. It must never be asked about those slots again."""
        self.accepted = {slot: each for slot, each in self.accepted.items() if slot > last}
        self._promised = {
            scope: ballot
            for scope, ballot in self._promised.items()
            if scope > last or scope == ALL_SLOTS
        }
        return [*(SavedPromise(*each) for each in self._promised.items()), *self.accepted.values()]

    def _remember(self, proposal: Proposal) -> None:
        # The prepare may have been lost, and a lower ballot must not replace this proposal.
        self._raise_promise(proposal.slot, proposal.ballot)
        self.accepted[proposal.slot] = proposal

    def _raise_promise(self, slot: int, ballot: int) -> None:
        self._promised[self._scope(slot)] = max(ballot, self.promised(slot))

    def _save_promise(self, record: SavedPromise) -> None:
        self.node.save(record)

    def _scope(self, slot: int) -> int:
        return slot

    def _accepted_for(self, slot: int) -> tuple[Proposal, ...]:
        return (self.accepted[slot],) if slot in self.accepted else ()

    def _announce_promise(self, request: Prepare) -> None:
        self.node.emit("promise", index=request.slot, ballot=request.ballot)


class LogAcceptor(Acceptor):
    """One promise covers every slot (3)."""

    def _scope(self, slot: int) -> int:
        return ALL_SLOTS

    def _accepted_for(self, slot: int) -> tuple[Proposal, ...]:
        return tuple(each for each in self.accepted.values() if each.slot >= slot)

    def _announce_promise(self, request: Prepare) -> None:
        self.node.emit("promise", ballot=request.ballot)

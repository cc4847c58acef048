"""Single-decree Paxos (2.2), run for one slot after another. Every server proposes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dsim.consensus.node import Node
from dsim.consensus.paxos.messages import (
    Accept,
    Accepted,
    CatchUp,
    Decided,
    Message,
    Nack,
    Prepare,
    Promise,
    Proposal,
    Record,
    Value,
)
from dsim.consensus.paxos.replica import Replica
from dsim.consensus.store import Command, label

# The longest back-off is 2 to this power, in election timeouts.
MAX_DOUBLINGS = 2


@dataclass(slots=True)
class Attempt:
    """One ballot for one slot."""

    slot: int
    ballot: int
    number: int  # Of this server's attempts at the slot, from 1.
    promises: dict[str, Promise] = field(default_factory=dict)
    request: Accept | None = None  # Set in phase 2.
    accepted_by: list[str] = field(default_factory=list)
    outbid_by: int = 0


class Paxos(Replica):
    """Single-decree Paxos, one slot after another, replicating a key-value store."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        # Always for the first undecided slot, and only while a command waits.
        self.attempt: Attempt | None = None

    def start(self, saved: Sequence[Record]) -> None:
        super().start(saved)
        if self.node.peers:
            self._catch_up()

    def on_command(self, command: Command) -> None:
        if self._wait_for(command) and self.attempt is None:
            self._prepare()

    def on_timer(self, name: str) -> None:
        if name == "retry":
            self._prepare()
        else:
            self._catch_up()

    def on_message(self, sender: str, message: Message) -> None:
        attempt = self.attempt
        if not isinstance(message, Promise | Accepted | Nack):
            super().on_message(sender, message)
        elif attempt is not None and message.slot == attempt.slot:
            match message:
                case Promise() if self._counts(attempt, message):
                    self._on_promise(attempt, sender, message)
                case Accepted() if message.ballot == attempt.ballot:
                    self._on_accepted(attempt, sender)
                case Nack() if message.ballot == attempt.ballot:
                    self._on_nack(attempt, message)

    # Phase 1

    def _prepare(self) -> None:
        slot, last = self.applied + 1, self.attempt
        highest = max(self.acceptor.promised(slot), last.outbid_by if last else 0)
        # Rotating by slot keeps one server from winning every tie.
        ballot = self._ballot_above(highest, turn=slot)
        self.attempt = Attempt(slot, ballot, last.number + 1 if last else 1)
        self.node.set_timer("retry", self.node.election_timeout())
        self._ask_everyone(Prepare(ballot, slot))

    def _counts(self, attempt: Attempt, promise: Promise) -> bool:
        return promise.ballot == attempt.ballot

    def _on_promise(self, attempt: Attempt, acceptor: str, promise: Promise) -> None:
        attempt.promises[acceptor] = promise
        if attempt.request is None and len(attempt.promises) >= self.node.quorum:
            accepted = [each for reply in attempt.promises.values() for each in reply.accepted]
            self._propose(attempt, self._pick(accepted))

    def _pick(self, accepted: Sequence[Proposal]) -> Value:
        """P2c: the value of the highest proposal reported, and only failing that, its own."""
        if accepted:
            return max(accepted, key=lambda proposal: proposal.ballot).value
        return self._own_value()

    def _own_value(self) -> Value:
        return next(iter(self.waiting.values()))

    def _on_nack(self, attempt: Attempt, nack: Nack) -> None:
        """Gives the rival time to finish (2.4). Meanwhile other replies may still make a quorum."""
        if not attempt.outbid_by:
            longest = self.node.election_timeout() << min(attempt.number - 1, MAX_DOUBLINGS)
            self.node.set_timer("retry", self.node.rng.randint(1, longest))
        attempt.outbid_by = max(attempt.outbid_by, nack.promised)

    # Phase 2

    def _propose(self, attempt: Attempt, value: Value) -> None:
        attempt.request = Accept(attempt.ballot, attempt.slot, (value,), self.applied)
        self.node.emit("propose", index=attempt.slot, ballot=attempt.ballot, value=label(value))
        if not attempt.outbid_by:
            self.node.set_timer("retry", self.node.election_timeout())
        self._ask_everyone(attempt.request)

    def _on_accepted(self, attempt: Attempt, acceptor: str) -> None:
        if acceptor not in attempt.accepted_by:
            attempt.accepted_by.append(acceptor)
        if attempt.request is not None and len(attempt.accepted_by) >= self.node.quorum:
            self._tell_peers(Decided(attempt.slot, attempt.request.values))
            self._learn(attempt.slot, attempt.request.values)

    # Learning

    def _on_progress(self) -> None:
        self.attempt = None
        self.node.cancel_timer("retry")
        if self.waiting:
            self._prepare()

    def _catch_up(self) -> None:
        """With no leader to tell it, an idle server that missed a decision has to ask."""
        self.node.send(self.node.rng.choice(self.node.peers), CatchUp(self.applied + 1))
        self.node.set_timer("catch up", self.node.election_timeout())

"""Multi-Paxos (3): a leader runs phase 1 once for all slots, then only phase 2."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from dsim.consensus.node import Node
from dsim.consensus.paxos.acceptor import ALL_SLOTS, LogAcceptor
from dsim.consensus.paxos.messages import (
    Accept,
    Accepted,
    CatchUp,
    Checkpoint,
    Heartbeat,
    Message,
    Nack,
    Prepare,
    Promise,
    Record,
    Value,
)
from dsim.consensus.paxos.replica import Replica
from dsim.consensus.store import Command, label

# The paper's alpha: how far a leader may run ahead of the decided prefix.
WINDOW = 1024


@dataclass(slots=True)
class Pending:
    """A slot that the leader has proposed and not yet applied."""

    value: Value
    accepted_by: list[str] = field(default_factory=list)


class MultiPaxos(Replica):
    """Multi-Paxos with a stable leader, replicating a key-value store."""

    acceptor_type = LogAcceptor

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.role: Literal["follower", "candidate", "leader"] = "follower"
        self.ballot = 0  # The highest seen. A candidate's or a leader's is its own.
        self.leader: str | None = None
        self.promises: dict[str, Promise] = {}
        # A leader's state. `pending` holds each slot after `applied` and before `next_slot`.
        self.pending: dict[int, Pending] = {}
        self.next_slot = 0
        self.overdue_before = 0  # `next_slot` at the last heartbeat.

    def start(self, saved: Sequence[Record]) -> None:
        super().start(saved)
        self._become_follower(self.acceptor.promised(ALL_SLOTS))

    def on_command(self, command: Command) -> None:
        if self.role != "leader":
            self.node.redirect(command, self.leader)
        elif len(self.pending) < WINDOW and self._wait_for(command):
            is_retry = any(each.value == command for each in self.pending.values())
            if not is_retry:
                self._propose((command,))

    def on_timer(self, name: str) -> None:
        if name == "election":
            self._campaign()
        else:
            self._beat()

    def on_message(self, sender: str, message: Message) -> None:
        match message:
            case Accept():
                self._hear_leader(sender, message)
                super().on_message(sender, message)
            case Accepted() if message.ballot == self.ballot and self.role == "leader":
                self._on_accepted(sender, message)
            case Heartbeat():
                self._on_heartbeat(sender, message)
            case Promise() if message.ballot == self.ballot and self.role == "candidate":
                self._on_promise(sender, message)
            case Nack() if message.promised > self.ballot:
                self._become_follower(message.promised)
            case Prepare() if message.ballot > self.ballot and message.slot > self.applied:
                self._become_follower(message.ballot)
                super().on_message(sender, message)
            case _:
                super().on_message(sender, message)

    # Phase 1, which is also the election

    def _reset_election_timer(self) -> None:
        self.node.set_timer("election", self.node.election_timeout())

    def _become_follower(self, ballot: int) -> None:
        self.role, self.ballot, self.leader, self.pending = "follower", ballot, None, {}
        self.node.emit("follower", term=ballot)
        self.node.cancel_timer("heartbeat")
        self._reset_election_timer()
        while self.waiting:
            self.node.redirect(self.waiting.popitem()[1], None)

    def _campaign(self) -> None:
        self.role, self.leader, self.promises = "candidate", None, {}
        self.ballot = self._ballot_above(self.ballot)
        self.node.emit("candidate", term=self.ballot)
        self._reset_election_timer()
        self._ask_everyone(Prepare(self.ballot, self.applied + 1))

    def _on_progress(self) -> None:
        # Acceptors that were ahead sent decisions in place of promises, so they are asked again.
        if self.role == "candidate":
            self._tell_peers(Prepare(self.ballot, self.applied + 1))

    def _on_promise(self, acceptor: str, promise: Promise) -> None:
        self.promises[acceptor] = promise
        if len(self.promises) >= self.node.quorum:
            self._become_leader()

    def _become_leader(self) -> None:
        self.role, self.leader = "leader", self.node.name
        self.next_slot = self.overdue_before = self.applied + 1
        self.node.emit("leader", term=self.ballot)
        self.node.cancel_timer("election")
        self._beat()
        adopted = self._adopt(self.promises.values())
        # Nothing can have been chosen in a gap, so a no-op may fill it.
        slots = range(self.next_slot, max(adopted, default=0) + 1)
        values = tuple(adopted.get(slot) for slot in slots)
        for start in range(0, len(values), self.node.batch):
            self._propose(values[start : start + self.node.batch])

    def _adopt(self, promises: Collection[Promise]) -> dict[int, Value]:
        """P2c, slot by slot: the value of the highest proposal reported."""
        accepted = [each for promise in promises for each in promise.accepted]
        accepted.sort(key=lambda proposal: proposal.ballot)
        return {proposal.slot: proposal.value for proposal in accepted}

    # Phase 2: the leader

    def _propose(self, values: tuple[Value, ...]) -> None:
        if self.role != "leader":
            return
        first = self.next_slot
        self.next_slot += len(values)
        for slot, value in enumerate(values, first):
            self.pending[slot] = Pending(value)
            self.node.emit("propose", index=slot, ballot=self.ballot, value=label(value))
        self._ask_everyone(Accept(self.ballot, first, values, self.applied))

    def _on_accepted(self, acceptor: str, reply: Accepted) -> None:
        for slot in range(reply.slot, reply.slot + reply.count):
            pending = self.pending.get(slot)
            if pending is not None and acceptor not in pending.accepted_by:
                pending.accepted_by.append(acceptor)
                if len(pending.accepted_by) >= self.node.quorum:
                    self._learn(slot, (pending.value,))

    def _beat(self) -> None:
        self._tell_peers(Heartbeat(self.ballot, self.applied))
        overdue = [slot for slot in self.pending if slot < self.overdue_before]
        for peer in self.node.peers:
            self._resend(peer, overdue)
        self.overdue_before = self.next_slot
        self.node.set_timer("heartbeat", self.node.heartbeat)

    def _resend(self, peer: str, overdue: list[int]) -> None:
        """Sends the first run of slots that `peer` has not accepted."""
        missing = [slot for slot in overdue if peer not in self.pending[slot].accepted_by]
        if missing:
            run = takewhile(
                lambda pair: pair[0] == pair[1], enumerate(missing[: self.node.batch], missing[0])
            )
            values = tuple(self.pending[slot].value for _, slot in run)
            self.node.send(peer, Accept(self.ballot, missing[0], values, self.applied))

    # Followers take the leader's decided prefix to mean that its own proposals there were chosen.
    # So a leader steps down as soon as it learns of a slot for which that may be untrue.

    def _apply(self, slot: int, value: Value) -> None:
        super()._apply(slot, value)
        if self.role == "leader":
            pending = self.pending.pop(slot, None)
            if pending is None or pending.value != value:
                self._become_follower(self.ballot)

    def _install(self, checkpoint: Checkpoint) -> None:
        if self.role == "leader":
            self._become_follower(self.ballot)
        super()._install(checkpoint)

    # Phase 2: the follower

    def _on_heartbeat(self, leader: str, heartbeat: Heartbeat) -> None:
        if heartbeat.ballot < self.ballot:
            self.node.send(leader, Nack(heartbeat.ballot, ALL_SLOTS, self.ballot))
            return
        self._hear_leader(leader, heartbeat)
        if self.applied < heartbeat.decided:
            self.node.send(leader, CatchUp(self.applied + 1))

    def _hear_leader(self, leader: str, message: Accept | Heartbeat) -> None:
        if message.ballot < self.ballot:
            return
        if message.ballot > self.ballot:
            self._become_follower(message.ballot)
        else:
            self._reset_election_timer()
        self.leader = leader
        chosen = []
        for slot in range(self.applied + 1, message.decided + 1):
            proposal = self.acceptor.accepted.get(slot)
            if proposal is None or proposal.ballot != message.ballot:
                break
            chosen.append(proposal.value)
        self._learn(self.applied + 1, chosen)

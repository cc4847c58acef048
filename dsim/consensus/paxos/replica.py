"""What both kinds of server share: an acceptor, and a learner that applies the log (2.3, 3)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from dsim.consensus.node import Node
from dsim.consensus.paxos.acceptor import Acceptor
from dsim.consensus.paxos.messages import (
    Accept,
    CatchUp,
    Checkpoint,
    Decided,
    Message,
    Prepare,
    Record,
    Reply,
    SavedDecision,
    Value,
)
from dsim.consensus.store import Command, label

# The most messages that answer one request to catch up.
CATCH_UP_WINDOW = 8


class Replica(ABC):
    """A subclass adds the proposer."""

    acceptor_type = Acceptor

    def __init__(self, node: Node) -> None:
        self.node = node
        self.acceptor = self.acceptor_type(node)
        # Slots up to `compacted` live on only in the store. Those up to `applied` are decided.
        self.compacted = self.applied = 0
        self.decided: dict[int, Value] = {}
        # By client, oldest first: the commands that this server is to answer.
        self.waiting: dict[str, Command] = {}

    def start(self, saved: Sequence[Record]) -> None:
        self.node.emit("quorum", size=self.node.quorum)
        self.acceptor.restore(saved)
        for record in saved:
            match record:
                case Checkpoint():
                    self.node.store.restore(record.state)
                    self.compacted = self.applied = record.slot
                case SavedDecision() if record.slot == self.applied + 1:
                    self.decided[record.slot] = record.value
                    self.applied = record.slot
                    self.node.apply(record.slot, record.value, answer=False)

    def on_message(self, sender: str, message: Message) -> None:
        match message:
            case Prepare() | Accept() if message.slot <= self.applied:
                # The acceptor may have forgotten this slot, and would answer as if it were empty.
                self._teach(sender, message.slot)
            case Prepare() | Accept():
                self.node.send(sender, self._ask_acceptor(message))
            case CatchUp():
                self._teach(sender, message.slot)
            case Decided() if message.slot + len(message.values) - 1 > self.applied:
                self._learn(message.slot, message.values)
                if message.more:
                    self.node.send(sender, CatchUp(message.slot + len(message.values)))
            case Checkpoint() if message.slot > self.applied:
                self._install(message)
                self.node.send(sender, CatchUp(self.applied + 1))

    @abstractmethod
    def _on_progress(self) -> None:
        """Called when the decided prefix has grown, by any number of slots."""

    def _wait_for(self, command: Command) -> bool:
        """False for a late copy of a command that its client has left behind."""
        known = self.waiting.get(command.client, command)
        if command.number < known.number or self.node.store.is_outdated(command):
            return False
        self.waiting[command.client] = command
        return True

    def _ballot_above(self, ballot: int, turn: int = 0) -> int:
        """Servers own disjoint ballots (2.5). `turn` rotates who is highest within a round.

        None is used twice, even after a crash: a proposer's own acceptor has saved its promise
        before the prepare leaves, and callers pass a `ballot` that is at least that promise.
        """
        size = len(self.node.cluster)
        place = (self.node.cluster.index(self.node.name) + turn) % size
        return (ballot // size + 1) * size + place

    def _ask_acceptor(self, request: Prepare | Accept) -> Reply:
        if isinstance(request, Prepare):
            return self.acceptor.prepare(request)
        return self.acceptor.accept(request)

    def _ask_everyone(self, request: Prepare | Accept) -> None:
        own_reply = self._ask_acceptor(request)
        self._tell_peers(request)
        self.on_message(self.node.name, own_reply)

    def _tell_peers(self, message: Message) -> None:
        for peer in self.node.peers:
            self.node.send(peer, message)

    # Learning

    def _learn(self, first: int, values: Sequence[Value]) -> None:
        for slot, value in enumerate(values, first):
            if slot > self.applied and slot not in self.decided:
                self.decided[slot] = value
                self.node.emit("decide", index=slot, value=label(value))
        if self.applied + 1 in self.decided:
            self._advance()

    def _advance(self) -> None:
        last = self.applied
        while last + 1 in self.decided:
            last += 1
        self.node.emit("commit", index=last)
        while self.applied < last:
            self.applied += 1
            self._apply(self.applied, self.decided[self.applied])
        self._on_progress()
        if self.applied - self.compacted >= self.node.snapshot_every:
            self._compact()

    def _apply(self, slot: int, value: Value) -> None:
        # Nothing waits for this record, since the acceptors can always tell the value again.
        self.node.save(SavedDecision(slot, value), wait=False)
        awaited = value is not None and self.waiting.get(value.client) == value
        if value is not None and awaited:
            del self.waiting[value.client]
        self.node.apply(slot, value, answer=awaited)

    def _teach(self, peer: str, first: int) -> None:
        if first <= self.compacted:
            self.node.send(peer, Checkpoint(self.applied, self.node.store.snapshot()))
            return
        end = min(self.applied + 1, first + CATCH_UP_WINDOW * self.node.batch)
        for start in range(first, end, self.node.batch):
            stop = min(start + self.node.batch, end)
            values = tuple(self.decided[slot] for slot in range(start, stop))
            self.node.send(peer, Decided(start, values, more=stop == end <= self.applied))

    # Snapshots

    def _compact(self) -> None:
        """The checkpoint and the acceptor's loss of memory reach the disk as one write."""
        self.compacted = self.applied
        self.decided = {slot: each for slot, each in self.decided.items() if slot > self.applied}
        checkpoint = Checkpoint(self.applied, self.node.store.snapshot())
        self.node.compact([checkpoint, *self.acceptor.forget_through(self.applied)])
        self.node.emit("snapshot", index=self.applied)

    def _install(self, checkpoint: Checkpoint) -> None:
        self.node.store.restore(checkpoint.state)
        self.applied = checkpoint.slot
        self._compact()
        self._advance()

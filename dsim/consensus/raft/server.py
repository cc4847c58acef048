"""Raft's rules for servers. Sections are the paper's, and "thesis" is Ongaro's."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from dsim.consensus.node import Node
from dsim.consensus.raft.log import Log
from dsim.consensus.raft.messages import (
    AppendEntries,
    AppendReply,
    Entry,
    InstallSnapshot,
    Message,
    Record,
    RequestVote,
    SavedEntries,
    SavedSnapshot,
    SavedVote,
    VoteReply,
)
from dsim.consensus.store import Command, Snapshot, label


@dataclass(slots=True)
class Progress:
    """What a leader knows of one follower."""

    next_index: int
    match_index: int = 0
    round: int = 0


class Raft:
    """Raft replicating a key-value store."""

    def __init__(self, node: Node) -> None:
        self.node = node
        # Persistent state.
        self.term = 0
        self.voted_for: str | None = None
        self.log = Log()
        self.snapshot = SavedSnapshot(0, 0, Snapshot())
        # Volatile state. Entries are applied as soon as they commit.
        self.role: Literal["follower", "candidate", "leader"] = "follower"
        self.leader: str | None = None
        self.commit_index = 0
        self.votes: list[str] = []
        # Volatile state of a leader. Each read waits for a round of heartbeats.
        self.progress: dict[str, Progress] = {}
        self.round = 0
        self.reads: deque[tuple[int, Command]] = deque()

    def start(self, saved: Sequence[Record]) -> None:
        for record in saved:
            match record:
                case SavedVote():
                    self.term, self.voted_for = record.term, record.voted_for
                case SavedEntries():
                    self.log.replace_from(record.index, record.entries)
                case SavedSnapshot():
                    self._adopt(record)
        if saved:
            # A crash can keep entries whose events never left, so the log is told afresh.
            self.node.emit("restart", last_index=self.log.base)
            if self.log.base:
                self._announce_snapshot()
            self._announce(self.log.base + 1)
        self.node.emit("follower", term=self.term)
        self._reset_election_timer()

    def on_timer(self, name: str) -> None:
        if name == "election":
            self._campaign()
        else:
            self._replicate_to_all()
            self.node.set_timer("heartbeat", self.node.heartbeat)

    def on_message(self, sender: str, message: Message) -> None:
        if message.term > self.term:  # 5.1
            self.term, self.voted_for, self.leader = message.term, None, None
            self._save_vote()
            self._become_follower()
        match message:
            case AppendEntries():
                self._on_append_entries(sender, message)
            case AppendReply() if message.term == self.term and self.role == "leader":
                self._on_append_reply(sender, message)
            case InstallSnapshot():
                self._on_install_snapshot(sender, message)
            case RequestVote():
                self._on_request_vote(sender, message)
            case VoteReply(granted=True) if message.term == self.term and self.role == "candidate":
                self._count_vote(sender)

    def on_command(self, command: Command) -> None:
        if self.role != "leader":
            self.node.redirect(command, self.leader)
        elif command.f == "read":
            self._start_read(command)
        else:
            self._propose(command)

    # Leader election (5.2)

    def _reset_election_timer(self) -> None:
        self.node.set_timer("election", self.node.election_timeout())

    def _save_vote(self) -> None:
        self.node.save(self._vote_record())

    def _vote_record(self) -> SavedVote:
        return SavedVote(self.term, self.voted_for)

    def _become_follower(self) -> None:
        if self.role == "leader":
            self.node.cancel_timer("heartbeat")
            self._reset_election_timer()
            while self.reads:
                self.node.redirect(self.reads.popleft()[1], None)
        self.role = "follower"
        self.node.emit("follower", term=self.term)

    def _campaign(self) -> None:
        self.term += 1
        self.role, self.leader, self.votes = "candidate", None, []
        self._vote_for(self.node.name)
        self.node.emit("candidate", term=self.term)
        request = RequestVote(self.term, self.log.last_index, self.log.last_term)
        for peer in self.node.peers:
            self.node.send(peer, request)
        self._count_vote(self.node.name)

    def _vote_for(self, candidate: str) -> None:
        self.voted_for = candidate
        self._save_vote()
        self.node.emit("vote", term=self.term, candidate=candidate)
        self._reset_election_timer()

    def _on_request_vote(self, candidate: str, request: RequestVote) -> None:
        granted = (
            request.term == self.term
            and self.voted_for in (None, candidate)
            and self._is_up_to_date(request)
        )
        if granted:
            self._vote_for(candidate)
        self.node.send(candidate, VoteReply(self.term, granted))

    def _is_up_to_date(self, request: RequestVote) -> bool:
        """The election restriction (5.4.1)."""
        return (request.last_term, request.last_index) >= (self.log.last_term, self.log.last_index)

    def _count_vote(self, voter: str) -> None:
        if voter not in self.votes:
            self.votes.append(voter)
        if len(self.votes) >= self.node.quorum:
            self._become_leader()

    def _become_leader(self) -> None:
        self.role, self.leader = "leader", self.node.name
        self.progress = {peer: Progress(self.log.last_index + 1) for peer in self.node.peers}
        self.node.emit("leader", term=self.term)
        self.node.cancel_timer("election")
        self.node.set_timer("heartbeat", self.node.heartbeat)
        self._replicate_to_all()
        self._propose(None)  # Committing a no-op tells the leader what is committed (8).

    # Log replication (5.3): the leader

    def _propose(self, command: Command | None) -> None:
        self._store(self.log.last_index + 1, (Entry(self.term, command),))
        self._replicate_to_all()
        self._advance_commit()

    def _replicate_to_all(self) -> None:
        for peer in self.node.peers:
            self._replicate(peer, self.node.batch)

    def _replicate(self, peer: str, limit: int) -> None:
        prev = self.progress[peer].next_index - 1
        if prev < self.log.base:
            if limit:
                self.node.send(peer, InstallSnapshot(self.term, self.snapshot, self.round))
                return
            prev = self.log.base
        entries = self.log.since(prev + 1, limit)
        self.node.send(
            peer,
            AppendEntries(
                self.term, prev, self.log[prev].term, entries, self.commit_index, self.round
            ),
        )

    def _on_append_reply(self, peer: str, reply: AppendReply) -> None:
        progress = self.progress[peer]
        next_before = progress.next_index
        if reply.round > progress.round:
            progress.round = reply.round
        if not reply.success:
            progress.next_index = max(progress.match_index, min(reply.index, next_before - 1)) + 1
        elif reply.index > progress.match_index:
            progress.match_index = reply.index
            progress.next_index = max(next_before, reply.index + 1)
            self._advance_commit()
        # Only news earns another message, or each heartbeat would start an endless exchange.
        if next_before != progress.next_index <= self.log.last_index:
            self._replicate(peer, self.node.batch)
        if self.reads:
            self._serve_reads()

    def _advance_commit(self) -> None:
        index = self._replicated_index()
        # Counting replicas commits only entries of the leader's own term (5.4.2).
        if index > self.commit_index and self.log[index].term == self.term:
            self._commit(index)

    def _replicated_index(self) -> int:
        """The last index that a majority holds."""
        held = [self.log.last_index, *(each.match_index for each in self.progress.values())]
        return sorted(held)[-self.node.quorum]

    def _commit(self, index: int) -> None:
        self.node.emit("commit", index=index, term=self.term)
        for position in range(self.commit_index + 1, index + 1):
            self.node.apply(position, self.log[position].command, answer=self.role == "leader")
        self.commit_index = index
        if index - self.log.base >= self.node.snapshot_every:
            self._take_snapshot()

    # Log replication (5.3): the follower

    def _heed(self, leader: str, term: int) -> bool:
        """Follows the sender, or tells it that its term is over."""
        if term < self.term:
            self.node.send(leader, AppendReply(self.term, False, self.log.last_index, 0))
            return False
        if self.role != "follower":
            self._become_follower()
        self.leader = leader
        self._reset_election_timer()
        return True

    def _on_append_entries(self, leader: str, request: AppendEntries) -> None:
        if not self._heed(leader, request.term):
            return
        if not self.log.has(request.prev_index, request.prev_term):
            index = self._last_possible_match(request)
            self.node.send(leader, AppendReply(self.term, False, index, request.round))
            return
        if request.entries:
            covered = max(0, self.log.base - request.prev_index)
            self._merge(request.prev_index + covered + 1, request.entries[covered:])
        verified = request.prev_index + len(request.entries)
        self._follow_commit(request.commit, verified)
        self.node.send(leader, AppendReply(self.term, True, verified, request.round))

    def _last_possible_match(self, request: AppendEntries) -> int:
        """Skips a whole conflicting term at once (end of 5.3)."""
        if request.prev_index > self.log.last_index:
            return self.log.last_index
        index, conflicting_term = request.prev_index - 1, self.log[request.prev_index].term
        while index > self.commit_index and self.log[index].term == conflicting_term:
            index -= 1
        return index

    def _merge(self, index: int, entries: tuple[Entry, ...]) -> None:
        """Cuts the log only at a conflict, since a late request may hold less than it does."""
        for offset, entry in enumerate(entries):
            if not self.log.has(index + offset, entry.term):
                self._store(index + offset, entries[offset:])
                return

    def _follow_commit(self, leader_commit: int, verified: int) -> None:
        if (index := min(leader_commit, verified)) > self.commit_index:
            self._commit(index)

    def _store(self, index: int, entries: tuple[Entry, ...]) -> None:
        self._save_entries(SavedEntries(index, entries))
        if index <= self.log.last_index:
            self.node.emit("truncate", index=index)
        self.log.replace_from(index, entries)
        self._announce(index)

    def _save_entries(self, record: SavedEntries) -> None:
        self.node.save(record)

    def _announce(self, first_index: int) -> None:
        for index in range(first_index, self.log.last_index + 1):
            entry = self.log[index]
            self.node.emit("append", index=index, term=entry.term, value=label(entry.command))

    # Log compaction (7)

    def _take_snapshot(self) -> None:
        index = self.commit_index
        self._adopt(SavedSnapshot(index, self.log[index].term, self.node.store.snapshot()))
        self._save_snapshot()

    def _on_install_snapshot(self, leader: str, request: InstallSnapshot) -> None:
        if not self._heed(leader, request.term):
            return
        # A late or repeated snapshot would take the store back in time.
        if request.snapshot.index > self.commit_index:
            self._adopt(request.snapshot)
            self._save_snapshot()
        self.node.send(leader, AppendReply(self.term, True, request.snapshot.index, request.round))

    def _adopt(self, snapshot: SavedSnapshot) -> None:
        self.snapshot, self.commit_index = snapshot, snapshot.index
        self.log.compact(snapshot.index, snapshot.term)
        self.node.store.restore(snapshot.state)

    def _save_snapshot(self) -> None:
        base = self.log.base
        rest = SavedEntries(base + 1, self.log.since(base + 1, self.log.last_index - base))
        self.node.compact([self._vote_record(), self.snapshot, rest])
        self._announce_snapshot()

    def _announce_snapshot(self) -> None:
        self.node.emit("snapshot", index=self.snapshot.index, term=self.snapshot.term)

    # Read-only queries by ReadIndex (thesis, 6.4)

    def _start_read(self, command: Command) -> None:
        self.round += 1
        self.reads.append((self.round, command))
        for peer in self.node.peers:
            self._replicate(peer, limit=0)
        self._serve_reads()

    def _serve_reads(self) -> None:
        """The store is at the commit index, which is at or past each waiting read's index."""
        if not self._has_committed_in_term():
            return
        confirmed = self._confirmed_round()
        while self.reads and self.reads[0][0] <= confirmed:
            _, command = self.reads.popleft()
            self.node.answer(command, self.node.store.read(command.key))

    def _has_committed_in_term(self) -> bool:
        return self.log[self.commit_index].term == self.term

    def _confirmed_round(self) -> int:
        """The last round in which a majority still took this server for the leader."""
        rounds = [self.round, *(each.round for each in self.progress.values())]
        return sorted(rounds)[-self.node.quorum]

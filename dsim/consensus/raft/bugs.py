"""Bugs planted in Raft.

Each is the mistake alone: the general checkers must catch what follows.
"""

from dsim.consensus.node import Node
from dsim.consensus.raft.messages import Entry, RequestVote, SavedEntries, SavedVote
from dsim.consensus.raft.server import Raft
from dsim.consensus.store import Command, Result, Store


class OldTermCommit(Raft):
    """Commits an entry of an earlier term by counting replicas."""

    def _advance_commit(self) -> None:
        if (index := self._replicated_index()) > self.commit_index:
            self._commit(index)


class DoubleVoteCount(Raft):
    """Counts a repeated vote twice."""

    def _count_vote(self, voter: str) -> None:
        self.votes.append(voter)
        if len(self.votes) >= self.node.quorum:
            self._become_leader()


class VoteForgotten(Raft):
    """Clears its vote on stepping down within a term."""

    def _become_follower(self) -> None:
        self.voted_for = None
        super()._become_follower()


class VoteNotSynced(Raft):
    """Keeps its vote in memory only."""

    def _vote_record(self) -> SavedVote:
        return SavedVote(self.term, None)


class SkipLogCheck(Raft):
    """Votes without comparing logs."""

    def _is_up_to_date(self, request: RequestVote) -> bool:
        return True


class TruncateMatching(Raft):
    """Cuts the log on a late append that does not conflict."""

    def _merge(self, index: int, entries: tuple[Entry, ...]) -> None:
        if entries:
            self._store(index, entries)


class CommitPastMatch(Raft):
    """A follower commits beyond the prefix that the append verified."""

    def _follow_commit(self, leader_commit: int, verified: int) -> None:
        super()._follow_commit(leader_commit, self.log.last_index)


class AckBeforeSync(Raft):
    """Acknowledges entries before they are on disk."""

    def _save_entries(self, record: SavedEntries) -> None:
        self.node.save(record, wait=False)


class LocalRead(Raft):
    """A leader serves reads without confirming that it still leads."""

    def _confirmed_round(self) -> int:
        return self.round


class ReadBeforeNoop(Raft):
    """A new leader serves reads before it has committed in its term."""

    def _has_committed_in_term(self) -> bool:
        return True


class _StoreWithoutSessions(Store):
    def apply(self, command: Command) -> Result:
        return self._execute(command)


class RetryAppliedTwice(Raft):
    """Applies a client's retried command again."""

    def __init__(self, node: Node) -> None:
        node.store = _StoreWithoutSessions()
        super().__init__(node)


class CommitStall(Raft):
    """Stops the commit scan at the first entry of an earlier term."""

    def _advance_commit(self) -> None:
        index, replicated = self.commit_index, self._replicated_index()
        while index < replicated and self.log[index + 1].term == self.term:
            index += 1
        if index > self.commit_index:
            self._commit(index)


RAFT_BUGS = {
    "old-term-commit": OldTermCommit,
    "double-vote-count": DoubleVoteCount,
    "vote-forgotten": VoteForgotten,
    "vote-not-synced": VoteNotSynced,
    "skip-log-check": SkipLogCheck,
    "truncate-matching": TruncateMatching,
    "commit-past-match": CommitPastMatch,
    "ack-before-sync": AckBeforeSync,
    "local-read": LocalRead,
    "read-before-noop": ReadBeforeNoop,
    "retry-applied-twice": RetryAppliedTwice,
    "commit-stall": CommitStall,
}

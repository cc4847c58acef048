"""The built-in Raft scenario."""

from dsim.consensus.bugs.ack_before_sync import AckBeforeSync
from dsim.consensus.bugs.commit_past_match import CommitPastMatch
from dsim.consensus.bugs.commit_stall import CommitStall
from dsim.consensus.bugs.double_vote_count import DoubleVoteCount
from dsim.consensus.bugs.local_read import LocalRead
from dsim.consensus.bugs.old_term_commit import OldTermCommit
from dsim.consensus.bugs.read_before_noop import ReadBeforeNoop
from dsim.consensus.bugs.retry_applied_twice import RetryAppliedTwice
from dsim.consensus.bugs.skip_log_check import SkipLogCheck
from dsim.consensus.bugs.truncate_matching import TruncateMatching
from dsim.consensus.bugs.vote_forgotten import VoteForgotten
from dsim.consensus.bugs.vote_not_synced import VoteNotSynced
from dsim.consensus.harness import consensus_scenario
from dsim.consensus.raft.server import Raft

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

raft = consensus_scenario(Raft, checks=["raft"], bugs=RAFT_BUGS)

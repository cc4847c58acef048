from dsim.consensus.raft.messages import SavedVote
from dsim.consensus.raft.server import Raft


class VoteNotSynced(Raft):
    """Keeps its vote in memory only."""

    def _vote_record(self) -> SavedVote:
        return SavedVote(self.term, None)

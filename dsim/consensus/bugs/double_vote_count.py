from dsim.consensus.raft.server import Raft


class DoubleVoteCount(Raft):
    """Counts a repeated vote twice."""

    def _count_vote(self, voter: str) -> None:
        self.votes.append(voter)
        if len(self.votes) >= self.node.quorum:
            self._become_leader()

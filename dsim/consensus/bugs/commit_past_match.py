from dsim.consensus.raft.server import Raft


class CommitPastMatch(Raft):
    """A follower commits beyond the prefix that the append verified."""

    def _follow_commit(self, leader_commit: int, verified: int) -> None:
        super()._follow_commit(leader_commit, self.log.last_index)

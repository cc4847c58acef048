from dsim.consensus.raft.server import Raft


class VoteForgotten(Raft):
    """Clears its vote on stepping down within a term."""

    def _become_follower(self) -> None:
        self.voted_for = None
        super()._become_follower()

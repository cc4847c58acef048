from dsim.consensus.raft.server import Raft


class LocalRead(Raft):
    """A leader serves reads without confirming that it still leads."""

    def _confirmed_round(self) -> int:
        return self.round

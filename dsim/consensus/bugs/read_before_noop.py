from dsim.consensus.raft.server import Raft


class ReadBeforeNoop(Raft):
    """A new leader serves reads before it has committed in its term."""

    def _has_committed_in_term(self) -> bool:
        return True

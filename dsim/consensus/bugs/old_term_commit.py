from dsim.consensus.raft.server import Raft


class OldTermCommit(Raft):
    """Commits an entry of an earlier term by counting replicas."""

    def _advance_commit(self) -> None:
        if (index := self._replicated_index()) > self.commit_index:
            self._commit(index)

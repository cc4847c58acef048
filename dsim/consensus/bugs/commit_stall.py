from dsim.consensus.raft.server import Raft


class CommitStall(Raft):
    """Stops the commit scan at the first entry of an earlier term."""

    def _advance_commit(self) -> None:
        index, replicated = self.commit_index, self._replicated_index()
        while index < replicated and self.log[index + 1].term == self.term:
            index += 1
        if index > self.commit_index:
            self._commit(index)

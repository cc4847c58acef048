from dsim.consensus.raft.messages import Entry
from dsim.consensus.raft.server import Raft


class TruncateMatching(Raft):
    """Cuts the log on a late append that does not conflict."""

    def _merge(self, index: int, entries: tuple[Entry, ...]) -> None:
        if entries:
            self._store(index, entries)

from dsim.consensus.raft.messages import SavedEntries
from dsim.consensus.raft.server import Raft


class AckBeforeSync(Raft):
    """Acknowledges entries before they are on disk."""

    def _save_entries(self, record: SavedEntries) -> None:
        self.node.save(record, wait=False)

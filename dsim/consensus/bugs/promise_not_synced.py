from dsim.consensus.paxos.acceptor import Acceptor
from dsim.consensus.paxos.messages import SavedPromise
from dsim.consensus.paxos.single import Paxos


class _Acceptor(Acceptor):
    def _save_promise(self, record: SavedPromise) -> None:
        pass


class PromiseNotSynced(Paxos):
    """Keeps promises in memory only."""

    acceptor_type = _Acceptor

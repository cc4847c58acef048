from dsim.consensus.node import Node
from dsim.consensus.raft.server import Raft
from dsim.consensus.store import Command, Result, Store


class _StoreWithoutSessions(Store):
    def apply(self, command: Command) -> Result:
        return self._execute(command)


class RetryAppliedTwice(Raft):
    """Applies a client's retried command again."""

    def __init__(self, node: Node) -> None:
        node.store = _StoreWithoutSessions()
        super().__init__(node)

from collections.abc import Sequence

from dsim.consensus.paxos.messages import Proposal, Value
from dsim.consensus.paxos.single import Paxos


class OwnValue(Paxos):
    """Proposes its own value although a promise carried an accepted one."""

    def _pick(self, accepted: Sequence[Proposal]) -> Value:
        return self._own_value()

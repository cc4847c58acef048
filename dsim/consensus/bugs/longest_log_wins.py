from collections.abc import Collection

from dsim.consensus.paxos.messages import Promise, Value
from dsim.consensus.paxos.multi import MultiPaxos


class LongestLogWins(MultiPaxos):
    """A new leader takes the longest log instead of each slot's highest ballot."""

    def _adopt(self, promises: Collection[Promise]) -> dict[int, Value]:
        logs = [{each.slot: each.value for each in promise.accepted} for promise in promises]
        return max(logs, key=lambda log: max(log, default=0))

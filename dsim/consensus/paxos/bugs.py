"""Bugs planted in Paxos and Multi-Paxos.

Each is the mistake alone: the general checkers must catch what follows.
"""

from collections.abc import Collection, Sequence

from dsim.consensus.paxos.acceptor import Acceptor
from dsim.consensus.paxos.messages import Promise, Proposal, SavedPromise, Value
from dsim.consensus.paxos.multi import MultiPaxos
from dsim.consensus.paxos.single import Attempt, Paxos


class OwnValue(Paxos):
    """Proposes its own value although a promise carried an accepted one."""

    def _pick(self, accepted: Sequence[Proposal]) -> Value:
        return self._own_value()


class _AcceptorWithoutPromise(Acceptor):
    def _remember(self, proposal: Proposal) -> None:
        self.accepted[proposal.slot] = proposal


class AcceptWithoutPromise(Paxos):
    """Accepting does not raise the promised ballot."""

    acceptor_type = _AcceptorWithoutPromise


class StalePromise(Paxos):
    """Counts promises given to an earlier ballot."""

    def _counts(self, attempt: Attempt, promise: Promise) -> bool:
        return promise.ballot <= attempt.ballot


class _UnsyncedAcceptor(Acceptor):
    def _save_promise(self, record: SavedPromise) -> None:
        pass


class PromiseNotSynced(Paxos):
    """Keeps promises in memory only."""

    acceptor_type = _UnsyncedAcceptor


class LongestLogWins(MultiPaxos):
    """A new leader takes the longest log instead of each slot's highest ballot."""

    def _adopt(self, promises: Collection[Promise]) -> dict[int, Value]:
        logs = [{each.slot: each.value for each in promise.accepted} for promise in promises]
        return max(logs, key=lambda log: max(log, default=0))


PAXOS_BUGS = {
    "own-value": OwnValue,
    "accept-without-promise": AcceptWithoutPromise,
    "stale-promise": StalePromise,
    "promise-not-synced": PromiseNotSynced,
}
MULTIPAXOS_BUGS = {"longest-log-wins": LongestLogWins}

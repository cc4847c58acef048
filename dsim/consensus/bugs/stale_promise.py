from dsim.consensus.paxos.messages import Promise
from dsim.consensus.paxos.single import Attempt, Paxos


class StalePromise(Paxos):
    """Counts promises given to an earlier ballot."""

    def _counts(self, attempt: Attempt, promise: Promise) -> bool:
        return promise.ballot <= attempt.ballot

"""The `paxos` and `multipaxos` scenarios."""

from dsim.consensus.bugs.accept_without_promise import AcceptWithoutPromise
from dsim.consensus.bugs.longest_log_wins import LongestLogWins
from dsim.consensus.bugs.own_value import OwnValue
from dsim.consensus.bugs.promise_not_synced import PromiseNotSynced
from dsim.consensus.bugs.stale_promise import StalePromise
from dsim.consensus.harness import consensus_scenario
from dsim.consensus.paxos.multi import MultiPaxos
from dsim.consensus.paxos.single import Paxos

PAXOS_BUGS = {
    "own-value": OwnValue,
    "accept-without-promise": AcceptWithoutPromise,
    "stale-promise": StalePromise,
    "promise-not-synced": PromiseNotSynced,
}
MULTIPAXOS_BUGS = {"longest-log-wins": LongestLogWins}

paxos = consensus_scenario(Paxos, checks=["paxos"], bugs=PAXOS_BUGS)
multipaxos = consensus_scenario(MultiPaxos, checks=["paxos"], bugs=MULTIPAXOS_BUGS)

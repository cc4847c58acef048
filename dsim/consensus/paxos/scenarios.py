"""The `paxos` and `multipaxos` scenarios."""

from dsim.consensus.harness import consensus_scenario
from dsim.consensus.paxos.bugs import MULTIPAXOS_BUGS, PAXOS_BUGS
from dsim.consensus.paxos.multi import MultiPaxos
from dsim.consensus.paxos.single import Paxos

paxos = consensus_scenario(Paxos, checks=["paxos"], bugs=PAXOS_BUGS)
multipaxos = consensus_scenario(MultiPaxos, checks=["paxos"], bugs=MULTIPAXOS_BUGS)

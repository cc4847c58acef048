"""The built-in Raft scenario."""

from dsim.consensus.harness import consensus_scenario
from dsim.consensus.raft.bugs import RAFT_BUGS
from dsim.consensus.raft.server import Raft

raft = consensus_scenario(Raft, checks=["raft"], bugs=RAFT_BUGS)

"""The built-in lockstep and rollback scenarios."""

from dsim.netcode.harness import netcode_scenario
from dsim.netcode.peers.bugs import LOCKSTEP_BUGS, ROLLBACK_BUGS
from dsim.netcode.peers.options import lockstep_hosts, rollback_hosts

lockstep = netcode_scenario(lockstep_hosts, bugs=LOCKSTEP_BUGS)
rollback = netcode_scenario(rollback_hosts, bugs=ROLLBACK_BUGS)

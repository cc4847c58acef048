"""The built-in lockstep and rollback scenarios."""

from dsim.netcode.bugs.body_order import BodyOrder
from dsim.netcode.bugs.dropped_step import DroppedStep
from dsim.netcode.bugs.late_input_ignored import LateInputIgnored
from dsim.netcode.bugs.partial_restore import PartialRestore
from dsim.netcode.bugs.solver_mismatch import SolverMismatch
from dsim.netcode.bugs.unshared_rng import UnsharedRng
from dsim.netcode.bugs.variable_timestep import VariableTimestep
from dsim.netcode.harness import netcode_scenario
from dsim.netcode.peers.options import lockstep_hosts, rollback_hosts

LOCKSTEP_BUGS = {
    "body-order": BodyOrder,
    "variable-timestep": VariableTimestep,
    "dropped-step": DroppedStep,
    "unshared-rng": UnsharedRng,
    "solver-mismatch": SolverMismatch,
}
ROLLBACK_BUGS = {"partial-restore": PartialRestore, "late-input-ignored": LateInputIgnored}

lockstep = netcode_scenario(lockstep_hosts, bugs=LOCKSTEP_BUGS)
rollback = netcode_scenario(rollback_hosts, bugs=ROLLBACK_BUGS)

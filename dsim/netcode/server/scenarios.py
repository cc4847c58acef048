"""The built-in scenarios `authoritative` and `prediction`."""

from dsim.netcode.bugs.inputs_not_replayed import InputsNotReplayed
from dsim.netcode.bugs.unbounded_extrapolation import UnboundedExtrapolation
from dsim.netcode.harness import netcode_scenario
from dsim.netcode.server import hosts

authoritative = netcode_scenario(
    hosts.authoritative, bugs={"unbounded-extrapolation": UnboundedExtrapolation}
)
prediction = netcode_scenario(hosts.prediction, bugs={"inputs-not-replayed": InputsNotReplayed})

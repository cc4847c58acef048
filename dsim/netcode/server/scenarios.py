"""The built-in scenarios `authoritative` and `prediction`."""

from dsim.netcode.harness import netcode_scenario
from dsim.netcode.server import hosts
from dsim.netcode.server.bugs import AUTHORITATIVE_BUGS, PREDICTION_BUGS

authoritative = netcode_scenario(hosts.authoritative, bugs=AUTHORITATIVE_BUGS)
prediction = netcode_scenario(hosts.prediction, bugs=PREDICTION_BUGS)

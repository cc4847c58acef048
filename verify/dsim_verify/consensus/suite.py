"""The events of the `consensus` suite, and its checkers, which suit any algorithm."""

from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.consensus.acknowledgements import AcknowledgedCommands
from dsim_verify.consensus.lone_node import LoneNode
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import StateMachineSafety
from dsim_verify.suite import Suite
from dsim_verify.vocabulary import Shape, Vocabulary

EVENTS = {
    "apply": Shape(("index",), values=("value",)),
    "acknowledge": Shape(("index",), needs_node=False, optional_values=("value",)),
    "snapshot": Shape(("index",)),
}


def checkers(_: Check, report: Report, one_timeline: bool) -> list[Checker]:
    indexes = Retention("index", ("snapshot",), ("apply", "acknowledge"), forgets=one_timeline)
    state_machine = StateMachineSafety(report, indexes, one_timeline)
    return [
        Vocabulary(EVENTS),
        indexes,
        state_machine,
        AcknowledgedCommands(report, indexes, state_machine.applied),
        LoneNode(EVENTS, state_machine, one_timeline),
    ]


SUITE = Suite(
    "consensus", "The safety of any algorithm that applies commands in order", EVENTS, checkers
)

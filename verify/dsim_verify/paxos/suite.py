"""The events of the `paxos` suite, and its checkers."""

from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.consensus.acknowledgements import AcknowledgedCommands
from dsim_verify.consensus.decisions import Decisions
from dsim_verify.consensus.lone_node import LoneNode
from dsim_verify.consensus.membership import Membership
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import StateMachineSafety
from dsim_verify.paxos.ballots import Ballots
from dsim_verify.paxos.choices import Choices
from dsim_verify.paxos.decided import DecidedByQuorum
from dsim_verify.paxos.promises import Promises
from dsim_verify.paxos.proposals import SafeProposals
from dsim_verify.suite import Suite
from dsim_verify.vocabulary import Shape, Vocabulary

# A ballot has more than one form, so `Ballots` checks that field.
EVENTS = {
    "quorum": Shape(("size",), needs_node=False),
    "promise": Shape(optional_counts=("index", "from_index"), others=("ballot",)),
    "propose": Shape(("index",), values=("value",)),
    "accept": Shape(("index",), values=("value",)),
    "decide": Shape(("index",), values=("value",)),
    "apply": Shape(("index",), values=("value",)),
    "acknowledge": Shape(("index",), needs_node=False, optional_values=("value",)),
    "snapshot": Shape(("index",)),
    # No property rests on these: Paxos is safe whoever leads, and a restart excuses nothing.
    **dict.fromkeys(("follower", "candidate", "leader", "restart"), Shape()),
    "commit": Shape(ignored=("value",)),
}


def checkers(_: Check, report: Report, one_timeline: bool) -> list[Checker]:
    # In logs that were joined end to end, a node that is yet to come may start anywhere.
    indexes = Retention(
        "index",
        ("snapshot",),
        ("quorum", "promise", "propose", "accept", "decide", "apply", "acknowledge"),
        forgets=one_timeline,
    )
    ballots = Ballots()
    state_machine = StateMachineSafety(report, indexes, one_timeline)
    commands = AcknowledgedCommands(report, indexes, state_machine.applied)
    decisions = Decisions(report, indexes, "chosen", state_machine.applied, commands.acknowledged)
    members = Membership(one_timeline)
    promises = Promises(report, indexes, ballots)
    choices = Choices(report, indexes, ballots, decisions, one_timeline)
    return [
        Vocabulary(EVENTS),
        indexes,
        members,
        promises,
        choices,
        state_machine,
        commands,
        decisions,
        SafeProposals(report, ballots, choices, promises, members),
        *([DecidedByQuorum(report, indexes, choices)] if one_timeline else []),
        LoneNode(EVENTS, state_machine, one_timeline),
    ]


SUITE = Suite(
    "paxos", "The safety of Paxos and Multi-Paxos, from a trace or a log", EVENTS, checkers
)

"""The events of the `raft` suite, and its checkers."""

from dsim_traces.records import Check
from dsim_verify.checker import Checker, Report
from dsim_verify.consensus.acknowledgements import AcknowledgedCommands
from dsim_verify.consensus.decisions import Decisions
from dsim_verify.consensus.lone_node import LoneNode
from dsim_verify.consensus.membership import Membership
from dsim_verify.consensus.retention import Retention
from dsim_verify.consensus.state_machine import StateMachineSafety
from dsim_verify.raft.append_only import LeaderAppendOnly
from dsim_verify.raft.catching_up import CatchingUp
from dsim_verify.raft.cluster import Cluster
from dsim_verify.raft.commits import Commits
from dsim_verify.raft.completeness import LeaderCompleteness
from dsim_verify.raft.elections import Elections
from dsim_verify.raft.kept_entries import KeptEntries
from dsim_verify.raft.log_matching import LogMatching
from dsim_verify.raft.losses import Losses
from dsim_verify.raft.quorums import Quorums
from dsim_verify.raft.snapshots import SnapshotTerms
from dsim_verify.raft.terms import Terms
from dsim_verify.raft.votes import Votes
from dsim_verify.suite import Suite
from dsim_verify.vocabulary import Shape, Vocabulary

EVENTS = {
    "follower": Shape(("term",)),
    "candidate": Shape(("term",)),
    "leader": Shape(("term",)),
    "vote": Shape(("term",), node_names=("candidate",)),
    "append": Shape(("index", "term"), optional_values=("value",)),
    "truncate": Shape(("index",)),
    "commit": Shape(("index",), optional_counts=("term",), ignored=("value",)),
    "apply": Shape(("index",), values=("value",)),
    "acknowledge": Shape(("index",), needs_node=False, optional_values=("value",)),
    "restart": Shape(optional_counts=("last_index",)),
    "snapshot": Shape(("index", "term")),
}


def checkers(_: Check, report: Report, one_timeline: bool) -> list[Checker]:
    # In logs that were joined end to end, a node that is yet to come may start anywhere.
    terms = Retention("term", ("follower", "candidate", "leader", "vote"), (), forgets=one_timeline)
    indexes = Retention(
        "index",
        ("snapshot",),
        ("follower", "append", "apply", "acknowledge"),
        forgets=one_timeline,
    )
    cluster = Cluster(one_timeline)
    state_machine = StateMachineSafety(report, indexes, one_timeline)
    commands = AcknowledgedCommands(report, indexes, state_machine.applied)
    decisions = Decisions(
        report, indexes, "committed", state_machine.applied, commands.acknowledged
    )
    matching = LogMatching(report, cluster, indexes)
    members = Membership(one_timeline)
    elections = Elections(report, terms)
    losses = Losses(cluster)
    # No plain log has the servers and the times that these need.
    of_runs: list[Checker] = [Votes(report, terms, elections, members), CatchingUp(report, cluster)]
    return [
        Vocabulary(EVENTS),
        terms,
        indexes,
        members,
        losses,
        elections,
        LeaderAppendOnly(report, cluster),
        matching,
        LeaderCompleteness(report, cluster, terms),
        state_machine,
        commands,
        Commits(report, cluster, indexes, matching, decisions),
        Terms(report, cluster),
        SnapshotTerms(report, cluster),
        KeptEntries(report, cluster, losses),
        Quorums(report, cluster, indexes, members, losses),
        *(of_runs if one_timeline else []),
        cluster,
        decisions,
        LoneNode(EVENTS, state_machine, one_timeline),
    ]


SUITE = Suite("raft", "Raft's safety properties, from a trace or a log", EVENTS, checkers)

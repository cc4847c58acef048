"""The rules of both kinds of Paxos: on one server whose node only takes notes, then in clusters."""

import pytest

import dsim
from dsim.consensus.paxos.bugs import MULTIPAXOS_BUGS, PAXOS_BUGS
from dsim.consensus.paxos.messages import (
    Accept,
    Accepted,
    CatchUp,
    Checkpoint,
    Decided,
    Heartbeat,
    Nack,
    Prepare,
    Promise,
    Proposal,
)
from dsim.consensus.paxos.multi import MultiPaxos
from dsim.consensus.paxos.single import Paxos
from dsim.consensus.store import Command, Store
from dsim.kernel.streams import Stream

X, Y, Z = (Command(f"c{n}", 1, "write", "k", n) for n in (1, 2, 3))
both = pytest.mark.parametrize("kind", [Paxos, MultiPaxos])


class NoteTaker:
    name, peers, cluster = "n1", ("n2", "n3"), ("n1", "n2", "n3")
    quorum, batch, heartbeat, snapshot_every = 2, 2, 20, 4

    def __init__(self):
        self.store, self.rng = Store(), Stream(0, "test")
        self.sent, self.saved, self.timers = [], [], {}

    def send(self, to, message):
        if to == "n2":
            self.sent.append(message)

    def save(self, record, wait=True):
        self.saved.append(record)

    def compact(self, records):
        self.saved = list(records)

    def set_timer(self, name, delay):
        self.timers[name] = delay

    def apply(self, index, command, answer):
        if command is not None:
            self.store.apply(command)

    def election_timeout(self):
        return 80

    def __getattr__(self, name):
        return lambda *_, **__: None


def boot(kind, saved=()):
    server = kind(NoteTaker())
    server.node.saved = list(saved)
    server.start(saved)
    return server


def restart(server):
    return boot(type(server), server.node.saved)


def tell(server, message):
    """What the server sends back."""
    server.node.sent.clear()
    server.on_message("n2", message)
    return server.node.sent


def elect(server, *accepted):
    server.on_timer("election")
    sent = tell(server, Promise(server.ballot, 1, accepted))
    return [message for message in sent if isinstance(message, Accept)]


@pytest.mark.parametrize(
    ("kind", "reply"),
    [(Paxos, Nack), (MultiPaxos, Nack), (PAXOS_BUGS["promise-not-synced"], Accepted)],
)
def test_a_promise_outlives_a_restart(kind, reply):
    server = boot(kind)
    tell(server, Prepare(7, 1))
    assert type(tell(restart(server), Accept(4, 1, (X,), 0))[-1]) is reply


@pytest.mark.parametrize(
    ("kind", "reply"),
    [(Paxos, Nack), (MultiPaxos, Nack), (PAXOS_BUGS["accept-without-promise"], Accepted)],
)
def test_accepting_is_a_promise(kind, reply):
    server = boot(kind)
    tell(server, Accept(7, 1, (X,), 0))
    assert type(tell(server, Accept(4, 1, (Y,), 0))[-1]) is reply


@both
def test_a_compacted_slot_is_answered_with_state_and_later_slots_are_kept(kind):
    server = boot(kind)
    tell(server, Accept(7, 5, (Y,), 0))
    tell(server, Decided(1, (X, None, None, None)))
    server = restart(server)
    for request in (Prepare(10, 2), Accept(10, 2, (Z,), 0), CatchUp(2)):
        assert tell(server, request) == [Checkpoint(4, server.node.store.snapshot())]
    assert tell(server, Prepare(10, 5)) == [Promise(10, 5, (Proposal(5, 7, Y),))]


@both
def test_a_lagging_server_takes_a_peer_s_state_for_good(kind):
    store = Store()
    store.apply(Y)
    server = boot(kind)
    assert tell(server, Checkpoint(9, store.snapshot())) == [CatchUp(10)]
    tell(server, Checkpoint(8, Store().snapshot()))
    server = restart(server)
    assert (server.applied, server.node.store.read("k")) == (9, Y.value)


@pytest.mark.parametrize(("kind", "value"), [(Paxos, Y), (PAXOS_BUGS["own-value"], X)])
def test_a_proposer_takes_over_an_accepted_value(kind, value):
    server = boot(kind)
    server.on_command(X)
    [request] = tell(server, Promise(server.attempt.ballot, 1, (Proposal(1, 1, Y),)))
    assert request.values == (value,)


@pytest.mark.parametrize(("kind", "counts"), [(Paxos, False), (PAXOS_BUGS["stale-promise"], True)])
def test_a_promise_to_an_earlier_ballot_does_not_count(kind, counts):
    server = boot(kind)
    server.on_command(X)
    first = server.attempt.ballot
    server.on_timer("retry")
    assert bool(tell(server, Promise(first, 1, ()))) == counts


def test_a_refused_proposer_backs_off_and_then_outbids():
    server = boot(Paxos)
    server.on_command(X)
    assert tell(server, Nack(server.attempt.ballot, 1, 50)) == []
    assert 0 < server.node.timers["retry"] <= server.node.election_timeout()
    server.on_timer("retry")
    assert server.node.sent[-1].ballot > 50


def test_a_new_leader_fills_gaps_with_no_ops_in_batches():
    requests = elect(boot(MultiPaxos), Proposal(1, 1, X), Proposal(3, 1, Y))
    assert [(each.slot, each.values) for each in requests] == [(1, (X, None)), (3, (Y,))]


@pytest.mark.parametrize(
    ("kind", "value"), [(MultiPaxos, X), (MULTIPAXOS_BUGS["longest-log-wins"], Y)]
)
def test_a_new_leader_takes_each_slot_s_highest_ballot(kind, value):
    server = boot(kind)
    tell(server, Accept(4, 1, (X,), 0))
    [request] = elect(server, Proposal(1, 1, Y), Proposal(2, 1, Z))
    assert request.values == (value, Z)


def test_a_leader_whose_proposal_lost_steps_down():
    server = boot(MultiPaxos)
    elect(server)
    server.on_command(X)
    assert server.role == "leader"
    tell(server, Decided(1, (Y,)))
    assert server.role == "follower"


def test_a_follower_learns_only_what_it_accepted_from_this_leader():
    server = boot(MultiPaxos)
    tell(server, Accept(4, 2, (Y,), 0))
    tell(server, Accept(7, 1, (X,), 0))
    assert tell(server, Heartbeat(7, 2)) == [CatchUp(2)]


@pytest.mark.parametrize("scenario", ["paxos", "multipaxos"])
@pytest.mark.parametrize("nodes", [1, 2, 3, 4])
def test_a_cluster_commits_safely_under_faults(scenario, nodes):
    options = {"nodes": nodes, "duration": "3s", "snapshot_every": 5, "batch": 2}
    result = dsim.run(scenario, seed=nodes, options=options, faults="swarm")
    assert result.verdict == "ok"
    assert result.stats["commits"] > 0
    assert {"one value chosen a slot", "promises kept"} <= set(result.checked)


def test_a_stable_leader_runs_phase_1_once():
    stats = dsim.run("multipaxos", options={"duration": "2s"}).stats
    assert stats["elections"] == 1
    assert stats["commits"] > 10


def test_a_planted_bug_is_found_alike_live_and_offline(cli):
    flags = ["paxos", "--bug=own-value", "--interval=5ms", "--loss=0.1", "--json"]
    live = cli("run", *flags, "-o", "run.jsonl").json["violations"]
    assert [each["property"] for each in live] == ["safe proposals"]
    assert cli("verify", "run.jsonl", "--json").json["violations"] == live

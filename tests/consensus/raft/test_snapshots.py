"""Snapshots, from Raft's rules to what the checkers keep."""

import json
import tracemalloc

import pytest

import dsim
from dsim.consensus.raft.messages import (
    AppendEntries,
    AppendReply,
    Entry,
    InstallSnapshot,
    RequestVote,
    SavedSnapshot,
    VoteReply,
)
from dsim.consensus.store import Command, Snapshot
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.consensus import retention
from dsim_verify.monitor import Monitor
from lone_raft import boot, elect, follower_with


def install(server, index, term):
    """The snapshot holds its own index under the key k."""
    snapshot = SavedSnapshot(index, term, Snapshot((("k", index),)))
    server.on_message("n2", InstallSnapshot(max(term, server.term), snapshot, 0))
    return server


def test_log_is_compacted_and_survives_a_restart():
    server = boot()
    server.node.snapshot_every = 3
    writes = tuple(Entry(1, Command("c1", n, "write", "k", n)) for n in range(1, 6))
    server.on_message("n2", AppendEntries(1, 0, 0, writes, 4, 0))
    server = boot(server.node.saved)
    assert (server.log.base, server.commit_index, server.log.last_index) == (4, 4, 5)
    assert server.node.store.read("k") == 4


def test_compaction_keeps_the_vote():
    server = boot()
    server.on_message("n2", RequestVote(1, 0, 0))
    server = boot(install(server, 5, 1).node.saved)
    server.on_message("n3", RequestVote(1, 9, 1))
    assert server.node.sent == [VoteReply(1, False)]


@pytest.mark.parametrize(("term", "last_index"), [(1, 4), (2, 2)])
def test_later_entries_stay_only_if_they_follow_the_snapshot(term, last_index):
    assert install(follower_with(1, 1, 1, 1), 2, term).log.last_index == last_index


def test_late_snapshot_does_not_take_the_store_back():
    server = install(install(boot(), 8, 1), 3, 1)
    assert (server.commit_index, server.node.store.read("k")) == (8, 8)
    assert server.node.sent[-1] == AppendReply(1, True, 3, 0)


@pytest.mark.parametrize(("entries", "last_index"), [(2, 5), (4, 5), (6, 7)])
def test_late_append_may_begin_inside_the_snapshot(entries, last_index):
    server = install(boot(), 5, 1)
    server.on_message("n2", AppendEntries(1, 1, 1, (Entry(1, None),) * entries, 0, 0))
    assert server.log.last_index == last_index
    assert server.node.sent[-1] == AppendReply(1, True, 1 + entries, 0)


def test_follower_behind_the_snapshot_is_sent_it_and_then_entries():
    server = elect(install(boot(), 5, 1))
    server.on_message("n3", AppendReply(2, False, 0, 0))
    assert server.node.sent[-1] == InstallSnapshot(2, server.snapshot, 0)
    server.on_message("n3", AppendReply(2, True, 5, 0))
    assert server.node.sent[-1] == AppendEntries(2, 5, 1, (Entry(2, None),), 5, 0)


def test_snapshots_travel_and_are_safe_under_faults(tmp_path):
    trace, installs, recoveries = tmp_path / "t.jsonl", 0, 0
    options = {"nodes": 3, "snapshot_every": 3, "interval": "20ms", "duration": "2s"}
    for seed in range(3):
        result = dsim.run("raft", seed=seed, options=options, faults="swarm", trace=trace)
        assert (seed, result.verdict) == (seed, "ok")
        for line in trace.read_text().splitlines()[1:-1]:
            events = [effect.get("event") for effect in json.loads(line)["effects"]]
            installs += "InstallSnapshot" in line
            recoveries += events[:2] == ["restart", "snapshot"]
    assert installs
    assert recoveries


def findings_with_a_straggler(last, *then):
    """Node c takes part up to index 5, and a and b go on alone."""

    def stream():
        for index in range(1, last + 1):
            for node in "abc" if index <= 5 else "ab":
                yield node, "append", {"index": index, "term": 1, "value": index}
                yield node, "apply", {"index": index, "value": index}
                yield node, "snapshot", {"index": index, "term": 1}
        yield from then

    monitor = Monitor([Check("raft")])
    for position, (node, name, fields) in enumerate(stream(), 1):
        monitor.feed(Event(name, node, position, None, fields))
    return monitor.finish()


def test_node_that_stays_down_does_not_make_the_checkers_grow(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 10)

    def peak(last):
        tracemalloc.start()
        try:
            assert findings_with_a_straggler(last).verdict == "ok"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1000) < 1.5 * peak(200)


@pytest.mark.parametrize(
    ("name", "fields", "verdict"),
    [
        ("snapshot", {"index": 295, "term": 1}, "ok"),
        ("snapshot", {"index": 295, "term": 2}, "violated"),
        ("apply", {"index": 6, "value": "other"}, "violated"),
        ("apply", {"index": 100, "value": "other"}, "unknown"),
    ],
)
def test_straggler_that_returns_is_still_checked(monkeypatch, name, fields, verdict):
    monkeypatch.setattr(retention, "MARGIN", 10)
    assert findings_with_a_straggler(300, ("c", name, fields)).verdict == verdict

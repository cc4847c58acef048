"""The properties that break when a server's state first goes wrong."""

import json
from dataclasses import replace

import pytest

import dsim
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.monitor import Monitor

FIELDS = {
    **dict.fromkeys(("follower", "candidate", "leader"), "term"),
    **dict.fromkeys(("append", "commit", "snapshot"), "index term"),
    "vote": "term candidate",
    "truncate": "index",
    "restart": "last_index",
    "unsettled": "",
}


def events(script):
    """Events written as "NODE NAME FIELD...". "@ TIME" moves the clock, and "calm" names nodes."""
    time = None
    for position, line in enumerate(script.split(";"), 1):
        node, name, *words = line.split()
        if node == "@":
            time = int(name)
        elif node == "calm":
            yield Event("calm", None, position, time, {"nodes": list(name), "bound": 1000})
        else:
            values = [int(word) if word.isdigit() else word for word in words]
            fields = dict(zip(FIELDS[name].split(), values, strict=False))
            yield Event(name, node, position, time, fields)


def check(stream, one_timeline=True):
    monitor = Monitor([Check("raft")], one_timeline=one_timeline)
    for event in events(stream) if isinstance(stream, str) else stream:
        monitor.feed(event)
    return monitor.finish()


def broken(findings):
    return [violation.property for violation in findings.violations]


def arrangements(script):
    """As it happened, and as per-node logs joined in either order."""
    yield check(script)
    for reverse in (False, True):
        joined = sorted(events(script), key=lambda event: event.node, reverse=reverse)
        yield check((replace(each, position=line) for line, each in enumerate(joined, 1)), False)


TERMS, KEPT = "terms never go back", "followers keep their entries"
QUORUM, SNAPSHOTS = "committed entries stay on a quorum", "snapshots have their entry's term"
COPIED = "a follower 0; a leader 1; b follower 1; a append 1 1; b append 1 1; "
BROKEN = [
    (TERMS, "a follower 5; a follower 3"),
    (TERMS, "a candidate 5; a leader 4"),
    (TERMS, "a vote 5 b; a restart; a follower 4"),
    (TERMS, "a vote 5 b; a follower 0"),
    (TERMS, "a vote 5 b; a restart; a vote 4 c"),
    (TERMS, "a leader 5; a restart; a candidate 2"),
    (TERMS, "a follower 5; a commit 3 5; a restart; a follower 4"),
    (TERMS, "a follower 5; a append 1 5; a restart 1; a follower 4"),
    (KEPT, COPIED + "b truncate 1"),
    (KEPT, COPIED + "b append 2 1; b truncate 1; b append 1 1; b commit 1 1"),
    (KEPT, COPIED + "c append 1 1; b commit 1 1; b follower 2; b truncate 1"),
    (QUORUM, COPIED + "a commit 1 1; b restart 0; b follower 1"),
    (QUORUM, COPIED + "b restart 0; b follower 1; a commit 1 1"),
    (QUORUM, COPIED + "a commit 1 1; b follower 2; b append 1 2"),
    (SNAPSHOTS, "a append 1 1; a append 2 2; a snapshot 1 2"),
]
SOUND = {
    "a vote that is logged late": "a follower 5; a follower 6; a vote 5 b",
    "a term that is announced again": "a vote 5 b; a restart; a follower 5; a candidate 6",
    "an entry that a new leader replaces": COPIED + "b follower 2; b truncate 1; b append 1 2",
    "a leader that is announced late": COPIED + "b truncate 1; b append 1 2; b follower 2",
    "a cut that comes long before the new entry": COPIED + "b follower 2; b truncate 1; b vote 3 c",
    "entries that are written again": COPIED + "b truncate 1; b append 1 1; b commit 1 1",
    "a log that is announced afresh": (
        COPIED + "b restart 0; a commit 1 1; b append 1 1; b follower 1"
    ),
    "a crash of a node that no commit rested on": (
        COPIED + "c append 1 1; a commit 1 1; b restart 0; b follower 1"
    ),
    "a crash before the entry was on disk": (
        COPIED + "b restart 0; b follower 1; b append 1 1; a commit 1 1"
    ),
    "a stale leader that replaces a spare copy": (
        COPIED + "c append 1 1; a leader 3; a append 2 3; c append 2 3; a commit 2 3; "
        "b follower 2; b append 1 2"
    ),
    "a snapshot in place of the entries": COPIED + "a commit 1 1; b restart 0; b snapshot 1 1",
    "a leader's snapshot over stale entries": "a append 1 1; a append 2 1; a snapshot 1 2",
}


@pytest.mark.parametrize(("name", "script"), BROKEN)
def test_a_wrong_state_is_found_however_logs_are_joined(name, script):
    for findings in arrangements(script):
        assert broken(findings) == [name]
        assert len(findings.violations[0].evidence) >= 2


@pytest.mark.parametrize("script", SOUND.values(), ids=SOUND)
def test_what_raft_allows_raises_no_alarm(script):
    assert {findings.verdict for findings in arrangements(script)} == {"ok"}


def test_a_snapshot_of_what_the_node_committed_has_that_term():
    assert broken(check("a append 1 1; a commit 1; a snapshot 1 2"))[0] == SNAPSHOTS


def test_a_term_that_was_only_announced_may_be_lost_in_a_crash_but_a_log_cannot_show_it():
    script = "a follower 4; a follower 5; a restart; a follower 4"
    live, logged = check(script), check(script, False)
    assert (live.verdict, logged.verdict) == ("ok", "unknown")
    assert live.warnings == logged.undecided
    assert "announced term 5 and later term 4" in logged.undecided[0]


FIGURE_8 = (
    "a append 1 1; b append 1 1; c append 1 2; a leader 3; a append 2 3; b follower 3; a commit 1 3"
)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        (QUORUM, COPIED + "a append 2 1; a commit 2 1"),
        ("elected by a quorum", "b vote 1 a; a leader 1; b vote 2 b; b leader 2"),
        ("leader completeness", FIGURE_8),
    ],
)
def test_a_quorum_is_counted_only_where_the_servers_are_known(name, script):
    assert broken(check("calm abc; " + script)) == [name]
    assert broken(check(script)) == []


def test_an_old_entry_is_safe_once_a_quorum_has_a_later_one():
    script = FIGURE_8.replace("a commit", "b append 2 3; a commit")
    assert check("calm abc; " + script).verdict == "ok"


def without_c(meanwhile=""):
    """Ten entries commit in the time of a bound, and c gets none of them."""
    rounds = [f"@ {100 * n}; a append {n} 1; b append {n} 1; a commit {n} 1" for n in range(1, 11)]
    start = "@ 0; calm abc; a follower 0; c follower 0; a leader 1"
    return "; ".join(filter(None, [start, *rounds[:4], meanwhile, *rounds[4:]]))


def test_a_follower_that_is_left_behind_is_found_while_the_others_commit():
    assert broken(check(without_c())) == ["followers catch up"]


@pytest.mark.parametrize("excuse", ["c append 1 1", "c snapshot 2 1", "z unsettled", "calm ab"])
def test_a_follower_that_gets_further_or_is_cut_off_is_not_left_behind(excuse):
    assert check(without_c(excuse)).verdict == "ok"


def test_taking_the_same_snapshot_again_is_no_progress():
    script = without_c("c snapshot 1 1").replace("a leader 1", "a leader 1; c snapshot 1 1")
    assert broken(check(script + "; @ 1100; a append 11 1; b append 11 1; a commit 11 1")) == [
        "followers catch up"
    ]


@pytest.mark.parametrize("model", ["raft", "multipaxos"])
def test_the_joined_logs_of_a_correct_cluster_raise_no_alarm(tmp_path, monkeypatch, model):
    seen, feed = [], Monitor.feed
    suite = model.removeprefix("multi")
    for seed in range(3):
        seen.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Monitor, "feed", lambda self, e: (seen.append(e), feed(self, e)))
            options = {"nodes": 3, "duration": "1s", "snapshot_every": 3, "interval": "20ms"}
            assert not dsim.run(model, seed=seed, options=options, faults="adversary").violations
        for order in ("n1", "n2", "n3"), ("n3", "n2", "n1"):
            lines = [
                json.dumps({"event": event.name, "node": node, **event.fields})
                for node in order
                for event in seen
                if event.node == node
            ]
            (tmp_path / "joined.jsonl").write_text("\n".join(lines))
            assert dsim.verify(tmp_path / "joined.jsonl", suite).verdict == "ok"

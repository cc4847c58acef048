import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.consensus import retention
from dsim_verify.monitor import EventError, Monitor

FIELDS = {
    "quorum": "size",
    "promise": "ballot index from_index",
    "propose": "index ballot value",
    "accept": "index ballot value",
    "decide": "index value",
    "apply": "index value",
    "acknowledge": "index value",
    "snapshot": "index",
    "restart": "",
}


def events(script):
    """Events written as "NODE NAME FIELD...", with semicolons between them."""
    for position, line in enumerate(script.split(";"), 1):
        node, name, *words = line.split()
        values = [json.loads(w) if len(w) > 1 or w.isdigit() else w for w in words]
        fields = dict(zip(FIELDS[name].split(), values, strict=False))
        yield Event(name, node, position, None, fields)


def check(stream, one_timeline=True):
    monitor = Monitor([Check("paxos")], one_timeline=one_timeline)
    for event in events(stream) if isinstance(stream, str) else stream:
        monitor.feed(event)
    return monitor.finish()


def arrangements(script):
    """As it happened, and as per-node logs joined in either order."""
    yield check(script)
    for reverse in (False, True):
        yield check(sorted(events(script), key=lambda event: event.node, reverse=reverse), False)


CHOSEN = "b quorum 2; a accept 1 1 x; b accept 1 1 x; "
BROKEN = [
    ("one value chosen a slot", "a decide 1 x; b decide 1 y"),
    ("one value chosen a slot", CHOSEN + "b accept 1 2 y; c accept 1 2 y"),
    ("one value chosen a slot", CHOSEN + "c decide 1 y"),
    ("one value chosen a slot", "a accept 1 1 x; b accept 1 2 y; c quorum 1"),
    ("only proposed values chosen", "a propose 1 1 x; b decide 1 y"),
    ("only proposed values chosen", "a propose 1 1 x; b decide 2 x"),
    ("only proposed values chosen", "c propose 1 0 y;" + CHOSEN + "a restart"),
    ("only proposed values chosen", "a propose 2 1 x; a propose 1 1 x; c decide 1 y"),
    ("promises kept", 'a promise {"$tuple":[2,1]}; a accept 1 [1.0,2] x'),
    ("promises kept", "a promise 5 1; a restart; a accept 1 4 x"),
    ("promises kept", "a promise 3; a promise 5; a accept 9 4 x"),
    ("promises kept", "a promise 5 null 3; a promise 7 null 6; a accept 3 4 x"),
    ("promises kept", "a promise 1 1; a accept 1 5 x; a accept 1 4 x"),
    ("promises kept", 'a promise [10,"a"]; a accept 1 [9,"b"] x'),
    ("one value a ballot", "a propose 1 1 x; a propose 1 1 y"),
    ("one value a ballot", "a accept 1 1 1; b accept 1 1 true"),
    ("state-machine safety", "a apply 1 x; b apply 1 y"),
    ("acknowledged durability", "a acknowledge 1 x; b apply 1 y"),
]
SOUND = [
    CHOSEN + "c quorum 2; c decide 1 x; b accept 1 2 x; c accept 1 2 x",
    "a propose 1 1 x; b propose 2 1 y; a decide 2 y",
    CHOSEN + "c accept 1 2 y",
    "a quorum 2; a accept 1 1 x; a accept 1 1 x; b accept 1 3 y; c accept 1 3 y",
    "a quorum 2; a accept 1 1 x; b accept 1 2 x; b accept 1 3 y; c accept 1 3 y",
    "a promise 5 1; a accept 2 4 x; b accept 1 4 x; a accept 1 5 y",
    "a promise 5 null 3; a accept 2 4 x",
    "b propose 1 1 1.0; a accept 1 1 1; a decide 1 1",
]


@pytest.mark.parametrize(("name", "script"), BROKEN)
def test_a_broken_property_is_found_however_logs_are_joined(name, script):
    for findings in arrangements(script):
        assert [violation.property for violation in findings.violations] == [name]


@pytest.mark.parametrize("script", SOUND)
def test_what_paxos_allows_raises_no_alarm(script):
    assert {findings.verdict for findings in arrangements(script)} == {"ok"}


def test_a_plain_log_may_start_after_a_proposal():
    assert check("a decide 7 x; a propose 8 1 y; a decide 8 y", False).verdict == "ok"


def test_a_run_stops_at_a_value_that_nobody_proposed():
    monitor = Monitor([Check("paxos")])
    for event in events("a propose 8 1 y; a decide 7 x"):
        monitor.feed(event)
    assert [found.property for found in monitor.violations] == ["only proposed values chosen"]


@pytest.mark.parametrize(
    ("script", "checked"),
    [
        ("a quorum 2; a promise 1", set()),
        ("a decide 1 x", {"one value chosen a slot"}),
        ("a propose 1 1 x", {"one value a ballot"}),
        ("a quorum 2; a accept 1 1 x", {"one value a ballot", "one value chosen a slot"}),
        ("a promise 1; a accept 1 1 x", {"one value a ballot", "promises kept"}),
        (
            "a propose 1 1 x; a decide 1 x",
            {"one value a ballot", "one value chosen a slot", "only proposed values chosen"},
        ),
    ],
)
def test_a_property_counts_as_checked_only_with_its_events(script, checked):
    findings = check(script)
    assert (set(findings.checked), findings.warnings) == (checked, ())


def test_accepts_show_no_choice_without_a_quorum_size():
    findings = check("a accept 1 1 x; b accept 1 2 y")
    assert findings.checked == ("one value a ballot",)
    assert "quorum" in dict(findings.unchecked)["one value chosen a slot"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("a promise true", 'needs "ballot"'),
        ("a promise []", 'needs "ballot"'),
        ("a promise [1.5]", 'needs "ballot"'),
        ("a promise [[1]]", 'needs "ballot"'),
        ("a promise 1; a promise [1,2]", "cannot be compared"),
        ("a promise 1 1 1", "not both"),
        ("a quorum 0", "at least 1"),
        ("a quorum 2; b quorum 3", "was 2 and is now 3"),
    ],
)
def test_a_bad_event_is_refused_with_its_cause(script, cause):
    with pytest.raises(EventError, match=cause):
        check(script)


small = st.integers(1, 5)


@given(st.lists(st.tuples(small, small), max_size=6), small, small)
def test_the_highest_promise_that_covers_a_slot_binds_it(promises, index, ballot):
    lines = [f"a promise {promised} null {first}" for promised, first in promises]
    findings = check(";".join([*lines, f"a accept {index} {ballot} x"]))
    broken = any(first <= index and promised > ballot for promised, first in promises)
    assert ("promises kept" in [each.property for each in findings.violations]) == broken


def long_run(slots):
    for i in range(1, slots):
        yield from events(
            f"a promise {i} null {i}; a propose {i} {i} x; a accept {i} {i} x; a decide {i} x;"
            f"a apply {i} x; a snapshot {i}"
        )


def test_memory_is_flat_and_going_back_is_unknown(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 15)
    peaks = []
    for slots in (60, 360):
        tracemalloc.start()
        assert check(long_run(slots)).verdict == "ok"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
    assert check([*long_run(60), *events("a decide 1 y")]).verdict == "unknown"


def test_forgetting_keeps_a_promise_and_blames_no_forgotten_proposal(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 5)
    assert check([*long_run(30), *events("a decide 1 x")]).verdict == "unknown"
    script = "a promise 3; a promise 5 null 2; a snapshot 30; a accept 31 4 x"
    assert check(script).verdict == "violated"


LEADER = {"event": "leader", "term": 1}
APPLY = {"event": "apply", "index": 1, "value": "x"}


@pytest.mark.parametrize(
    ("model", "lines"),
    [
        ("raft", [LEADER, APPLY]),
        ("raft", [{"event": "accept", "peer": "n2"}, LEADER, APPLY]),
        ("raft", [APPLY, {"event": "append", "index": 1, "term": 1}]),
        ("paxos", [LEADER, APPLY, {"event": "promise", "ballot": 1}]),
        ("paxos", [APPLY, {"event": "decide", "index": 1, "value": "x"}]),
    ],
)
def test_a_log_s_events_tell_its_model(cli, tmp_path, model, lines):
    text = "".join(json.dumps({"node": "n1", **line}) + "\n" for line in lines)
    (tmp_path / "log.jsonl").write_text(text)
    finished = cli("verify", "log.jsonl", "--json")
    assert (finished.status, finished.json["models"]) == (0, [model])

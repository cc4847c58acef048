import json
import tracemalloc
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsim_traces.errors import UsageError
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.consensus import retention
from dsim_verify.monitor import EventError, Monitor
from dsim_verify.raft.log import Entry, Log, run_at

FIELDS = {
    "follower": "term",
    "candidate": "term",
    "leader": "term",
    "vote": "term candidate",
    "append": "index term value",
    "truncate": "index",
    "commit": "index term",
    "apply": "index value",
    "acknowledge": "index value",
    "restart": "last_index",
    "snapshot": "index term",
}


def events(script):
    """Events written as "NODE NAME FIELD...", with semicolons between them."""
    for position, line in enumerate(script.split(";"), 1):
        node, name, *words = line.split()
        values = [json.loads(w) if len(w) > 1 or w.isdigit() else w for w in words]
        fields = dict(zip(FIELDS[name].split(), values, strict=False))
        yield Event(name, node, position, None, fields)


def check(stream, one_timeline=True):
    monitor = Monitor([Check("raft")], one_timeline=one_timeline)
    for event in events(stream) if isinstance(stream, str) else stream:
        monitor.feed(event)
    return monitor.finish()


def arrangements(script):
    """As it happened, and as per-node logs joined in either order."""
    yield check(script)
    yield check(script, False)
    for reverse in (False, True):
        yield check(sorted(events(script), key=lambda event: event.node, reverse=reverse), False)


REPLICATED = "a follower 0; a leader 1; a append 1 1 x; b append 1 1 x; "
LED = "a follower 0; a leader 1; a append 1 1; "
FORKED = "a append 2 3; b append 1 2; b append 2 3"
BROKEN = [
    ("election safety", "a leader 3; a follower 4; b leader 3"),
    ("one vote a term", "a vote 2 b; a restart; a vote 2 c"),
    ("leader append-only", REPLICATED + "a truncate 1"),
    ("leader append-only", "a leader 2; a append 1 2; a append 2 2; a truncate 2; a append 3 2"),
    ("leader append-only", LED + "a truncate 1; a follower 2"),
    ("leader append-only", "a leader 1; a append 1 1; a truncate 1; b follower 1"),
    ("leader append-only", "a follower 0; a leader 3; a append 1 3; a append 1 2"),
    ("leader append-only", "a follower 0; a leader 1; a append 5 1; a truncate 3"),
    ("log matching", "a append 1 1 x; b append 1 1 y"),
    ("log matching", "c append 2 3; d append 1 1; d append 2 3; b append 1 2; b append 2 3"),
    ("log matching", "a append 1 1; a restart 1;" + FORKED),
    ("log matching", "a append 1 1; a commit 1; a restart 1;" + FORKED),
    ("log matching", "a append 1 1; b append 1 1 x; c append 1 1 y"),
    ("log matching", "a append 1 1; a append 2 3; b append 1 2; b append 2 3"),
    ("log matching", "a append 1 1; a append 2 3; b snapshot 1 2; b append 2 3"),
    ("leader completeness", REPLICATED + "a commit 1 1; c leader 2"),
    ("leader completeness", REPLICATED + "c leader 2; a commit 1 1"),
    ("leader completeness", REPLICATED + "a commit 1; c append 1 2 y; c leader 3"),
    ("leader completeness", REPLICATED + "c append 1 1; a commit 1 1; b restart 0; b leader 2"),
    ("leader completeness", REPLICATED + "c leader 2; c follower 3; c append 1 1 x; a commit 1"),
    ("leader completeness", "a leader 1; a append 7 1; a commit 7 1; b leader 2; b append 7 2"),
    ("leader completeness", REPLICATED + "c append 1 1; a commit 1 1; b truncate 1; b leader 2"),
    ("leader completeness", "a append 5 1; a commit 5 1; b truncate 5; b leader 2"),
    ("state-machine safety", "a apply 1 1; b apply 1 true"),
    ("state-machine safety", "a apply 1 1.25; b apply 1 1.5"),
    ("state-machine safety", "a append 1 1; a apply 1 x; b append 1 2; b apply 1 x"),
    ("state-machine safety", "a snapshot 1 1; a append 2 1; a commit 2; b snapshot 2 2"),
    ("state-machine safety", 'a apply 1 1; a restart; a apply 1 "1"'),
    ("state-machine safety", "a append 1 1; a append 2 1; a commit 2; b append 1 2; b commit 1"),
    ("state-machine safety", "a append 1 1; a commit 1; a append 1 2; a commit 1"),
    ("state-machine safety", "a append 1 1; a commit 1; b snapshot 1 2"),
    ("acknowledged durability", "a acknowledge 1 x; b apply 1 y"),
    ("acknowledged durability", "a acknowledge 1 x; b acknowledge 1 y"),
    ("acknowledged durability", "z acknowledge 1 x; b append 1 1 y; b commit 1"),
    ("acknowledged durability", "z acknowledge 1 x; b append 1 1; b append 1 1 y; b commit 1"),
    ("acknowledged durability", "z acknowledge 1 x; b append 1 1 y; b append 1 1; b commit 1"),
    ("acknowledged durability", "z acknowledge 1; z acknowledge 1 x; b apply 1 y"),
    ("acknowledged durability", REPLICATED + "a acknowledge 1; c leader 2"),
    ("acknowledged durability", "a append 1 1; a acknowledge 1; b append 1 2; b commit 1"),
]
SOUND = {
    "a repeated vote or role": "a vote 1 b; a vote 1 b; b leader 1; b leader 1",
    "a stale leader elected after a later commit": (
        "a leader 4; a append 1 4; b append 1 4; a commit 1 4; c leader 3"
    ),
    "an old entry committed in a later term": (
        "a leader 2; a append 1 2; a follower 3; c leader 3; c append 1 3; a leader 4; "
        "a append 2 4; b append 1 2; b append 2 4; a commit 2; b commit 1"
    ),
    "a deposed leader whose step-down is untold": (
        "a leader 3; a append 1 3; a truncate 1; a append 1 2; a append 1 3; a append 2 5"
    ),
    "a late copy of an entry": REPLICATED + "a append 2 1; a append 1 1 x; a commit 2 1",
    "applying again": 'a apply 1 {"p":1,"q":2}; a apply 1 {"q":2.0,"p":1}',
    "a leader that holds the entry in a snapshot": (
        REPLICATED + "a append 2 1; a commit 1 1; c snapshot 2 1; c leader 2"
    ),
    "a start in mid-boot": (
        "a append 900 7; b append 900 7; a commit 900 7; c leader 8; c append 901 8"
    ),
    "a recovered log": REPLICATED + "a commit 1 1; b restart 0; b append 1 1 x; b leader 2",
    "appends logged by leaders only": (
        "a leader 1; a append 1 1; b leader 2; b append 2 2; b commit 2 2; a leader 3; a append 3 3"
    ),
    "an untold snapshot over stale entries": (
        "a append 1 1; b append 1 2; b append 2 2; b append 3 2; b commit 3; a commit 2; "
        "a append 3 2; a commit 3"
    ),
    "a drop after a step-down": LED + "a follower 1; a truncate 1",
    "a drop after a restart": LED + "a restart; a truncate 1",
    "a drop after a vote in a later term": LED + "a vote 2 b; a truncate 1",
    "a drop after a commit in a later term": LED + "a commit 0 2; a truncate 1",
    "a drop where nobody tells of step-downs": "a leader 1; a append 1 1; a truncate 1",
    "a drop between two tenures": (
        "a leader 1; a append 1 1; a truncate 1; a leader 3; a append 1 3; b follower 3"
    ),
    "a drop before a tenure with no entry": (
        "a leader 1; a append 1 1; a truncate 1; a leader 3; b follower 3"
    ),
    "an older entry after an untold step-down": "a leader 3; a append 1 3; a append 1 2",
    "two older entries after an untold step-down": "a leader 3; a append 1 1; a append 1 2",
    "a late copy to a leader": "a append 5 1; a commit 5 1; a leader 2; a append 5 1",
    "a late copy of what a snapshot covers": (
        REPLICATED + "a append 2 1; a commit 2 1; c snapshot 2 1; c append 1 1 x; c leader 2"
    ),
    "a stale entry at a snapshot's index": "a snapshot 2 2; a append 2 1; a commit 2",
    "empty snapshots": "a snapshot 0 0; b snapshot 0 1",
    "a restart with entries that went untold": (
        REPLICATED + "a append 2 1; a commit 2 1; b restart 2; b leader 2"
    ),
    "a restart below all that was told": "a append 2 1; a commit 2; b append 5 1; b restart 2",
    "a stale node that passes on an acknowledgement": (
        "a append 1 1 x; a acknowledge 1 y; b append 1 2 y; b commit 1"
    ),
    "an acknowledged command that is committed": "z acknowledge 1 x; b append 1 1 x; b commit 1",
    "a value that only one copy gives": "a append 1 1; a commit 1; b append 1 1 x; b commit 1",
    "a leader whose stale entries an untold snapshot replaced": (
        "a append 1 1; b append 1 2; b commit 1 2; a append 3 2; a leader 3"
    ),
    "no appends": "a leader 1; a commit 5 1; b leader 2",
}


@pytest.mark.parametrize(("name", "script"), BROKEN)
def test_a_broken_property_is_found_in_any_arrangement(name, script):
    for findings in arrangements(script):
        assert [violation.property for violation in findings.violations] == [name]
        assert len(findings.violations[0].evidence) >= 2


@pytest.mark.parametrize("script", SOUND.values(), ids=SOUND)
def test_correct_behaviour_raises_no_alarm_in_any_arrangement(script):
    for findings in arrangements(script):
        assert findings.violations == ()


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("a leader 2; a append 1 2 x; a append 1 2 y", {"leader append-only"}),
        ("a append 1 1 x; a commit 1; b append 1 1 y; b commit 1", {"state-machine safety"}),
    ],
)
def test_an_entry_with_two_values_breaks_more_than_log_matching(script, names):
    assert {found.property for found in check(script).violations} == {"log matching", *names}


@pytest.mark.parametrize(
    ("script", "live", "joined"),
    [
        ("a append 1 1; a commit 1; c leader 2", "violated", "ok"),
        ("a follower 1; a append 1 1; a commit 1; c leader 2", "violated", "violated"),
        ("a leader 1; a append 1 1; b append 1 1; a commit 1; c leader 2", "violated", "violated"),
        ("a follower 1; a append 1 2; c leader 3; b vote 4 b; a commit 1", "ok", "ok"),
        ("a leader 2; a append 1 2; b append 1 2; c leader 3; b vote 4 b; a commit 1", "ok", "ok"),
        (REPLICATED + "a commit 1 1; c leader 2; c append 2 2", "violated", "ok"),
        (REPLICATED + "c leader 2; a commit 1 1; c append 2 2", "violated", "ok"),
    ],
)
def test_what_a_log_leaves_unsaid_is_not_held_against_a_leader(script, live, joined):
    assert (check(script).verdict, check(script, False).verdict) == (live, joined)


def test_a_leader_is_blamed_as_soon_as_any_commit_of_an_earlier_term_is_past_its_log():
    for rng in map(Random, range(150)):
        lines = [f"a append {index} 1" for index in range(1, 6)]
        commits, leaders, due = [], [], []
        for term in rng.sample(range(2, 12), 7):
            if rng.random() < 0.7:
                commits.append((rng.randint(1, 5), rng.randint(1, 11)))
                lines.append("a commit {} {}".format(*commits[-1]))
            else:
                leaders.append((rng.randint(2, 5), term))
                lines += f"n{term} append {leaders[-1][0]} 1", f"n{term} leader {term}"
            if any(last < at and by < led for at, by in commits for last, led in leaders):
                due.append(len(lines))
        monitor = Monitor([Check("raft")])
        for event in events(";".join(lines)):
            monitor.feed(event)
            assert [found.step for found in monitor.violations] == [
                step for step in due[:1] if step <= event.position
            ]
        assert check(";".join(lines), False).verdict == ("violated" if due else "ok")


@pytest.mark.parametrize(
    ("script", "checked"),
    [
        ("a vote 1 a", "term"),
        ("a follower 1; a leader 1", "election back"),
        ("a leader 1; a append 1 1", "election matching"),
        (LED + "b candidate 1", "election append-only matching back"),
        ("a append 1 1; a commit 1 1", "matching machine"),
        ("a leader 1; a append 1 1; a commit 1 1", "election matching completeness machine"),
        ("a append 1 1; a acknowledge 1 x", "matching"),
        ("a append 1 1; a acknowledge 1; a commit 1", "matching machine durability"),
        ("a append 1 1; z acknowledge 1 x; a commit 1", "matching machine"),
        ("a append 1 1 x; z acknowledge 1 x; a commit 1", "matching machine durability"),
        ("a apply 1 x; z acknowledge 1", "machine"),
    ],
)
def test_a_property_counts_as_checked_only_with_its_events(script, checked):
    names = check(script).checked
    assert len(names) == len(checked.split())
    assert all(any(word in name for name in names) for word in checked.split())


def test_a_snapshot_first_shown_by_a_restart_replaces_stale_entries():
    script = "a append 1 1; b append 1 2; b append 2 2; b commit 2; a restart 1; a append 2 2"
    assert check(script).verdict == "ok"


def test_a_live_violation_shows_at_once_with_its_votes():
    monitor = Monitor([Check("raft")])
    for event in events("a vote 1 a; b vote 1 a; a leader 1; c leader 1; d leader 1"):
        monitor.feed(event)
        assert len(monitor.violations) == (event.position >= 4)
    assert monitor.violations[0].evidence[0].text == "a became leader with votes from a, b"


def test_findings_say_what_could_not_be_checked():
    findings = check("a leader 1; a apply 1 x")
    assert findings.checked == ("election safety", "state-machine safety")
    assert dict(findings.unchecked)["one vote a term"] == "vote"
    assert len(findings.unchecked) == 11


@pytest.mark.parametrize(
    "script",
    [
        "a leader",
        "a leader true",
        "a leader -1",
        "a apply 1",
        "a commit 1 -1",
        "a commit 1 true",
        "a vote 1 null",
    ],
)
def test_an_event_without_its_fields_is_refused(script):
    with pytest.raises(EventError, match=r"step 1: .*(term|value|candidate)"):
        check(script)


def test_an_unknown_model_is_refused():
    with pytest.raises(UsageError, match="raft"):
        Monitor([Check("rafts")])


def long_run(rounds):
    for n in range(1, rounds + 1):
        yield from events(
            f"a vote {n} a; a leader {n}; b follower {n}; a append {n} {n} x; b append {n} {n} x; "
            f"a commit {n} {n}; a apply {n} x; a acknowledge {n} x; a snapshot {n} {n}; "
            f"b snapshot {n} {n}"
        )


def test_memory_is_flat_in_a_long_run(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 10)

    def peak(rounds):
        tracemalloc.start()
        try:
            assert check(long_run(rounds)).verdict == "ok"
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.5 * peak(50) > peak(300)


@pytest.mark.parametrize("late", ["c leader 1", "b apply 1 y", "a acknowledge 1 y"])
def test_an_event_about_what_was_forgotten_is_never_ok(monkeypatch, late):
    monkeypatch.setattr(retention, "MARGIN", 5)
    stream = [*long_run(30), *events(late)]
    assert check(stream).verdict == "unknown"
    assert check(stream, one_timeline=False).verdict == "violated"


def test_a_node_s_own_term_is_never_forgotten(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 5)
    (violation,) = check([*long_run(30), *events("a vote 1 b")]).violations
    assert violation.property == "terms never go back"


def test_a_commit_binds_leaders_after_its_term_is_forgotten(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 5)
    terms = "".join(f"a follower {term}; b follower {term};" for term in range(2, 30))
    findings = check(f"b follower 1; a append 1 1; a commit 1 1; {terms} b leader 30")
    assert [found.property for found in findings.violations] == ["leader completeness"]


def test_a_log_follows_a_list_of_terms():
    for rng in map(Random, range(100)):
        log, terms, covered = Log(), [0], 0
        log.reset(0)
        for _ in range(12):
            index, term = rng.randint(covered + 1, len(terms)), rng.randint(1, 3)
            change = rng.choice(["append"] * 4 + ["truncate", "compact"])
            if change == "truncate":
                del terms[index:]
                log.truncate(index)
            else:
                if change == "append" and rng.random() < 0.7:
                    index = len(terms)
                if change == "append" or terms[index : index + 1] != [term]:
                    terms[index:] = [term]
                covered = index if change == "compact" else covered
                getattr(log, change)(Entry(index, term, None, "a", 1))
            known = dict(list(enumerate(terms))[max(covered, 1) :])
            assert {at: entry.term for at, entry in log.entries.items()} == known
            assert {at: run_at(log.last_run, at).term for at in known} == known
            assert (log.last, log.snapshot_index) == (len(terms) - 1, covered)


SMALL = st.integers(0, 6)


@given(st.lists(st.tuples(st.sampled_from(["append", "truncate", "compact"]), SMALL, SMALL)))
def test_runs_agree_with_the_entries_after_any_changes(changes):
    log = Log()
    for change, index, term in changes:
        entry = Entry(index, term, None, "a", 1)
        if change == "truncate":
            log.truncate(index)
        elif index > log.snapshot_index:
            getattr(log, change)(entry)
        assert sorted(log.entries) == list(range(log.first, log.last + 1))
        for held in log.entries.values():
            assert run_at(log.last_run, held.at).term == held.term


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(list(FIELDS)), SMALL, SMALL)))
def test_any_events_give_each_property_one_standing(lines):
    script = ";".join(" ".join(map(str, line)) for line in [("a", "leader", 1), *lines])
    for findings in arrangements(script):
        # Two properties are only of runs.
        assert len(findings.checked) + len(findings.unchecked) in (11, 13)

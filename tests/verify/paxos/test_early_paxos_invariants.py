"""The properties that break before two values are chosen."""

import pytest

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.monitor import Monitor

FIELDS = {
    "quorum": "size",
    "promise": "ballot index",
    "propose": "index ballot value",
    "accept": "index ballot value",
    "decide": "index value",
}


def events(script):
    """Events written as "NODE NAME FIELD...", or as "calm" and the servers."""
    for position, line in enumerate(script.split(";"), 1):
        node, name, *words = line.split()
        if node == "calm":
            yield Event("calm", None, position, None, {"nodes": list(name)})
        else:
            values = [int(word) if word.isdigit() else word for word in words]
            fields = dict(zip(FIELDS[name].split(), values, strict=False))
            yield Event(name, node, position, None, fields)


def broken(stream, one_timeline=True):
    monitor = Monitor([Check("paxos")], one_timeline=one_timeline)
    for event in events(stream) if isinstance(stream, str) else stream:
        monitor.feed(event)
    return [violation.property for violation in monitor.finish().violations]


FIRST = "c quorum 2; a propose 1 1 x; a accept 1 1 x; "


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("a promise 5; a promise 3", ["promises never go back"]),
        ("a promise 5; a promise 3 1", ["promises never go back"]),
        ("a accept 1 5 x; a promise 3 1", ["promises never go back"]),
        ("a promise 5 1; a promise 3 2; a promise 5 1; b promise 3 1", []),
        (FIRST + "b accept 1 1 x; c propose 1 2 y", ["safe proposals"]),
        (FIRST + "c propose 1 2 y; b accept 1 1 x", ["safe proposals"]),
        (FIRST + "b accept 1 1 x; c propose 1 2 x", []),
        (FIRST + "b accept 1 1 x; c propose 1 0 y", []),
        (FIRST + "c propose 1 2 y", []),
    ],
)
def test_the_verdict_is_the_same_however_logs_are_joined(script, names):
    assert broken(script) == names
    for reverse in (False, True):
        joined = sorted(events(script), key=lambda event: event.node, reverse=reverse)
        assert broken(joined, False) == names


@pytest.mark.parametrize(
    ("promises", "names"),
    [
        ("c promise 2", ["safe proposals"]),
        ("a promise 2; c promise 2", ["safe proposals"]),
        ("b promise 2; c promise 2", []),
    ],
)
def test_a_proposal_is_unsafe_while_a_lower_ballot_can_still_be_chosen(promises, names):
    assert broken(f"calm abc; {FIRST}{promises}; c propose 1 2 y") == names


def test_a_run_stops_at_a_decision_that_no_quorum_accepted():
    assert broken(FIRST + "a decide 1 x") == ["decided by a quorum"]
    assert broken(FIRST + "b accept 1 1 x; a decide 1 x") == []


def test_a_plain_log_may_lack_the_accepts_behind_a_decision():
    assert broken(FIRST + "a decide 1 x", False) == []

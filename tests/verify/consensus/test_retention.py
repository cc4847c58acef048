"""What checkers forget in a run, while some nodes lag behind."""

import pytest

from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.consensus import retention
from dsim_verify.monitor import Monitor

LAST = 60


@pytest.fixture(autouse=True)
def small_margin(monkeypatch):
    monkeypatch.setattr(retention, "MARGIN", 3)


def verdict(stops_at, *late):
    """Node a goes on to LAST with a snapshot at each index. The others stop, and take none."""
    lines = [("client", "acknowledge", 1, "x")]
    for index in range(1, LAST + 1):
        lines += [(node, "apply", index, "x") for node, last in stops_at.items() if index <= last]
        lines += ("a", "apply", index, "x"), ("a", "snapshot", index, None)
    monitor = Monitor([Check("consensus")])
    for position, (node, name, index, value) in enumerate([*lines, *late], 1):
        monitor.feed(Event(name, node, position, None, {"index": index, "value": value}))
    return monitor.finish().verdict


@pytest.mark.parametrize("stops_at", [{}, {"b": 5}, {"b": 20, "c": 5}])
def test_a_wrong_command_is_found_near_any_node_and_is_never_ok(stops_at):
    found = {at: verdict(stops_at, ("b", "apply", at, "y")) for at in range(1, LAST + 1)}
    behind = range(1, max(stops_at.values()) + 3) if stops_at else ()
    assert {found[at] for at in (*behind, *range(LAST - 3, LAST + 1))} == {"violated"}
    assert {found[at] for at in range(30, LAST - 10)} == {"unknown"}
    assert "ok" not in found.values()


def test_a_straggler_may_go_on_or_jump_to_the_others():
    going_on = [("b", "apply", index, "x") for index in (5, 6, 7)]
    jump = ("b", "snapshot", LAST - 2, None), ("b", "apply", LAST - 1, "x")
    assert verdict({"b": 5}, *going_on, *jump) == "ok"


def test_what_all_have_left_is_forgotten_although_a_client_named_it():
    assert verdict({}, ("a", "apply", 1, "x")) == "unknown"


def test_stretches_that_were_forgotten_apart_are_all_remembered():
    jump = ("b", "snapshot", 30, None), ("a", "snapshot", 100, None)
    for index in range(1, LAST + 1, 3):
        assert verdict({"b": 28, "c": 5}, *jump, ("c", "apply", index, "y")) != "ok"

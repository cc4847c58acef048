"""Logs of players that come back, and of hosts that state their rates and delays."""

import json

import pytest


@pytest.fixture
def broken(cli, tmp_path):
    def verify(*events):
        lines = [json.dumps({"node": node, "event": name, **more}) for node, name, more in events]
        (log := tmp_path / "log.jsonl").write_text("\n".join(lines) + "\n")
        found = cli("verify", log, "--model", "netcode", "--json").json
        return [violation["property"] for violation in found["violations"]]

    return verify


def frames(node, first, *checksums):
    return [(node, "frame", {"frame": n, "checksum": c}) for n, c in enumerate(checksums, first)]


def comeback(joined_with, next_checksum):
    """p2 goes on alone for three frames after it is dropped, and is let in again at frame 4."""
    return [
        ("p2", "session", {"player": 1, "frame": 0}),
        *frames("p2", 1, 1, 92, 93, 94),
        ("p2", "session", {"player": 1, "frame": 3, "seat": 1}),
        ("p2", "join", {"frame": 3, "checksum": joined_with, "source": "p1"}),
        *frames("p2", 4, next_checksum),
        ("p1", "session", {"player": 0, "frame": 0}),
        ("p1", "leave", {"player": 1, "frame": 2, "seat": 0}),
        *frames("p1", 1, 1, 2, 3, 4),
    ]


def test_a_player_is_compared_again_once_it_is_back(broken):
    assert broken(*comeback(3, 4)) == []
    assert broken(*comeback(3, 5)) == ["peers agree on every confirmed frame"]


def test_a_joiner_must_hold_what_its_source_confirmed(broken):
    assert broken(*comeback(7, 4)) == ["a joiner gets the match's state"]


def test_one_seat_ends_at_one_frame(broken):
    other = ("p3", "leave", {"player": 1, "frame": 3, "seat": 0})
    assert broken(*comeback(3, 4), other) == ["peers agree on when a player leaves"]


@pytest.mark.parametrize(("used", "is_wrong"), [(5, False), (6, True), (None, True)])
def test_an_input_must_be_used_after_the_stated_delay(broken, used, is_wrong):
    found = broken(
        ("p1", "session", {"player": 0, "frame": 1, "input_delay": 1}),
        ("p1", "input", {"frame": 1, "input": 5}),
        ("p1", "frame", {"frame": 2, "checksum": 1, "inputs": [used]}),
    )
    assert found == ["inputs take effect after their delay"] * is_wrong


def test_too_few_steps_or_snapshots_break_a_rate_too(broken):
    pace = ("p1", "pace", {"rate": 30, "elapsed": 1_000_000, "steps": 20, "owed": 2})
    assert broken(pace) == ["steps keep to the tick rate"]
    session = ("server", "session", {"tick_rate": 60, "snapshot_rate": 30})
    assert broken(session, *frames("server", 1, 1, 2, 3, 4)) == ["snapshots keep to their rate"]

"""Rates, input delays, spectators, and players that join late or come back."""

import json
import random
import runpy
from pathlib import Path

import pytest

import dsim
import dsim.netcode
from dsim.netcode.peers.arbiter import Arbiter
from dsim.netcode.peers.spectating import Feed
from dsim.netcode.physics.game import PhysicsGame
from dsim.netcode.progress import PROGRESS
from dsim_verify.netcode import repairs

TAG = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "tag.py"))
CRASH = "at 200ms crash p2 for 10ms"
JOINS = "a joiner gets the match's state"
PEERS = [("lockstep", {}), ("lockstep", {"topology": "relay"}), ("rollback", {"save_every": 4})]
each_kind = pytest.mark.parametrize(("mode", "more"), PEERS, ids=["p2p", "relay", "rollback"])


@pytest.fixture
def play(tmp_path):
    def run(mode, plan=None, **options):
        trace, faults = tmp_path / "run.jsonl", tmp_path / "plan.txt"
        faults.write_text(plan or "")
        if mode in ("lockstep", "rollback"):
            options.setdefault("timeout", "150ms")
        result = dsim.run(
            mode if "bodies" in options else TAG[mode],
            options={"duration": "1s", "render_rate": 30, "dropped_frames": 0.0, **options},
            faults=faults if plan else "none",
            trace=trace,
        )
        events = {}
        for step in map(json.loads, trace.read_text().splitlines()):
            for effect in step.get("effects", ()):
                event = {"node": step.get("node"), **effect}
                events.setdefault(effect.get("event"), []).append(event)
        return result, events

    return run


def reached(events, name="frame"):
    return {event["node"]: event["frame"] for event in events[name]}


@each_kind
@pytest.mark.parametrize(
    ("plan", "player"),
    [("at 200ms crash p1 for 50ms", "p1"), ("at 200ms isolate p2 for 350ms", "p2")],
)
def test_a_lost_player_comes_back_and_plays_on(play, mode, more, plan, player):
    result, events = play(mode, plan, rejoin=True, duration="1300ms", **more)
    assert (result.verdict, result.warnings) == ("ok", ())
    (join,) = events["join"]
    assert join["node"] == player
    assert min(reached(events).values()) > join["frame"] + 10
    assert None not in events["frame"][-1]["inputs"]


def test_a_late_player_has_no_input_until_it_has_joined(play):
    result, events = play("rollback", late_players=1, join_at="300ms", bodies=16)
    assert result.verdict == "ok"
    assert JOINS in result.checked
    (join,) = events["join"]
    first = next(event for event in events["frame"] if event["inputs"][1] is not None)
    assert 15 < join["frame"] < first["frame"] <= join["frame"] + 3


def test_a_player_that_ran_ahead_of_the_relay_alone_can_be_joined(play):
    options = {"topology": "relay", "late_players": 1, "join_at": "600ms"}
    result, events = play("lockstep", "at 100ms isolate p1 for 400ms", **options)
    assert (result.verdict, [event["node"] for event in events["join"]]) == ("ok", ["p2"])


def test_a_late_client_and_a_spectator_take_the_servers_state(play):
    result, events = play("prediction", late_players=1, join_at="500ms", spectators=1)
    assert result.verdict == "ok"
    assert min(event["frame"] for event in events["sync"] if event["node"] == "p2") > 25
    assert reached(events, "sync")["s1"] > 50


def test_a_spectator_goes_on_after_its_player_is_dropped_and_after_its_own_crash(play):
    plan = "at 300ms crash p1\nat 700ms crash s1 for 10ms"
    result, events = play("lockstep", plan, topology="relay", spectators=1, duration="1300ms")
    assert result.verdict == "ok"
    assert [event["source"] for event in events["join"]][-1] == "p2"
    assert reached(events)["s1"] > reached(events)["p1"] + 20


class Drifting:
    """No two peers take the same step."""

    def __init__(self, players, seed):
        self.x = 0.0

    def step(self, inputs):
        self.x += random.random()

    def save(self):
        return self.x

    def restore(self, saved):
        self.x = saved

    def state(self):
        return {"body": {"x": self.x}}


@pytest.mark.parametrize(("mode", "more"), PEERS[::2], ids=["lockstep", "rollback"])
def test_resyncs_repair_a_joiner_and_a_spectator_too(monkeypatch, mode, more):
    monkeypatch.setattr(repairs, "MAX_FRAMES_APART", 40)
    scenario = getattr(dsim.netcode, mode)(Drifting)
    options = {"resync": True, "late_players": 1, "spectators": 1, "duration": "1500ms", **more}
    result = dsim.run(scenario, options=options)
    assert result.verdict == "ok"
    assert JOINS in result.checked
    assert result.stats["joins"] == 1
    assert result.stats["resyncs"] > 2


def test_resyncs_do_not_excuse_a_join_with_the_wrong_state(play):
    options = {"bug": "rejoin-without-state", "rejoin": True, "resync": True, "bodies": 16}
    result, _ = play("lockstep", CRASH, duration="800ms", **options)
    assert [violation.property for violation in result.violations] == [JOINS]


def test_a_match_with_no_state_left_is_over(play):
    result, _ = play("lockstep", "at 200ms crash p1 and p2 for 10ms", rejoin=True)
    assert result.verdict == "unknown"
    assert "nobody had a state to rejoin from" in result.warnings[0]


@pytest.mark.parametrize(
    ("owner", "method", "options", "frozen"),
    [
        (Arbiter, "_coming", {"late_players": 1, "join_at": 0}, "p2"),
        (Feed, "answer", {"spectators": 1}, "s1"),
    ],
)
def test_whoever_is_never_let_in_is_frozen(play, monkeypatch, owner, method, options, frozen):
    monkeypatch.setattr(owner, method, lambda *_: [])
    result, _ = play("lockstep", duration="5s", tick_rate=20, render_rate=20, **options)
    assert [(each.property, each.details["peer"]) for each in result.violations] == [
        (PROGRESS, frozen)
    ]


def test_each_player_has_its_own_delay(play):
    result, events = play("rollback", input_delays="0,6", players=3, duration="400ms")
    assert "inputs take effect after their delay" in result.checked
    rows = [event["inputs"] for event in events["frame"] if event["node"] == "p1"]
    assert [sum(row[player] is None for row in rows) for player in range(3)] == [0, 6, 2]


def test_a_server_keeps_both_rates(play):
    result, events = play("authoritative", tick_rate=30, snapshot_rate=12, duration="2s")
    assert result.verdict == "ok"
    assert 58 <= reached(events)["server"] <= 60
    assert len(events["snapshot"]) in (23, 24)


def test_the_physics_moves_as_far_in_a_second_at_any_tick_rate():
    def speed(rate):
        game = PhysicsGame(2, 0, bodies=16)
        game.set_tick_rate(rate)
        for _ in range(rate // 10):
            game.step([16, None])
        return game.state()[game.body_of(0)]["velocity"][1]

    assert speed(30) == pytest.approx(speed(120), rel=0.2)


@pytest.mark.parametrize(
    ("mode", "bug", "options", "broken"),
    [
        ("lockstep", "tick-rate-ignored", {"tick_rate": 30}, "steps keep to the tick rate"),
        ("lockstep", "rejoin-without-state", {"rejoin": True, "plan": CRASH}, JOINS),
        (
            "rollback",
            "join-from-guess",
            {"rejoin": True, "plan": CRASH, "players": 3, "input_delay": 0},
            JOINS,
        ),
        ("lockstep", "own-delay-for-all", {"input_delays": "0,4"}, "peers agree on inputs"),
        (
            "rollback",
            "spectators-get-guesses",
            {"spectators": 1, "input_delay": 0},
            "peers agree on inputs",
        ),
        (
            "authoritative",
            "snapshot-rate-rounded",
            {"snapshot_rate": 45},
            "snapshots keep to their rate",
        ),
    ],
)
def test_a_planted_bug_is_found_in_the_run_and_in_its_trace(
    play, cli, tmp_path, mode, bug, options, broken
):
    result, _ = play(mode, bug=bug, bodies=16, duration="800ms", **options)
    assert [violation.property for violation in result.violations] == [broken]
    (again,) = cli("verify", tmp_path / "run.jsonl", "--json").json["violations"]
    assert again["property"] == broken


@pytest.mark.parametrize(
    ("mode", "options", "named"),
    [
        ("lockstep", {"input_delays": "2,x"}, "--input-delays must be numbers"),
        ("rollback", {"input_delays": "1,2,3"}, "more numbers than the 2 players"),
        ("rollback", {"late_players": 2}, "--late-players must be less"),
        ("prediction", {"late_players": 1, "join_at": "2s"}, "--join-at must be less"),
        ("prediction", {"snapshot_rate": 61}, "--snapshot-rate must be at most"),
    ],
)
def test_options_that_make_no_match_are_refused(play, mode, options, named):
    with pytest.raises(dsim.UsageError, match=named):
        play(mode, **options)

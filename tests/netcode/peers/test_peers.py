import json
import runpy
from itertools import count
from pathlib import Path

import pytest

import dsim
from dsim.netcode.harness import scenario_for
from dsim.netcode.peers.bugs import LOCKSTEP_BUGS, ROLLBACK_BUGS
from dsim.netcode.peers.options import lockstep_hosts, rollback_hosts

HOSTS = {"lockstep": lockstep_hosts, "rollback": rollback_hosts}
KINDS = [("lockstep", {}), ("lockstep", {"topology": "relay"}), ("rollback", {})]
each_kind = pytest.mark.parametrize(("mode", "more"), KINDS, ids=["p2p", "relay", "rollback"])
SWEEP = Path(__file__).parents[3] / "tools" / "sweep_netcode.py"
# The swarm draws none of the options that these need. test_matches.py has them.
NEED_AN_OPTION = {
    "tick-rate-ignored",
    "own-delay-for-all",
    "rejoin-without-state",
    "join-from-guess",
    "spectators-get-guesses",
}


class Mixer:
    """Every input changes its state for good."""

    def __init__(self, players, seed):
        self.frame, self.mix = 0, seed

    def step(self, inputs):
        self.frame += 1
        for each in inputs:
            self.mix = (self.mix * 31 + (99 if each is None else each)) % 1_000_003

    def save(self):
        return self.frame, self.mix

    def restore(self, saved):
        self.frame, self.mix = saved

    def state(self):
        return {"world": {"frame": self.frame, "mix": self.mix}}


def odd_one_out(kind):
    """The third game that is made is that of p2, after the harness's sample and the arbiter's."""
    made = count(1)
    return lambda players, seed: (kind if next(made) == 3 else Mixer)(players, seed)


class Glitch(Mixer):
    def step(self, inputs):
        super().step(inputs)
        self.mix += self.frame == 33


@pytest.fixture
def play(tmp_path):
    def run(mode, game=Mixer, plan=None, seed=0, **options):
        trace, faults = tmp_path / "run.jsonl", tmp_path / "plan.txt"
        faults.write_text(plan or "")
        result = dsim.run(
            scenario_for(HOSTS[mode], game),
            seed=seed,
            options={"duration": "2s", "timeout": "200ms", **options},
            faults=faults if plan else "none",
            trace=trace,
        )
        events = {}
        for step in map(json.loads, trace.read_text().splitlines()):
            for effect in step.get("effects", ()):
                events.setdefault(effect.get("event"), []).append(
                    {"node": step.get("node"), **effect}
                )
        return result, events

    return run


def reached(events):
    return {event["node"]: event["frame"] for event in events["frame"]}


@each_kind
def test_the_handshake_and_the_inputs_get_through_heavy_loss(play, mode, more):
    result, events = play(mode, players=3, loss=0.5, timeout="2s", **more)
    assert result.verdict == "ok"
    assert len(reached(events)) == 3
    assert min(reached(events).values()) > 15


def test_a_guest_with_another_setting_refuses_to_play(play):
    class Heavy(Mixer):
        def settings(self):
            return {"gravity": 20}

    result, _ = play("lockstep", odd_one_out(Heavy))
    assert result.violations[0].property == "peers agree on settings"
    assert "gravity" in result.violations[0].message


def test_input_delay_trades_stalls_for_lag(play):
    none, enough = (
        play("lockstep", profile="wan", timeout="2s", input_delay=delay)[0].stats
        for delay in (0, 12)
    )
    assert none["stalls"] > 3 * enough["stalls"]
    assert none["frames"] < enough["frames"] / 2
    assert none["input_lag_p50_ms"] < enough["input_lag_p50_ms"]


@each_kind
@pytest.mark.parametrize(
    "plan",
    [
        "at 500ms isolate p3 for 600ms",
        "at 500ms cut p3 -> the rest for 600ms",
        "at 500ms cut the rest -> p3 for 600ms",
        "at 500ms crash p3 for 20ms",
        "at 400ms cut p3 -> p1 for 600ms, at 500ms crash p3",
    ],
)
def test_a_lost_player_leaves_at_one_frame_and_the_others_go_on(play, mode, more, plan):
    result, events = play(mode, plan=plan, players=3, duration="1500ms", **more)
    assert result.verdict == "ok"
    ((player, frame),) = {(event["player"], event["frame"]) for event in events["leave"]}
    assert player == 2
    assert reached(events)["p3"] < frame + 15 < min(reached(events)["p1"], reached(events)["p2"])


@each_kind
def test_only_one_side_of_a_split_plays_on_and_the_other_stops(play, mode, more):
    side = "p1 p2 relay" if more else "p1 p2"
    result, events = play(mode, plan=f"at 500ms partition {side} | p3 p4 for 1s", players=4, **more)
    assert result.verdict == "ok"
    assert {event["player"] for event in events["leave"]} == {2, 3}
    assert {event["node"] for event in events["leave"]} == {"p1", "p2", "p3", "p4"}
    assert reached(events)["p4"] < 45 < reached(events)["p2"]


@pytest.mark.parametrize("outage", ["500ms crash relay for 400ms", "500ms isolate relay for 400ms"])
def test_nobody_is_dropped_for_an_outage_of_the_relay(play, outage):
    result, events = play("lockstep", plan=f"at {outage}", players=3, topology="relay")
    assert result.verdict == "ok"
    assert "leave" not in events
    assert min(reached(events).values()) > 60


@pytest.mark.parametrize("mode", HOSTS)
def test_a_restarted_first_player_still_arbitrates_and_drops_itself(play, mode):
    result, events = play(mode, plan="at 500ms crash p1 for 100ms", players=3)
    assert result.verdict == "ok"
    assert {event["player"] for event in events["leave"]} == {0}
    assert reached(events)["p3"] > 70


@pytest.mark.parametrize("save_every", [1, 5])
def test_rollback_predicts_up_to_its_window_and_restores_a_saved_frame(play, save_every):
    result, events = play("rollback", profile="global", timeout="2s", save_every=save_every)
    assert result.verdict == "ok"
    assert max(event["frame"] - event["confirmed"] for event in events["advance"]) == 8
    assert {event["to"] % save_every for event in events["rollback"]} == {0}


def test_a_peer_that_runs_ahead_slows_down_rather_than_stalling(play):
    plan = "at 0s skew the clock of p1 by +8%"
    result, _ = play("rollback", plan=plan, duration="5s", dropped_frames=0)
    assert result.stats["stalls"] == 0
    assert result.stats["frames"] > 280


def test_the_sync_test_exposes_state_that_is_not_saved(play):
    class Forgetful(Mixer):
        def restore(self, saved):
            self.mix = saved[1]

    assert play("rollback", sync_test=True, save_every=3)[0].verdict == "ok"
    (violation,) = play("rollback", Forgetful, sync_test=True)[0].violations
    assert violation.property == "stepping again gives the same state"
    assert "world.frame" in violation.message


@pytest.mark.parametrize("mode", HOSTS)
@pytest.mark.parametrize("duration", ["2s", "700ms"], ids=["exchanged", "at the end"])
def test_a_desync_is_reported_with_its_frame_body_and_field(play, mode, duration):
    result, events = play(mode, odd_one_out(Glitch), checksum_every=60, duration=duration)
    assert "at frame 33" in result.violations[0].message
    assert "world.mix" in result.violations[0].message
    assert ("desync" in events) == (duration == "2s")


def test_an_exchange_shows_a_difference_that_has_faded(play):
    class Flicker(Mixer):
        def state(self):
            return {"world": {"frame": self.frame, "mix": self.mix + (self.frame == 33)}}

    result, events = play("lockstep", odd_one_out(Flicker))
    assert (events["desync"][0]["agreed"], events["desync"][0]["frame"]) == (30, 40)
    assert "world.mix" in result.violations[0].message


@each_kind
def test_peers_agree_again_after_a_forced_resync(play, mode, more):
    result, events = play(mode, odd_one_out(Glitch), players=3, resync=True, loss=0.1, **more)
    assert result.verdict == "ok"
    assert result.stats["desyncs"] > 0 < result.stats["resyncs"]
    last = min(reached(events).values())
    assert last > 60
    assert len({event["checksum"] for event in events["frame"] if event["frame"] == last}) == 1


@each_kind
def test_periodic_resyncs_come_without_a_mismatch(play, mode, more):
    result, _ = play(mode, resync_every=30, **more)
    assert (result.verdict, result.stats["desyncs"], result.stats["resyncs"]) == ("ok", 0, 3)


@pytest.fixture
def sweep(monkeypatch):
    monkeypatch.syspath_prepend(SWEEP.parent)
    return runpy.run_path(str(SWEEP))


@pytest.mark.parametrize("mode", HOSTS)
def test_under_swarm_faults_every_peer_equals_one_local_run(mode, sweep):
    try_seed = sweep["try_seed"]
    outcomes = [try_seed(mode, {"duration": "1s", "profile": "lan"}, seed) for seed in range(4)]
    assert [outcome.problem for outcome in outcomes] == [""] * 4
    assert sum(outcome.compared for outcome in outcomes) > 100


def test_the_comparison_with_a_local_run_can_fail(sweep):
    unlike = sweep["unlike_local_run"]
    frames = [{"node": "p2", "frame": 1, "inputs": [0, 0], "checksum": "0" * 16}]
    assert "p2 differs" in unlike(frames, 0, {"players": 2, "scene": None, "bodies": 16})


@pytest.mark.parametrize(
    ("mode", "bug"),
    [
        (mode, bug)
        for mode, bugs in (("lockstep", LOCKSTEP_BUGS), ("rollback", ROLLBACK_BUGS))
        for bug in bugs
        if bug not in NEED_AN_OPTION
    ],
)
def test_each_plant_is_found_and_replays_and_verifies_with_its_field(cli, mode, bug):
    found = cli("fuzz", mode, "--bug", bug, "--seeds", "0..50", "--jobs", 1, "--json")
    trace = found.json["failures"][0]["trace"]
    replayed, verified = cli("replay", trace, "--json"), cli("verify", trace, "--json")
    assert (replayed.status, verified.status) == (1, 1)
    assert replayed.json["violations"] == verified.json["violations"]
    violation = verified.json["violations"][0]
    assert {"frame", "peer", "body", "field"} <= {*violation, *violation.get("details", ())}


def test_the_summary_has_netcode_lines(cli):
    out = cli("run", "rollback", "--duration", "1s", "--profile", "wan", "--bodies", 16).out
    for words in ("confirmed", "input lag", "frames stepped again", "0 resyncs", "bytes"):
        assert words in out

import pytest

import dsim
import dsim.netcode
from dsim import MS, SECOND
from dsim.netcode.server.client import Client
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source
from dsim_traces.steps import events_in

MODES = ("authoritative", "prediction")
CONVERGENCE = "clients converge on the server"
PREDICTION = "clients predict their own free movement"
EXTRAPOLATION = "extrapolation stays within its limit"


class Walkers:
    """Integers only, and no `set_state`, so that the server sends its save."""

    def __init__(self, players, seed):
        self.places = [seed % 100] * players

    def step(self, inputs):
        self.places = [at + (move or 0) for at, move in zip(self.places, inputs, strict=True)]

    def save(self):
        return list(self.places)

    def restore(self, saved):
        self.places = list(saved)

    def state(self):
        return {f"walker{player}": {"at": at} for player, at in enumerate(self.places)}

    def body_of(self, player):
        return f"walker{player}"

    def is_free(self, player):
        return True

    def is_legal(self, move):
        return move < 16

    def cheat(self, rng):
        return 99


def walkers(mode):
    return getattr(dsim.netcode, mode)(Walkers)


@pytest.fixture
def play(tmp_path):
    """Runs a scenario that must hold, and gives its result and a way to list its events."""

    def call(scenario, plan=None, **options):
        faults, trace = "none", tmp_path / "run.jsonl"
        if plan:
            (faults := tmp_path / "plan.txt").write_text(plan)
        options = {"duration": 3 * SECOND, **options}
        result = dsim.run(scenario, options=options, faults=faults, trace=trace)
        assert (result.verdict, result.violations) == ("ok", ())
        with Source(trace) as source:
            events = [event for step in TraceReader(source).steps() for event in events_in(step)]
        return result, lambda name, node=None: [
            event for event in events if event.name == name and node in (None, event.node)
        ]

    return call


@pytest.mark.parametrize("mode", MODES)
def test_swarm_faults_raise_no_alarm(cli, mode):
    done = cli("fuzz", mode, "--seeds", "0..2", "--jobs", 1, "--json")
    assert (done.json["verdict"], done.json["runs"]) == ("ok", 2)


@pytest.mark.parametrize("mode", MODES)
def test_a_game_of_integers_holds_under_swarm_faults(mode):
    for seed, players in enumerate((2, 3, 8)):
        options = {"players": players, "duration": SECOND, "cheating": 0.02}
        assert dsim.run(walkers(mode), seed=seed, options=options, faults="swarm").verdict == "ok"


@pytest.mark.parametrize(
    ("mode", "bug", "broken"),
    [
        ("authoritative", "unbounded-extrapolation", EXTRAPOLATION),
        ("prediction", "inputs-not-replayed", PREDICTION),
    ],
)
def test_each_plant_is_found_and_replays_and_verifies(cli, mode, bug, broken):
    found = cli("fuzz", mode, "--bug", bug, "--seeds", "0..50", "--jobs", 1, "--json")
    (failure,) = found.json["failures"]
    assert failure["property"] == broken
    for command in ("replay", "verify"):
        (violation,) = cli(command, failure["trace"], "--json").json["violations"]
        assert (violation["property"], violation["recorded"]) == (broken, False)


@pytest.mark.parametrize("mode", MODES)
def test_a_client_that_stops_taking_snapshots_does_not_converge(monkeypatch, mode):
    def take_early_states(client, state):
        if client.sim.now < 500 * MS:
            client.game.set_state(state)

    monkeypatch.setattr(Client, "take_state", take_early_states)
    (violation,) = dsim.run(mode, options={"duration": SECOND}).violations
    assert violation.property == CONVERGENCE


def test_a_client_that_takes_no_spin_does_not_converge(monkeypatch):
    def take_all_but_spin(client, state):
        for body, fields in client.game.state().items():
            state[body] |= {name: fields[name] for name in fields if name == "spin"}
        client.game.set_state(state)

    monkeypatch.setattr(Client, "take_state", take_all_but_spin)
    (violation,) = dsim.run("authoritative", options={"duration": SECOND}).violations
    assert violation.property == CONVERGENCE


def test_snapshots_come_twenty_times_a_second(play):
    _, events = play(walkers("authoritative"), dropped_frames=0)
    frames = [event.fields["frame"] for event in events("sync", "p1")]
    assert frames == list(range(3, frames[-1] + 1, 3))
    assert 58 <= len(frames) <= 60


@pytest.mark.parametrize("mode", MODES)
def test_illegal_inputs_are_rejected_and_never_applied(play, mode):
    result, events = play(walkers(mode), cheating=0.1)
    assert result.stats["rejected"] == len(events("reject")) > 10
    assert not any(99 in event.fields["inputs"] for event in events("frame"))


def test_every_input_reaches_the_server_despite_loss(play):
    _, events = play(walkers("prediction"), loss=0.2, jitter_buffer=8, dropped_frames=0)
    numbers = [event.fields["input"] for event in events("moved") if event.fields["player"] == 0]
    assert len(numbers) > 140
    assert numbers == list(range(2, 2 + len(numbers)))


def test_most_predictions_of_a_calm_physics_run_are_put_to_the_test(play):
    result, events = play("prediction", duration=2 * SECOND, dropped_frames=0)
    free_since = {
        (moved["player"], moved["input"]): moved["input"] - moved["free"]
        for moved in (event.fields for event in events("moved"))
    }
    tested = [
        guess
        for guess in (event.fields for event in events("predicted"))
        if guess["since"] >= free_since.get((guess["player"], guess["input"]), guess["input"])
    ]
    assert PREDICTION in result.checked
    assert len(tested) > len(events("predicted")) // 2 > 20


def test_a_client_that_is_cut_off_predicts_to_its_window_and_waits(play):
    result, events = play(walkers("prediction"), "at 1s isolate p1 for 1s", window=20)
    advances = events("advance", "p1")
    assert max(each.fields["frame"] - each.fields["confirmed"] for each in advances) == 20
    assert not [each for each in advances if 1500 * MS < each.time < 2 * SECOND]
    assert advances[-1].time > 2800 * MS
    assert result.stats["stalls"] >= 1


def test_a_client_that_is_cut_off_extrapolates_to_its_limit(play):
    _, events = play(walkers("authoritative"), "at 1s isolate p1 for 1s", extrapolation=80 * MS)
    assert max(event.fields["beyond"] for event in events("extrapolate", "p1")) == 80 * MS


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "plan",
    [
        "at 1s crash p1 for 300ms",
        "at 1s crash server for 300ms",
        "at 0s when server writes crash it for 1ms, at 1s restart all servers",
        "at 0s delay messages by 200ms for 1500ms, at 900ms restart server, at 1s restart p1",
        "at 500ms slow the disk of server by 2s for 100ms, at 1s pause p1 for 1s",
        "at 1s pause server for 1s, at 0s skew the clock of p1 by -5s and +50%",
        "at 0s duplicate 90% of messages, at 0s reorder 50% of messages by up to 400ms for 2s",
    ],
)
def test_play_goes_on_after_faults(play, mode, plan):
    _, events = play(walkers(mode), plan, duration=3500 * MS)
    frames = events("frame")
    numbers = [event.fields["frame"] for event in frames]
    assert numbers == sorted(set(numbers))
    assert frames[-1].time > 3300 * MS
    assert None not in frames[-1].fields["inputs"]
    for client in ("p1", "p2"):
        assert numbers[-1] - events("sync", client)[-1].fields["frame"] < 12

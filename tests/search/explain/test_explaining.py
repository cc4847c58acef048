import itertools
import json
import zipfile
from pathlib import Path

import pytest

import dsim
import planted_causes as planted
from dsim.search.explain.explanation import explain
from dsim_traces.errors import UsageError
from dsim_traces.source import Source

CODE = f"{planted.__file__}:draw"
GOLDEN = Path(__file__).parents[3] / "traces/golden"
MS = dsim.MS


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def crash(at_ms, host="store", **more):
    return {"at": at_ms * MS, "kind": "crash", "hosts": [host], **more}


def explained(scenario, budget=None, **settings):
    planted.record_failure(scenario, "t.jsonl", **settings)
    with Source("t.jsonl") as source:
        return explain(source, scenario, budget)


@pytest.mark.parametrize(
    ("scenario", "faults", "wait", "future"),
    [
        (planted.draw, "none", 300, "kept"),
        (planted.delay, "none", 200, "kept"),
        (planted.switch, "none", 100, "kept"),
        (planted.task, "none", 30, "kept"),
        (planted.fault, "swarm", 100, "redrawn"),
        (planted.fault, "adversary", 100, "redrawn"),
        (planted.fault, [crash(50, **{"for": MS})], 100, "left out"),
    ],
)
def test_the_planted_cause_is_named(scenario, faults, wait, future):
    found = explained(scenario, faults=faults, wait=wait)
    assert (found.finding, found.future) == ("jump", future)
    assert found.turning_step == planted.planted_step("t.jsonl")
    assert found.violation.step - found.turning_step >= wait


def test_a_fault_that_waits_turns_the_run_when_it_strikes():
    def signalled(sim):
        planted.fault(sim, 50)
        sim.timer(40 * MS, lambda: sim.emit("go", node="store"))

    found = explained(signalled, faults=[crash(1, when="go", after=20 * MS, **{"for": MS})])
    assert found.turning_step == planted.planted_step("t.jsonl") > 50


def test_only_the_faults_that_matter_are_needed_and_a_restart_goes_with_its_crash():
    pause = {"at": 10 * MS, "kind": "pause", "hosts": ["store"], "for": MS}
    restart = {"at": 60 * MS, "kind": "restart", "hosts": ["store"]}
    found = explained(planted.fault, faults=[pause, crash(50), restart], wait=10)
    assert [each.fault["kind"] for each in found.needed] == ["crash"]
    assert found.needed[0].step == found.turning_step == planted.planted_step("t.jsonl")


def test_a_restart_of_a_host_that_is_up_is_a_cause():
    restart = {"at": 60 * MS, "kind": "restart", "hosts": ["store"]}
    found = explained(planted.fault, faults=[restart], wait=10)
    assert [each.step for each in found.needed] == [found.turning_step]


def test_a_draw_in_the_set_up_is_step_one():
    def early(sim):
        is_bad = sim.rng("x").random() < 0.2
        sim.timer(MS, lambda: None)
        sim.always("fine", lambda: not (is_bad and sim.now))

    found = explained(early)
    assert (found.finding, found.turning_step) == ("jump", 1)


def test_another_violation_does_not_count():
    def either(sim):
        def main():
            yield sim.timeout(1)
            is_first = sim.rng("x").random() < 0.5
            yield sim.timeout(1)
            assert is_first
            assert not is_first

        sim.process(main())

    found = explained(either)
    assert found.turning_step == 3
    assert found.points[0].share == pytest.approx(0.5, abs=0.15)


def test_a_scenario_that_is_not_deterministic_is_refused():
    runs = itertools.count()

    def unsteady(sim):
        sim.emit("run", number=max(10, next(runs)))
        planted.draw(sim, 10, 0.9)

    with pytest.raises(UsageError, match="not deterministic"):
        explained(unsteady)


def test_the_command_prints_the_step_and_the_same_json_each_time(cli):
    planted.record_failure(CODE, "t.jsonl", wait=30)
    step = planted.planted_step("t.jsonl")
    told = cli("explain", "t.jsonl", "--scenario", CODE)
    assert told.status == 0
    assert f"The run went wrong in step {step}, 31 steps earlier." in told.out
    assert '"cache"' in told.out
    first, second = (cli("explain", "t.jsonl", "--scenario", CODE, "--json") for _ in range(2))
    assert first.out == second.out
    shares = {each["step"]: each["share"] for each in first.json["likelihood"]}
    assert first.json["turning_step"] == step
    assert shares[step - 1] < 0.25 < 0.95 < shares[step]


def test_a_failure_of_every_seed_is_called_certain(cli):
    planted.record_failure(CODE, "t.jsonl", wait=9, chance=1.0)
    assert "certain from the start" in cli("explain", "t.jsonl", "--scenario", CODE).out


def test_a_budget_that_runs_out_is_owned_up_to(cli):
    planted.record_failure(CODE, "t.jsonl", wait=90)
    told = cli("explain", "t.jsonl", "--scenario", CODE, "--step-budget", "1")
    assert (told.status, "The budget ran out" in told.out) == (0, True)


def test_what_cannot_be_explained_is_refused(cli):
    planted.record_failure(CODE, "t.jsonl", wait=9)
    dsim.run(CODE, options={"wait": 9, "chance": 0.0}, trace="ok.jsonl")
    text = Path(planted.__file__).read_text()
    Path("fixed.py").write_text(text.replace("assert not is_bad", "pass"))
    Path("other.py").write_text(text.replace('"cause"', '"other"'))
    for arguments, reason in [
        (["t.jsonl"], "--scenario"),
        (["ok.jsonl", "--scenario", CODE], "nothing to explain"),
        (["t.jsonl", "--scenario", "fixed.py:draw"], "no longer reproduces"),
        (["t.jsonl", "--scenario", "other.py:draw"], "other steps"),
    ]:
        told = cli("explain", *arguments)
        assert (told.status, reason in told.err) == (2, True), told.err


def test_a_script_is_explained_under_its_hash_seed_and_prints_nothing(cli):
    Path("race.py").write_text(
        "import random, time\n"
        "for name in {'a', 'b', 'c', 'd'}:\n"
        "    time.sleep(ord(name) / 1000)\n"
        "is_bad = random.random() < 0.3\n"
        "print('chatter')\n"
        "for _ in range(5):\n"
        "    time.sleep(1)\n"
        "assert not is_bad\n"
    )
    [failure] = cli("fuzz", "race.py", "--seeds", "0..50", "-j", "1", "--json").json["failures"]
    told = cli(
        "explain", failure["trace"], "--scenario", "race.py", "--step-budget", 2000, "--json"
    )
    assert told.json["violation_step"] - told.json["turning_step"] == 5
    assert "chatter" not in told.err


def test_a_bundle_of_the_first_release_is_explained(cli):
    told = cli("explain", str(GOLDEN / "report.zip"), "--step-budget", "15000", "--json").json
    assert told["turning_step"] == 67
    assert [each["fault"]["kind"] for each in told["needed_faults"]] == ["loss", "crash"]


def test_a_report_leads_with_it_and_view_takes_the_curve_from_the_bundle(cli):
    planted.record_failure(CODE, "t.jsonl", wait=30)
    made = cli("report", "t.jsonl", "--scenario", CODE, "-o", "a.zip", "--step-budget", "30000")
    assert made.out.startswith("### Where it went wrong")
    assert "The run went wrong in step" in made.out
    assert '"likelihood":{"finding":"jump"' in cli("view", "a.zip", "-o", "-").out
    with zipfile.ZipFile("a.zip") as old, zipfile.ZipFile("b.zip", "w") as new:
        for name in old.namelist():
            text = old.read(name)
            if name == "explanation.json":
                text = json.dumps(json.loads(text) | {"jumps": [{"step": "x"}]})
            new.writestr(name, text)
    damaged = cli("view", "b.zip", "-o", "-")
    assert (damaged.status, '"likelihood":' in damaged.out) == (0, False)
    assert "explanation.json is damaged" in damaged.err

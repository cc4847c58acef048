from dataclasses import replace
from pathlib import Path

import pytest

import dsim
from dsim.runs.runner import MAX_SEED, Run
from dsim.search.rerun import rerun
from dsim_traces.chain import sealed_line
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source
from dsim_traces.writer import TraceWriter, header_body

MODEL = """
import itertools
import dsim

runs = itertools.count()

def overtaken(sim):
    next(runs)
    got = []
    def sender(host):
        for number in range(40):
            host.send("b", number)
            yield host.sleep(3500)
    def receiver(host):
        while True:
            got.append((yield host.receive())[1])
    network = dsim.Network(sim)
    network.host("a", sender)
    network.host("b", receiver)
    job = sim.rng("job").randint(1, 10_000)
    sim.always("in order", lambda: job != JOB or got == sorted(got))
"""
ANY_JOB = MODEL.replace("JOB", "job")
CODE = ("--scenario", "model.py:overtaken")
SLOW = "at 50ms delay messages by 9ms for 5ms"


@pytest.fixture(autouse=True)
def failure(cli):
    Path("model.py").write_text(ANY_JOB)
    Path("plan.txt").write_text(SLOW)
    assert cli("run", CODE[1], "--faults", "plan.txt", "-o", "t.jsonl").status == 1


def shrink(cli, *flags, out="s.jsonl"):
    return cli("shrink", "t.jsonl", "-o", out, *CODE, "--step-budget", 6_000, *flags)


def header_of(path):
    with Source(path) as source:
        return TraceReader(source).header


def test_shrunk_trace_replays_with_its_draws(cli):
    done = shrink(cli, "--json")
    assert (done.status, done.json["property"]) == (0, "in order")
    assert done.json["steps"] < done.json["steps_before"]
    assert done.json["faults"] <= done.json["faults_before"] == 1
    assert header_of("s.jsonl").draws
    replayed = cli("replay", "s.jsonl", *CODE, "--json")
    assert (replayed.status, replayed.json["hash"]) == (1, done.json["hash"])
    assert '"draws"' not in Path("t.jsonl").read_text()


@pytest.mark.parametrize(
    ("out", "said"), [("./t.jsonl", "would be lost"), (".", "folder"), ("t.jsonl/s", "written")]
)
def test_bad_target_is_refused(cli, out, said):
    before = Path("t.jsonl").read_bytes()
    done = shrink(cli, out=out)
    assert (done.status, said in done.err) == (2, True)
    assert Path("t.jsonl").read_bytes() == before


def test_fixed_bug_and_passing_trace_write_nothing(cli):
    Path("model.py").write_text(ANY_JOB.replace("Network(sim)", "Network(sim, ordered=True)"))
    done = shrink(cli)
    assert (done.status, "no longer reproduces" in done.err) == (2, True)
    assert cli("run", CODE[1], "-o", "t.jsonl").status == 0
    done = shrink(cli)
    assert (done.status, "has no violation" in done.err) == (2, True)
    assert not Path("s.jsonl").exists()


def test_ctrl_c_writes_the_best_so_far(cli):
    interrupted = ANY_JOB.replace("next(runs)", "if next(runs) == 40: raise KeyboardInterrupt")
    Path("model.py").write_text(interrupted)
    assert shrink(cli).status == 130
    assert cli("replay", "s.jsonl", *CODE).status == 1
    assert Path("s.jsonl").stat().st_size < Path("t.jsonl").stat().st_size


@pytest.mark.parametrize("draws", [{"x": [1.0]}, {"x": [-0.1]}, {"x": [True]}, {"x": 0.5}, [0.5]])
def test_bad_draws_are_refused(cli, draws):
    header = replace(header_of("t.jsonl"), draws=draws)
    with pytest.raises(dsim.UsageError, match="could not be read back"):
        TraceWriter("bad.jsonl", header)
    Path("bad.jsonl").write_bytes(sealed_line(header_body(header)) + b"\n")
    done = cli("replay", "bad.jsonl", *CODE)
    assert done.status == 2
    assert "bad.jsonl, line 1: in the header" in done.err


def test_shrunk_bug_comes_back_with_its_workload_after_a_harmless_change(cli):
    job = dsim.Simulation(0).rng("job").randint(1, 10_000)
    model = MODEL.replace("JOB", str(job))
    Path("model.py").write_text(model)
    assert shrink(cli).status == 0
    greeting = 'for _ in range(3): host.send("b", -1)\n        yield host.sleep(dsim.SECOND)\n'
    shifted = model.replace("for number in range(40)", f"{greeting}        for number in range(3)")
    Path("model.py").write_text(shifted)
    outcome = rerun("s.jsonl", scenario=CODE[1])
    assert (outcome.result.verdict, outcome.runs > 1) == ("violated", True)
    assert outcome.recipe.faults == header_of("s.jsonl").faults
    Run(outcome.recipe).execute("nearby.jsonl")
    assert cli("replay", "nearby.jsonl", *CODE, "--json").json["hash"] == outcome.result.hash


@pytest.mark.parametrize("seed", [MAX_SEED, -MAX_SEED])
def test_rerun_works_at_the_largest_seed(cli, seed, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 60)
    Path("model.py").write_text("def calm(sim): sim.timer(1, lambda: None)")
    cli("run", "model.py:calm", "--seed", seed, "-o", "t.jsonl")
    assert cli("replay", "t.jsonl", "--scenario", "model.py:calm", "--rerun").status == 0


def test_a_terminal_shows_the_progress_of_shrink_and_rerun(cli, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr("dsim.cli.text.fuzz_progress._EVERY_S", 0)
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 3)
    assert "\rShrinking: " in shrink(cli, "--step-budget", 500).err
    Path("model.py").write_text(MODEL.replace("JOB", "0"))
    assert "\rNearby schedule 3 of 3" in cli("replay", "t.jsonl", *CODE, "--rerun").err

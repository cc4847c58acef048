import subprocess
import sys
from pathlib import Path

import pytest

MODEL = """
import dsim

@dsim.scenario(revision=1)
def counter(sim, limit: int = 100):
    seen = []
    def count():
        for number in range(10):
            yield sim.timeout(1)
            seen.append(number)
            sim.emit("count", number=number)
    sim.process(count())
    sim.always("small", lambda: len(seen) < limit)

def raises(sim):
    sim.timer(5, lambda: 1 / 0)

def drives_itself(sim):
    def count():
        for _ in range(10):
            yield sim.timeout(1)
    sim.process(count())
    sim.run()
    assert sim.now == 10

def unlucky(sim):
    sim.always("lucky", lambda: sim.seed != 0)
"""


@pytest.fixture(autouse=True)
def model(cli, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 60)
    Path("model.py").write_text(MODEL)


def edit(old, new):
    assert old in MODEL
    Path("model.py").write_text(MODEL.replace(old, new))


def record(cli, name, *flags):
    return cli("run", f"model.py:{name}", *flags, "-o", "t.jsonl", "--json")


def replay(cli, name, *flags):
    return cli("replay", "t.jsonl", "--scenario", f"model.py:{name}", *flags)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("counter", 0),
        ("drives_itself", 0),
        ("counter --limit 4", 1),
        ("raises", 1),
        ("unlucky", 1),
        ("counter --max-steps 5", 3),
        ("drives_itself --max-steps 5", 3),
    ],
)
def test_replay_reproduces_the_run(cli, arguments, status):
    name, *flags = arguments.split()
    recorded, replayed = record(cli, name, *flags), replay(cli, name, "--json")
    assert recorded.status == replayed.status == status
    for field in ("verdict", "hash", "steps", "violations", "stats"):
        assert replayed.json[field] == recorded.json[field]


def test_built_in_scenario_replays_by_name(cli):
    flags = ("--faults", "swarm", "--loss", 0.1, "--duration", "1s", "--generator", "mulberry32")
    recorded = cli("run", "raft", *flags, "-o", "t.jsonl.gz", "--json")
    assert cli("replay", "t.jsonl.gz", "--json").json["hash"] == recorded.json["hash"]


def test_difference_names_the_first_step_and_its_fields(cli):
    record(cli, "counter")
    edit("number=number", "number=min(number, 3)")
    done = replay(cli, "counter", "--json")
    assert (done.status, done.json["verdict"], done.json["step"]) == (4, "diverged", 7)
    assert [(field["left"], field["right"]) for field in done.json["fields"]] == [(4, 3)]
    assert "at step 7" in replay(cli, "counter").out


@pytest.mark.parametrize(("count", "step"), [(8, 11), (12, 13)])
def test_shorter_or_longer_run_diverges(cli, count, step):
    record(cli, "counter")
    edit("range(10)", f"range({count})")
    done = replay(cli, "counter", "--json")
    assert (done.status, done.json["step"]) == (4, step)


def test_difference_leaves_a_scenario_that_drives_itself_diverged(cli):
    record(cli, "drives_itself")
    edit("timeout(1)", "timeout(2)")
    assert replay(cli, "drives_itself").status == 4


def test_revision_change_is_explained(cli):
    record(cli, "counter")
    Path("model.py").write_text(MODEL.replace("n=1", "n=2").replace('"count"', '"tally"'))
    done = replay(cli, "counter")
    assert done.status == 4
    assert "revision 1" in done.err
    assert "--rerun" in done.err


def test_a_divergence_after_an_edit_gives_the_command_that_tests_a_fix(cli):
    record(cli, "counter")
    Path("model.py").write_text(MODEL.replace('"count"', '"tally"'))
    assert "--scenario model.py:counter --rerun" in replay(cli, "counter").err


@pytest.mark.parametrize("flags", [(), ("--until", 2), ("--rerun",)])
def test_altered_step_is_refused(cli, flags):
    record(cli, "counter")
    Path("t.jsonl").write_text(Path("t.jsonl").read_text().replace('"number":4', '"number":5'))
    done = replay(cli, "counter", *flags)
    assert (done.status, done.out) == (2, "")
    assert "step 7" in done.err


@pytest.mark.parametrize("name", ["counter", "drives_itself"])
def test_cut_file_replays_as_far_as_it_is_whole(cli, name):
    record(cli, name)
    lines = Path("t.jsonl").read_text().splitlines(keepends=True)
    Path("t.jsonl").write_text("".join(lines[:6]) + lines[6][:20])
    done = replay(cli, name, "--json")
    assert (done.status, done.json["steps"]) == (0, 5)
    assert "whole steps" in done.err


@pytest.mark.parametrize("flags", [(), ("--rerun",)])
def test_code_that_a_trace_names_is_not_run(cli, flags):
    record(cli, "counter")
    edit("import dsim", "import dsim; open('ran', 'w').close()")
    done = cli("replay", "t.jsonl", *flags)
    assert done.status == 2
    assert "--scenario" in done.err
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "arguments", ["counter", "counter --limit 8", "counter --max-steps 8", "drives_itself"]
)
def test_until_judges_only_the_steps_up_to_it(cli, arguments):
    name, *flags = arguments.split()
    record(cli, name, *flags)
    done = replay(cli, name, "--until", 4, "--json")
    assert (done.status, done.json["steps"]) == (0, 4)


@pytest.mark.parametrize("flags", ["--until 99", "--pdb", "--rerun --until 2"])
def test_flags_that_make_no_sense_are_refused(cli, flags):
    record(cli, "counter")
    assert replay(cli, "counter", *flags.split()).status == 2


@pytest.mark.parametrize(("commands", "status"), [("c", 0), ("q", 130)])
def test_pdb_stops_inside_the_step(cli, commands, status):
    record(cli, "counter")
    program = [sys.executable, "-c", "from dsim.cli.main import main; main()"]
    flags = ["--scenario", "model.py:counter", "--until", "6", "--pdb"]
    done = subprocess.run(
        [*program, "replay", "t.jsonl", *flags],
        input=f"p seen\n{commands}\n",
        capture_output=True,
        text=True,
        check=False,
        timeout=60,
    )
    assert "[0, 1, 2]" in done.stdout
    assert done.returncode == status


def test_rerun_tells_whether_a_bug_is_fixed(cli):
    record(cli, "unlucky")
    assert replay(cli, "unlucky", "--rerun").status == 1
    edit("sim.seed != 0", "True")
    assert replay(cli, "unlucky", "--rerun").status == 0


def test_rerun_says_when_the_failure_is_another(cli):
    record(cli, "unlucky")
    edit("sim.seed != 0", "1 / 0")
    assert "another failure" in replay(cli, "unlucky", "--rerun").err


def test_rerun_finds_a_bug_that_was_only_hidden(cli):
    record(cli, "unlucky")
    edit("sim.seed != 0", "sim.seed == 0")
    done = replay(cli, "unlucky", "--rerun", "--json")
    assert done.status == 1
    assert done.json["seed"] != 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import dsim", "import ("),
        ("def counter", "def other"),
        ("limit", "most"),
        ("seen = []", "seen = undefined"),
    ],
)
def test_rerun_has_bisect_skip_code_that_cannot_start(cli, old, new):
    record(cli, "counter")
    edit(old, new)
    assert replay(cli, "counter", "--rerun").status == 125

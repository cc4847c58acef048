import json
import subprocess
import sys
from pathlib import Path

import pytest

SHORT = ("raft", "--nodes", 3, "--duration", "500ms")
MODEL = """
import dsim

def knobs(sim, size: int = 2, loud: bool = False, generator: str = "diesel", seed: int = 1):
    print("chatter")
    sim.stats(lambda: {"size": size, "loud": loud, "generator": generator, "seed": seed})

def raises(sim):
    sim.timer(5, lambda: 1 / 0)

def endless(sim):
    def tick():
        sim.timer(1, tick)
    tick()

def broken_setup(sim):
    raise KeyError("oops")

def interrupted(sim):
    def press():
        raise KeyboardInterrupt
    sim.timer(1, press)
"""


@pytest.fixture(autouse=True)
def model(cli):
    Path("model.py").write_text(MODEL)
    Path("unparsable.py").write_text("x = 1\ndef (\n")


def test_json_has_the_fields_of_the_contract(cli):
    done = cli("run", *SHORT, "--json")
    assert (done.status, done.json["verdict"], done.json["violations"]) == (0, "ok", [])
    assert len(bytes.fromhex(done.json["hash"])) == 32
    assert done.json["steps"] > 0
    for name in ("commits", "elections", "first_leader_ms", "commit_p50_ms", "commit_p99_ms"):
        assert done.json["stats"][name] > 0


def test_summary_names_elections_latency_messages_verdict_and_hash(cli):
    out = cli("run", *SHORT).out
    for word in ("elections", "p50", "messages", "OK", cli("run", *SHORT, "--json").json["hash"]):
        assert word in out


@pytest.mark.parametrize("suffix", [".jsonl", ".jsonl.gz"])
def test_same_run_gives_the_same_file(cli, suffix):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli("run", *SHORT, "--faults", "swarm", "--seed", seed, "-o", name + suffix)
    a, b, c = (Path(name + suffix).read_bytes() for name in "abc")
    assert a == b != c


def test_exception_is_a_violation(cli):
    done = cli("run", "model.py:raises", "--json")
    assert (done.status, done.json["verdict"]) == (1, "violated")
    (violation,) = done.json["violations"]
    assert {"property", "step", "message"} <= violation.keys()
    assert "ZeroDivisionError" in violation["message"]


def test_step_limit_is_unknown(cli):
    done = cli("run", "model.py:endless", "--max-steps", 20, "--json")
    assert (done.status, done.json["verdict"], done.json["steps"]) == (3, "unknown", 20)


def test_interruption_is_no_violation(cli):
    assert cli("run", "model.py:interrupted").status == 130


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("rafty", "raft"),
        ("raft --node 3", "--nodes"),
        ("raft --nodes 0", "nodes"),
        ("raft --nodes", "needs a value"),
        ("raft --duration soon", "soon"),
        ("raft --bug nope", "skip-log-check"),
        ("raft --delay-min 9ms --delay-max 1ms", "delay"),
        ("raft --faults nope", "nope"),
        ("raft --generator nope", "nope"),
        ("raft --set nodes", "NAME=VALUE"),
        ("raft --set nope=1", "nope"),
        ("model.py", "model.py:FUNCTION"),
        ("model.py:nope", "knobs"),
        ("model.py:broken_setup", "oops"),
        ("missing.py:f", "missing.py"),
        ("unparsable.py:f", "SyntaxError"),
    ],
)
def test_run_that_cannot_start_says_why_and_keeps_the_old_file(cli, arguments, cause):
    Path("old.jsonl").write_text("precious")
    done = cli("run", "-o", "old.jsonl", *arguments.split())
    assert (done.status, done.out) == (2, "")
    assert cause in done.err
    assert Path("old.jsonl").read_text() == "precious"


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        ("--size 5", "size", 5),
        ("--size=-5", "size", -5),
        ("--set size=5", "size", 5),
        ("--loud", "loud", True),
        ("--loud --no-loud", "loud", False),
        ("--generator petrol", "generator", "petrol"),
        ("--seed 9", "seed", 1),
        ("--set seed=9", "seed", 9),
    ],
)
def test_flags_reach_parameters(cli, flags, name, value):
    assert cli("run", "model.py:knobs", *flags.split(), "--json").json["stats"][name] == value


@pytest.mark.parametrize("flags", ["--size 5", "--json", "-o t.jsonl", "-ot.jsonl"])
def test_flags_may_come_before_the_scenario(cli, flags):
    assert cli("run", *flags.split(), "model.py:knobs").status == 0


def test_help_lists_the_parameters(cli):
    out = cli("run", "model.py:knobs", "--help").out
    for usage in ("--size", "--no-loud", "--set seed=", "diesel"):
        assert usage in out


def test_scenario_can_be_named_by_its_module(cli):
    Path("importable_model.py").write_text(MODEL)
    assert cli("run", "importable_model:knobs", "--json").json["stats"]["size"] == 2


def test_json_is_alone_on_standard_output_whatever_the_scenario_writes(tmp_path):
    (tmp_path / "raw.py").write_text(
        "import os, dsim\ndef raw(sim):\n dsim.netcode.Game, dsim.consensus.Node, os.write(1, b'x')"
    )
    command = [Path(sys.executable).with_name("dsim"), "run", "raw.py:raw", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (json.loads(done.stdout)["verdict"], done.stderr) == ("ok", b"x")


def test_an_algorithm_in_place_of_its_scenario_gets_advice(cli):
    example = Path(__file__).parents[2] / "docs/examples/primary_backup.py"
    assert "cluster(PrimaryBackup)" in cli("run", f"{example}:PrimaryBackup").err

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import dsim

pytest.importorskip("pysyncobj")

ROOT = Path(__file__).parents[2]
EXAMPLE = f"{ROOT / 'docs/examples/pysyncobj_cluster.py'}:cluster"
OLD_RELEASE = ROOT / ".venv/pysyncobj-0.3.11"


def in_new_process(*arguments, **environment):
    command = [Path(sys.executable).with_name("dsim"), *map(str, arguments), "--json"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def events(trace, cli, kind):
    return cli("show", trace, "--kind", kind).out.count(f"event {kind} ")


def test_writes_survive_a_restart_of_the_whole_cluster(cli, tmp_path, monkeypatch):
    (tmp_path / "files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "files"))
    Path("plan.txt").write_text("at 3s crash all servers for 100ms")
    run = cli("run", EXAMPLE, "--faults", "plan.txt", "--duration", "7s", "-o", "run.jsonl")
    assert run.status == 0, run.out
    assert "leader completeness" in run.out
    assert "linearizability" in run.out
    assert events("run.jsonl", cli, "restart") == 3
    assert "event ok f='read'" in cli("show", "run.jsonl", "--time", "4s..").out
    assert not list((tmp_path / "files").iterdir())


def test_local_reads_are_not_linearizable():
    found = dsim.fuzz(EXAMPLE, seeds=range(10), options={"local_reads": True}, faults="none")
    assert found.failures[0].property == "linearizability"


def test_a_run_that_sends_snapshots_has_one_hash_in_every_process(cli):
    Path("plan.txt").write_text("at 2s crash a follower for 3s")
    run = "run", EXAMPLE, "--faults", "plan.txt", "--duration", "6s", "--snapshot-every", 4
    here = cli(*run, "-o", "run.jsonl", "--json").json
    assert "'serialized': (b'\\x1f\\x8b" in cli("show", "run.jsonl").out
    assert in_new_process(*run, PYTHONHASHSEED="1")["hash"] == here["hash"]


@pytest.mark.skipif(not OLD_RELEASE.exists(), reason="needs PySyncObj 0.3.11, as .ci/run installs")
def test_the_fuzzer_finds_a_second_vote_in_an_old_release(tmp_path):
    old = {"PYTHONPATH": str(OLD_RELEASE)}
    search = "--seeds", 200, "--jobs", 1, "--out", tmp_path, "--no-watch-commit-index"
    failure = in_new_process("fuzz", EXAMPLE, *search, **old)["failures"][0]
    assert failure["property"] == "one vote a term"
    short = tmp_path / "short.jsonl"
    code = "--scenario", EXAMPLE
    shrunk = in_new_process(
        "shrink", failure["trace"], "-o", short, "--step-budget", 3000, *code, **old
    )
    assert shrunk["steps"] <= shrunk["steps_before"]
    assert in_new_process("replay", short, *code, **old)["verdict"] == "violated"

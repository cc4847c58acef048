import json
import os
import subprocess
import sys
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


def run_plan(plan, duration="6s"):
    Path("plan.txt").write_text(plan)
    return "run", EXAMPLE, "--faults", "plan.txt", "--duration", duration, "-o", "run.jsonl"


def test_writes_survive_when_every_process_is_killed(cli):
    run = cli(*run_plan("at 2.5s kill all servers for 100ms"))
    assert run.status == 0, run.out
    assert "leader completeness" in run.out
    assert "linearizability" in run.out
    assert "event ok f='read'" in cli("show", "run.jsonl", "--time", "3s..").out
    assert not Path("journal").exists()


def test_writes_do_not_survive_a_power_cut_since_the_journal_is_never_synced(cli):
    assert cli(*run_plan("at 2.5s crash all servers for 100ms")).status == 1


def test_local_reads_are_not_linearizable():
    options = {"local_reads": True, "duration": "3s"}
    found = dsim.fuzz(EXAMPLE, seeds=range(10), jobs=1, options=options, faults="none")
    assert found.failures[0].property == "linearizability"


def test_a_run_that_sends_snapshots_replays_in_a_process_with_another_hash_seed(cli):
    cli(*run_plan("at 1s kill n3 for 2s", "4s"), "--snapshot-every", 4)
    assert "dump.1.tmp" in cli("show", "run.jsonl").out  # Where a follower collects one.
    replay = in_new_process("replay", "run.jsonl", "--scenario", EXAMPLE, PYTHONHASHSEED="1")
    assert replay["verdict"] == "ok"


@pytest.mark.skipif(not OLD_RELEASE.exists(), reason="needs PySyncObj 0.3.11, as .ci/run installs")
def test_the_fuzzer_finds_a_second_vote_in_an_old_release(tmp_path):
    old = {"PYTHONPATH": str(OLD_RELEASE)}
    search = "--seeds", 200, "--jobs", 1, "--out", tmp_path, "--no-watch-commit-index"
    failure = in_new_process("fuzz", EXAMPLE, *search, **old)["failures"][0]
    assert failure["property"] in ("terms never go back", "one vote a term")
    replay = in_new_process("replay", failure["trace"], "--scenario", EXAMPLE, **old)
    assert replay["verdict"] == "violated"

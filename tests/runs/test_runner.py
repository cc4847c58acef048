import os
import subprocess
import sys

import pytest

import dsim

OPTIONS = {"duration": "1s", "loss": 0.05}
WITHOUT_FMA = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2"}


@pytest.mark.parametrize(
    "environment", [{"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2", **WITHOUT_FMA}]
)
def test_fresh_process_gives_the_same_hash(environment):
    code = f"import dsim; print(dsim.run('raft', seed=3, options={OPTIONS}, faults='swarm').hash)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env={**os.environ, **environment}, text=True
    )
    assert printed.strip() == dsim.run("raft", seed=3, options=OPTIONS, faults="swarm").hash


def test_recording_changes_nothing(tmp_path):
    recorded = dsim.run("raft", options=OPTIONS, trace=tmp_path / "t.jsonl")
    assert recorded == dsim.run("raft", options=OPTIONS)
    assert dsim.replay(tmp_path / "t.jsonl").result == recorded


def test_users_function_named_like_a_built_in_is_not_mistaken_for_it(tmp_path):
    def raft(sim):
        sim.emit("mine")

    dsim.run(raft, trace=tmp_path / "t.jsonl")
    assert dsim.replay(tmp_path / "t.jsonl", scenario=raft).verdict == "ok"
    with pytest.raises(dsim.UsageError, match="runs no code"):
        dsim.replay(tmp_path / "t.jsonl")


def test_option_that_a_trace_cannot_hold_is_refused_before_writing(tmp_path):
    def model(sim, thing=None):
        pass

    with pytest.raises(dsim.UsageError, match="thing"):
        dsim.run(model, options={"thing": object()}, trace=tmp_path / "t.jsonl")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", [1.5, "1", 2**53 + 1])
def test_seed_must_survive_json(seed):
    with pytest.raises(dsim.UsageError, match="seed"):
        dsim.run("raft", seed=seed)


@pytest.mark.parametrize("holds", [True, False])
def test_a_result_is_true_only_if_it_is_ok(holds, tmp_path):
    def scenario(sim):
        sim.always("it holds", lambda: holds)

    trace = tmp_path / "t.jsonl"
    assert bool(dsim.run(scenario, trace=trace)) is holds
    assert bool(dsim.replay(trace, scenario=scenario)) is holds
    assert bool(dsim.fuzz(scenario, seeds=range(2))) is holds


@pytest.mark.parametrize(("holds", "verdict"), [(True, "unknown"), (False, "violated")])
@pytest.mark.parametrize(
    ("source", "words"), [(lambda: {"mean": 1 / 0}, "ZeroDivisionError"), (list, "not a dict")]
)
def test_a_failure_in_stats_is_named_and_loses_nothing(tmp_path, holds, verdict, source, words):
    def scenario(sim):
        sim.always("it holds", lambda: holds)
        sim.stats(source)
        sim.stats(lambda: {"kept": 1})

    result = dsim.run(scenario, trace=tmp_path / "t.jsonl")
    assert (result.verdict, result.stats) == (verdict, {"kept": 1})
    assert words in result.warnings[0]
    assert dsim.replay(tmp_path / "t.jsonl", scenario=scenario).result == result


def test_a_stat_that_cannot_be_recorded_is_left_out_by_name():
    result = dsim.run(lambda sim: sim.stats(lambda: {"seen": {1}, "kept": 1}))
    assert (result.verdict, result.stats) == ("ok", {"kept": 1})
    assert '"seen" was left out' in result.warnings[0]

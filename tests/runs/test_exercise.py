from pathlib import Path

import pytest
from hypothesis import errors, given, strategies

import dsim

SCENARIOS = """
def reads(sim, share: float = 0.5, spins: bool = False):
    def read():
        operation = sim.invoke("c", "read")
        operation.ok(None) if sim.rng("luck").chance(share) else operation.fail()

    def tick():
        while spins and sim.seed == 3:
            yield sim.timeout(1)

    sim.check("register")
    sim.timer(1, read)
    sim.process(tick())

def elects(sim, share: float = 0.5):
    sim.check("raft")
    if sim.rng("luck").chance(share):
        sim.timer(1, lambda: sim.emit("leader", node="n1", term=1))
"""
code = {}
exec(SCENARIOS, code)


def test_seeds_that_exercise_nothing_do_not_spoil_a_search():
    verdicts = [dsim.run(code["reads"], seed=seed).verdict for seed in range(20)]
    found = dsim.fuzz(code["reads"], seeds=range(20))
    assert (found.verdict, "unknown" in verdicts) == ("ok", True)
    assert found.exercised["linearizability"] == verdicts.count("ok")
    assert f'{verdicts.count("ok")} of 20 seeds exercised "linearizability".' in found.warnings


def test_a_whole_model_needs_one_seed_too():
    assert dsim.fuzz(code["elects"], seeds=range(20)).verdict == "ok"
    assert dsim.fuzz(code["elects"], seeds=range(20), options={"share": 0}).verdict == "unknown"


def test_a_seed_that_is_cut_short_still_spoils_it():
    found = dsim.fuzz(code["reads"], seeds=range(20), options={"spins": True}, max_steps=50)
    assert (found.verdict, [each.seed for each in found.unknown]) == ("unknown", [3])


def test_every_search_is_unknown_if_no_run_exercised_the_check(cli, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 20)
    Path("s.py").write_text(SCENARIOS)
    fuzzed = cli("fuzz", "s.py:reads", "--share", 0, "--seeds", 5, "-j", 1)
    assert (fuzzed.status, "0 of 5 seeds exercised" in fuzzed.out) == (3, True)
    assert cli("audit", "s.py:reads", "--share", 0, "--processes", 2).status == 3
    assert cli("run", "s.py:reads", "--share", 0, "-o", "t.jsonl").status == 3
    assert cli("replay", "t.jsonl", "--scenario", "s.py:reads", "--rerun").status == 3


def test_a_nearby_schedule_can_make_up_for_the_recorded_one(cli, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 40)
    Path("s.py").write_text(SCENARIOS)
    seed = next(seed for seed in range(20) if not dsim.run(code["reads"], seed=seed))
    assert cli("run", "s.py:reads", "--seed", seed, "-o", "t.jsonl").status == 3
    again = cli("replay", "t.jsonl", "--scenario", "s.py:reads", "--rerun")
    assert (again.status, "of 41 schedules exercised" in again.out) == (0, True)


def test_hypothesis_fails_only_if_its_examples_exercise_nothing():
    def search(share):
        @given(strategies.integers(0, 15))
        def reads(seed):
            dsim.run(code["reads"], seed=seed, options={"share": share}).assert_ok()

        reads()

    search(0.5)
    with pytest.raises((errors.Unsatisfiable, errors.FailedHealthCheck)):
        search(0)
    with pytest.raises(AssertionError, match="UNKNOWN"):
        dsim.run(code["reads"], options={"share": 0}).assert_ok()

"""A part of what tools/races/sweep.py shows."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

import dsim

RACES = Path(__file__).parents[2] / "tools/races"
QUICK = [
    *("after_sleeps", "changed_dict", "close_against_use", "library_cache", "lock_order"),
    *("lost_update", "lost_wakeup", "pool_ids", "spin_flag", "stolen_wakeup", "three_switches"),
]


@pytest.fixture
def sweep(monkeypatch):
    monkeypatch.syspath_prepend(RACES)
    return importlib.import_module("sweep")


@pytest.mark.parametrize("name", QUICK)
def test_a_race_is_found_and_its_seed_gives_the_same_run_again(sweep, name):
    scenario = sweep.scenario_of(name)
    runs = ((seed, dsim.run(scenario, seed=seed)) for seed in range(1_000))
    seed, failed = next((seed, result) for seed, result in runs if not result)
    assert failed.verdict == "violated"
    assert dsim.run(scenario, seed=seed).hash == failed.hash


@pytest.mark.parametrize("name", [*QUICK, "peterson"])
def test_a_fixed_twin_raises_no_alarm(sweep, name):
    assert sweep.failing_seeds(name, 12, fixed=True) == []


def test_every_fixed_twin_passes_on_real_threads(sweep):
    code = "import sys\nfor name in sys.argv[1:]: __import__(name).main(True)"
    names = [name for name in sweep.NAMES if name != "timer_cancel"]  # It sleeps for seconds.
    done = subprocess.run(
        [sys.executable, "-B", "-c", code, *names], cwd=sweep.CATALOGUE, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")

"""What a run makes of threads and libraries that were there before it."""

import asyncio
import threading
from collections import UserDict

import pytest

import dsim
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.runs.settling import depends_on_caches


def scenario_of(main):
    def scenario(sim):
        dsim.Network(sim).host("main", lambda _: main())

    return scenario


@pytest.fixture
def real_thread():
    is_over = threading.Event()

    def serve():
        is_over.wait()

    thread = threading.Thread(target=serve, name="server")
    thread.start()
    yield
    is_over.set()
    thread.join()


def wait_for_event():
    threading.Event().wait()


def wait_in_loop():
    asyncio.run(asyncio.Event().wait())


@pytest.mark.parametrize("main", [wait_for_event, wait_in_loop])
def test_a_wait_that_a_real_thread_might_end_is_unknown(real_thread, main):
    result = dsim.run(scenario_of(main))
    assert result.verdict == "unknown"
    assert "a real thread from before the run (server)" in result.undecided[0]


def test_a_wait_for_a_simulated_threads_lock_is_a_deadlock_beside_a_real_thread(real_thread):
    def main():
        with (lock := threading.Lock()):
            lock.acquire()

    assert dsim.run(scenario_of(main)).violations[0].property == "no deadlock"


def test_only_a_run_that_meets_a_library_depends_on_caches():
    def unsure_seeds(kind):
        def main():
            thread = threading.Thread(target=kind)
            thread.start()
            thread.join()

        scenario = load_scenario(scenario_of(main))
        runs = [Run(Recipe(scenario, seed)) for seed in range(10)]
        for run in runs:
            run.execute()
        return sum(depends_on_caches(run.sim) for run in runs)

    assert unsure_seeds(UserDict) > 0
    assert unsure_seeds(dict) == 0

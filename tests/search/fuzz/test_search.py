import multiprocessing
import random
from pathlib import Path
from typing import Annotated

import pytest

import dsim
from dsim.search.fuzz.cores import quotas
from dsim.search.fuzz.inline import Inline
from dsim.search.fuzz.jobs import Batch, Failure
from dsim.search.fuzz.pool import Pool
from dsim.search.fuzz.saving import save_trace
from dsim.search.fuzz.search import DEFAULT_BUDGET, Search
from dsim.search.fuzz.seed_queue import SeedQueue
from dsim.search.fuzz.target import Target


def sevens(sim, size: Annotated[int, dsim.Option(draw=range(100))] = 0):
    sim.emit("size", size=size)
    sim.sometimes("late", sim.seed > 60)
    sim.always("small", lambda: sim.seed % 50 != 49)


def test_a_closure_is_searched_in_this_process_and_stops_at_its_first_failure(capsys):
    seen = []

    def scenario(sim):
        print("noise")
        seen.append(sim.seed)
        assert sim.seed < 12

    result = dsim.fuzz(scenario, seeds=range(10, 99))
    assert (result.verdict, result.runs, seen) == ("violated", 3, [10, 11, 12, 12])
    assert [(f.seed, f.trace, f.reproduced) for f in result.failures] == [(12, None, True)]
    assert (result.warnings, capsys.readouterr().out) == ((), "")


@pytest.mark.parametrize("keep_going", [False, True])
def test_the_result_does_not_depend_on_jobs(keep_going, tmp_path):
    def outcome(jobs):
        it = dsim.fuzz(sevens, seeds=range(150), jobs=jobs, keep_going=keep_going, out=tmp_path)
        return it.runs, it.failures, it.unreached

    runs, failures, unreached = outcome(None)
    assert outcome(1) == outcome(3) == (runs, failures, unreached)
    assert (runs, len(failures), unreached) == ((150, 3, ()) if keep_going else (50, 1, ("late",)))
    assert len(list(tmp_path.iterdir())) == len(failures)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("order", range(20))
def test_batches_add_up_the_same_in_any_order(order):
    seed_queue = SeedQueue(range(12), keep_going=False)
    batches = [
        Batch(seed, 1, failures=[Failure(seed, None, "")] * (seed in (5, 8)), reached={str(seed)})
        for seed in range(12)
    ]
    random.Random(order).shuffle(batches)
    for batch in batches:
        seed_queue.enter(batch)
    total = seed_queue.total()
    assert (seed_queue.complete, [failure.seed for failure in total.failures]) == (True, [5])
    assert (total.runs, total.reached) == (6, set("012345"))


def test_spawned_workers_load_the_scenario_themselves(tmp_path):
    (tmp_path / "spawned.py").write_text(
        "import ctypes\ndef s(sim):\n    sim.seed == 2 and ctypes.CDLL(None)._exit(9)\n"
        "    assert sim.seed != 5\n"
    )
    target = Target(f"{tmp_path}/spawned.py:s")
    result = Search(target, range(9), out=tmp_path).run(Pool(target, 2, start_method="spawn"))
    assert [each.seed for each in (*result.unknown, *result.failures)] == [2, 5]
    assert dsim.replay(result.failures[0].trace, scenario=target.source).verdict == "violated"


def test_an_interrupted_search_that_found_nothing_is_not_ok():
    target = Target(sevens)
    search = Search(target, range(40))
    result = search.run(Inline(target), search.interrupt)
    assert (result.verdict, result.ending, result.next_seed) == ("unknown", "interrupted", 1)


def test_the_default_budget_lasts_a_minute_of_cpu_and_ends():
    spent = DEFAULT_BUDGET.spent
    assert (spent(59, 999), spent(70, 59), spent(61, 61), spent(300, 0)) == (0, 0, 1, 1)


@pytest.mark.parametrize("seeds", [range(0), range(0, 9, 2), [1, 2], range(2**53, 2**54)])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(dsim.UsageError, match="seed"):
        dsim.fuzz(sevens, seeds=seeds)


def test_a_trace_gets_a_safe_name_and_replaces_no_other(tmp_path):
    names = [save_trace(tmp_path, "../é/a.py:<lambda>", 3, data) for data in (b"1", b"2", b"1")]
    first, second = tmp_path / "a-lambda-3.jsonl.gz", tmp_path / "a-lambda-3.2.jsonl.gz"
    assert (names, first.read_bytes()) == ([first, second, first], b"1")


def test_the_quota_of_a_container_limits_the_cores(tmp_path):
    Path(tmp_path, "pod/app").mkdir(parents=True)
    Path(tmp_path, "pod/app/cpu.max").write_text("max 100000\n")
    Path(tmp_path, "pod/cpu.max").write_text("250000 100000\n")
    Path(tmp_path, "membership").write_text("0::/pod/app\n")
    assert quotas(tmp_path, tmp_path / "membership") == [3]

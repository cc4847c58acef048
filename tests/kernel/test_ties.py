import pytest
import simpy

import dsim
from dsim.kernel.simulation import TIES
from dsim.kernel.streams import Stream
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run


def race(sim, shuffled: bool = True):
    done = []
    for name in "abc":
        sim.timer(5, lambda name=name: done.append(name), name)
    if shuffled:
        sim.shuffle_ties()
    sim.always("in turn", lambda: done == sorted(done))


def test_tie_race_is_found_only_with_shuffled_ties_and_replays(tmp_path):
    seeds = range(20)
    plain = {dsim.run(race, seed=seed, options={"shuffled": False}).verdict for seed in seeds}
    assert plain == {"ok"}
    seed = next(seed for seed in seeds if dsim.run(race, seed=seed).violations)
    dsim.run(race, seed=seed, trace=tmp_path / "t.jsonl")
    assert dsim.replay(tmp_path / "t.jsonl", scenario=race).verdict == "violated"


def test_zero_draws_give_first_come_order():
    zeroed = Recipe(load_scenario(race), draws={TIES: (0.0,) * 10})
    assert Run(zeroed).execute().hash == dsim.run(race, options={"shuffled": False}).hash


def test_process_starts_before_it_is_interrupted():
    def hasty(sim):
        def sleeper():
            with pytest.raises(simpy.Interrupt):
                yield sim.timeout(5)

        sim.shuffle_ties()
        sim.process(sleeper()).interrupt()

    assert {dsim.run(hasty, seed=seed).verdict for seed in range(20)} == {"ok"}


def test_stream_goes_on_as_the_seed_would_after_replaced_draws():
    plain, edited = Stream(1, "x"), Stream(1, "x")
    edited.begin_with([0.0, 0.5])
    seeds_own = [plain.random() for _ in range(4)]
    assert [edited.random() for _ in range(4)] == [0.0, 0.5, *seeds_own[2:]]

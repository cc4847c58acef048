"""The search and its statistics, on curves that are known."""

import itertools
import math
import random

import pytest

from dsim.search.explain.curve import Tally, estimate, p_value, stretch
from dsim.search.explain.search import Search


def searched(chance, steps, runs, seed=0):
    rng, made = random.Random(seed), []

    def fails_after(step):
        made.append(step)
        return rng.random() < chance(step)

    search = Search(fails_after, lambda: runs - len(made), [1] * steps)
    assert not search.is_certain()
    search.run()
    assert len(made) <= runs
    return search


def test_the_estimate_is_the_average_over_every_way_to_cut_the_steps():
    tallies = [Tally(8, 1), Tally(3, 0), Tally(0, 0), Tally(9, 5), Tally(6, 6)]
    chances = [0.1, 0.5, 0.02, 0.3]
    sums, total = [0.0] * 5, 0.0
    for cuts in itertools.product([False, True], repeat=4):
        weight = math.prod(p if cut else 1 - p for p, cut in zip(chances, cuts, strict=True))
        shares = []
        for first, end in itertools.pairwise([0, *(n + 1 for n in range(4) if cuts[n]), 5]):
            part = tallies[first:end]
            fit, share = stretch(sum(it.runs for it in part), sum(it.failed for it in part))
            weight *= math.exp(fit)
            shares += [share] * len(part)
        sums = [old + weight * share for old, share in zip(sums, shares, strict=True)]
        total += weight
    assert estimate(tallies, chances) == pytest.approx([each / total for each in sums])


def test_fishers_test_gives_the_odds_of_the_tea_tasting():
    assert p_value(Tally(4, 0), Tally(4, 4)) == pytest.approx(1 / 70)
    assert p_value(Tally(4, 1), Tally(4, 3)) == pytest.approx(17 / 70)


@pytest.mark.parametrize("seed", range(4))
def test_one_step_in_ten_thousand_is_found_in_160_runs(seed):
    search = searched(lambda step: 1 if step >= 3_217 else 0.1, 10_000, 160, seed)
    assert [jump.step for jump in search.jumps()] == [3_217]


def test_two_jumps_are_found_and_the_larger_comes_first():
    search = searched(lambda step: 1 if step >= 700 else 0.7 if step >= 90 else 0.05, 999, 2_000)
    assert [jump.step for jump in search.jumps()] == [90, 700]


@pytest.mark.parametrize("seed", range(2))
def test_no_step_of_a_steady_rise_is_called_a_jump(seed):
    search = searched(lambda step: step / 200, 200, 5_000, seed)
    assert (search.jumps(), search.is_cut_short) == ([], False)

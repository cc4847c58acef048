"""Looks among the adversary's short, dense runs for another failure of the same property.

Edits cannot make every failure small: one that took ten calm seconds to come about may have no
short relative. Where a seed drew the faults, any other seed's are as much allowed.
"""

from collections.abc import Iterator
from dataclasses import replace

from dsim.kernel.streams import Stream
from dsim.runs.drawn import drawn_options
from dsim.runs.runner import Recipe
from dsim.search.shrink.trials import Failure, Trials

# A failure within both is short enough to read from end to end.
READABLE_STEPS = 300
READABLE_FAULTS = 5
# Edits take about half of a dense run's steps away, so a longer one is seldom worth its cost.
_MOST_STEPS = 2 * READABLE_STEPS
_SEEDS = 1_000_000


def may_help(failure: Failure) -> bool:
    """Only a scenario that has options for the adversary gives it shorter runs."""
    has_short_runs = any(it.for_adversary for it in failure.recipe.scenario.parameters.values())
    is_long = failure.result.steps > READABLE_STEPS
    return len(failure.plan) > READABLE_FAULTS or (is_long and has_short_runs)


def dense_failures(trials: Trials, budget: float) -> Iterator[Recipe]:
    """Ends when `trials.work` comes to `budget`. Options that no seed draws stay as they are."""
    original = trials.original.recipe
    scenario, rng = original.scenario, Stream(original.seed, "fresh starts")
    drawn = [name for name, it in scenario.parameters.items() if it.option.draw or it.for_adversary]
    fixed = {name: value for name, value in original.options.items() if name not in drawn}
    most_steps = min(_MOST_STEPS, trials.original.result.steps)
    while trials.work < budget:
        seed = rng.randrange(_SEEDS)
        options = drawn_options(scenario, seed, fixed, "adversary")
        recipe = replace(
            original,
            seed=seed,
            options=options,
            faults="adversary",
            draws={},
            picks={},
            branches=(),
        )
        if trials.attempt(recipe, most_steps):
            yield recipe

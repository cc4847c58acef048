"""Asks whether a recorded bug is fixed."""

from dataclasses import dataclass, replace

from dsim.explore.replay import ScenarioSource, recipe_of
from dsim.explore.runner import FilePath, Recipe, Result, Run
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source

NEARBY_SCHEDULES = 50


@dataclass(frozen=True)
class Rerun:
    """The first run that was not `ok`, or else the one with the trace's own seed."""

    recipe: Recipe
    result: Result
    runs: int


def rerun(trace: FilePath, *, scenario: ScenarioSource = None) -> Rerun:
    """A small change can hide a bug by luck, so other schedules are tried under the same faults."""
    with Source(trace) as source:
        reader = TraceReader(source, partial=True)
        for _ in reader.bodies():
            pass
    recipe = recipe_of(reader.header, scenario)
    own = Run(recipe).execute()
    if own.verdict != "ok":
        return Rerun(recipe, own, 1)
    for number in range(1, NEARBY_SCHEDULES + 1):
        nearby = replace(recipe, seed=recipe.seed ^ number)
        if (result := Run(nearby).execute()).verdict == "violated":
            return Rerun(nearby, result, number + 1)
    return Rerun(recipe, own, NEARBY_SCHEDULES + 1)

"""Makes recipes that are another's run up to a step, and go their own way from there."""

from dataclasses import replace

from dsim.runs.runner import Recipe
from dsim_traces.records import Branch


def branched(recipe: Recipe, after: int, seed: int) -> Recipe:
    """Draws afresh with `seed` after the step `after`. Faults are data, so they all stay."""
    earlier = (branch for branch in recipe.branches if branch.after < after)
    return replace(recipe, branches=(*earlier, Branch(after, seed)))

"""Makes recipes that are another's run up to a step, and go their own way from there."""

from dataclasses import replace

from dsim.runs.runner import Recipe, Run
from dsim_traces.plans.kinds import Recover, typed
from dsim_traces.records import Branch
from dsim_traces.steps import Json


def branched(recipe: Recipe, after: int, seed: int) -> Recipe:
    """Draws afresh with `seed` after the step `after`. Faults are data, so they all stay."""
    earlier = (branch for branch in recipe.branches if branch.after < after)
    return replace(recipe, branches=(*earlier, Branch(after, seed)))


def with_faults_redrawn(recipe: Recipe, time: float, seed: int) -> Recipe:
    """Takes the faults that fall due after `time` from the plan that swarm draws for `seed`.

    The plan's own recovery and all that follows it stay, so correct code has as long to recover
    as it had. A plan with no recovery ahead stays whole.
    """
    plan = _plan_of(recipe)
    recovery = _recovery(plan)
    if recovery is None or typed(plan[recovery]).at <= time:
        return replace(recipe, faults=plan)
    other = _plan_of(replace(recipe, seed=seed, faults="swarm", draws={}, branches=()))
    past = (fault for fault in plan[:recovery] if typed(fault).at <= time)
    new = (
        fault
        for fault in other[: _recovery(other)]
        if time < typed(fault).at < typed(plan[recovery]).at
    )
    return replace(recipe, faults=(*past, *new, *plan[recovery:]))


def _plan_of(recipe: Recipe) -> tuple[Json, ...]:
    """In order of time. Swarm's is known only once the scenario has set a run up."""
    run = Run(replace(recipe, max_steps=1))
    run.execute()
    return run.plan


def _recovery(plan: tuple[Json, ...]) -> int | None:
    recoveries = (at for at, fault in enumerate(plan) if isinstance(typed(fault), Recover))
    return max(recoveries, default=None)

"""Shrinks one trace into another."""

import os
from collections.abc import Callable
from pathlib import Path

from dsim.runs.replay import ScenarioSource, recipe_of
from dsim.runs.runner import FilePath, Recipe, Run, run_settled
from dsim.search.shrink.search import DEFAULT_BUDGET, NoViolationError, Shrunk, shrink
from dsim_traces.errors import InputError, UsageError
from dsim_traces.overwriting import refuse_to_overwrite
from dsim_traces.plans.kinds import Action, typed
from dsim_traces.reader import read_whole

_UNSTEADY = "The scenario is not deterministic: it may keep state from one run to the next"


def shrink_trace(
    trace: FilePath,
    out: FilePath,
    scenario: ScenarioSource = None,
    budget: int = DEFAULT_BUDGET,
    progress: Callable[[str], None] | None = None,
) -> tuple[Shrunk, list[str]]:
    """Also returns notes for the user."""
    reader = read_whole(trace)
    refuse_to_overwrite(out, [trace, scenario])
    _check_writable(out)
    footer = reader.footer
    assert footer is not None
    recorded = footer.violations[0].property if footer.violations else None
    try:
        recipe = recipe_of(reader.header, scenario)
        shrunk = shrink(
            recipe,
            budget=budget,
            expected=recorded,
            recorded_steps=footer.run_steps,
            progress=progress,
        )
    except NoViolationError as error:
        if recorded is None:
            raise UsageError(f"{trace} has no violation, so there is nothing to shrink") from None
        raise UsageError(
            f"{trace} no longer reproduces: {error}. To see whether it is fixed, replay it "
            "with --rerun"
        ) from None
    # Checked first, so that a run that differs never takes the place of a good file.
    if run_settled(shrunk.recipe, wanted_hash=shrunk.result.hash).hash != shrunk.result.hash:
        raise UsageError(f"the smallest run gave other steps the second time. {_UNSTEADY}")
    Run(shrunk.recipe).execute(out)
    notes = []
    if shrunk.original_result.hash != footer.run_hash:
        notes.append(
            f"Today's code gives other steps than {trace} has. Its run was the one shrunk."
        )
    if 0 < _actions(shrunk.recipe) < _actions(shrunk.original):
        notes.append(
            "A `do` was removed. If it undid one that is left, fixed code may fail this trace, "
            f"so test a fix on {trace} too."
        )
    return shrunk, notes


def _actions(recipe: Recipe) -> int:
    plan = () if isinstance(recipe.faults, str) else recipe.faults
    return sum(isinstance(typed(fault), Action) for fault in plan)


def _check_writable(out: FilePath) -> None:
    """Before the search, so that its work is not thrown away."""
    path = Path(out).absolute()
    try:
        nearest = next(each for each in (path, *path.parents) if each.exists())
        if path.is_dir():
            cause = "it is a folder"
        elif nearest != path and not nearest.is_dir():
            cause = f"{nearest.name} is not a folder"
        elif not os.access(nearest, os.W_OK):
            cause = "permission denied"
        else:
            return
    except OSError as error:
        cause = error.strerror or str(error)
    raise InputError(os.fspath(out), None, f"cannot be written: {cause}")

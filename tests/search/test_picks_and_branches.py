"""Shrink, rerun, fuzz and the commands, on runs that have picks or branches."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import pytest

import dsim
import scheduler
from dsim.runs.branches import branched
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.search.fuzz.jobs import Record, Try, perform
from dsim.search.fuzz.target import Target, Variant
from dsim.search.rerun import rerun
from dsim.search.shrink.search import shrink
from dsim_traces.reader import read_whole
from scheduler import LABEL, atomic_update, lost_update, lost_update_moved

RACE = Recipe(load_scenario(lost_update))
# The first task loses its turn between its read and its write.
ONE_SWITCH = replace(RACE, picks={LABEL: {"0:5": 1}})
CODE = f"{scheduler.__file__}:lost_update"


def first_failing(recipes):
    return next(recipe for recipe in recipes if Run(recipe).execute().violations)


@pytest.mark.parametrize("has_branch", [False, True])
def test_a_race_shrinks_to_one_pick(has_branch):
    recipes = (branched(RACE, 5, n) if has_branch else replace(RACE, seed=n) for n in range(99))
    shrunk = shrink(first_failing(recipes), budget=40_000)
    assert len(shrunk.recipe.picks[LABEL]) == 1
    assert not shrunk.recipe.branches
    assert Run(shrunk.recipe).execute().hash == shrunk.result.hash


def test_fewer_picks_rank_before_fewer_steps():
    @dsim.scenario
    def soon_or_late(sim):
        picker = sim.choices.picker(LABEL)

        def main():
            picked = []
            for place in "abc":
                if picker.script is None or place in picker.script:
                    picker.note(place, 1)
                    picked.append(place)
            for _ in range(50 * (3 - len(picked))):
                yield sim.timeout(1)
            assert "b" not in picked

        sim.process(main())

    shrunk = shrink(Recipe(load_scenario(soon_or_late)), budget=20_000)
    assert shrunk.recipe.picks == {LABEL: {"b": 1}}
    assert shrunk.result.steps > shrunk.original_result.steps


def test_rerun_finds_a_race_that_has_moved_from_under_its_script(tmp_path, monkeypatch):
    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 100)
    Run(ONE_SWITCH).execute(trace := tmp_path / "t.jsonl")
    assert rerun(trace, scenario=lost_update).runs == 1
    moved = rerun(trace, scenario=lost_update_moved)
    assert (moved.verdict, moved.recipe.picks) == ("violated", {})
    assert rerun(trace, scenario=atomic_update).verdict != "violated"


def test_a_job_carries_recipes_to_another_process():
    recipes = [replace(RACE, picks={LABEL: {}}), branched(ONE_SWITCH, 20, 4)]
    job = Try(range(2), True, float("inf"), dict(enumerate(map(Variant.of, recipes))))
    assert job in {pickle.loads(pickle.dumps(job))}
    target = Target(lost_update)
    [failure] = perform(target, job, lambda _: None).failures
    assert (failure.seed, failure.hash) == (1, Run(recipes[1]).execute().hash)
    assert perform(target, Record(1, False, job.variants[1]), lambda _: None).hash == failure.hash


@pytest.mark.parametrize(
    ("recipe", "version", "members"),
    [(RACE, 1, set()), (ONE_SWITCH, 2, {"picks"}), (branched(RACE, 4, 2), 2, {"branches"})],
)
def test_a_trace_has_the_lowest_version_that_holds_it(tmp_path, recipe, version, members):
    result = Run(recipe).execute(trace := tmp_path / "t.jsonl")
    header = json.loads(trace.read_bytes().splitlines()[0])
    assert (header["version"], header.keys() & {"picks", "branches"}) == (version, members)
    replay = dsim.replay(trace, scenario=lost_update)
    assert (replay.difference, replay.result.hash) == (None, result.hash)


def test_the_commands_take_picks_and_branches(cli):
    Run(branched(ONE_SWITCH, 20, 4)).execute("a.jsonl")
    Run(RACE).execute("b.jsonl")
    assert "seed 0, then 4 after step 20" in cli("show", "a.jsonl").out
    differences = cli("diff", "a.jsonl", "b.jsonl").out
    assert "(1 and 0 picks)" in differences
    assert "branches[0]" in differences
    assert "fault plans" not in differences
    cli("shrink", "a.jsonl", "-o", "s.jsonl", "--scenario", CODE, "--step-budget", 2000)
    assert len(read_whole("s.jsonl").header.picks[LABEL]) == 1
    cli("report", "s.jsonl", "-o", "r.zip", "--scenario", CODE)
    assert Path("r.zip").exists()
    assert cli("replay", "r.zip", "--scenario", CODE).status == 1

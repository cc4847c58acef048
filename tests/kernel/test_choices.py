"""Recorded draws, scripted picks and branches."""

import os
import random
from dataclasses import replace

import pytest

import dsim
from dsim.runs.branches import branched
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim_traces.errors import UsageError
from dsim_traces.records import Branch
from scheduler import LABEL, lost_update

SOURCES = ("bound", "asked", "late", "random", "urandom")


@dsim.scenario
def drawing(sim, rounds: int = 8):
    bound = sim.rng("bound").random

    def main():
        for number in range(rounds):
            sim.emit(
                "drew",
                bound=bound(),
                asked=sim.rng("asked").random(),
                late=sim.rng(f"late {number}").random(),
                random=random.random(),
                urandom=os.urandom(8).hex(),
            )
            yield sim.timeout(1)

    sim.process(main())


def steps_of(recipe):
    run, steps = Run(recipe), []
    run.sim.engine.log.observers.append(lambda step, *_: steps.append(step))
    run.execute()
    return steps


def drawn(recipe, source):
    return {s["step"]: effect[source] for s in steps_of(recipe) for effect in s["effects"]}


def recorded(recipe, max_draws=None):
    run = Run(recipe)
    recording = run.choices.record(max_draws)
    return run.execute(), recording


DRAWING = Recipe(load_scenario(drawing), 3)
RACE = Recipe(load_scenario(lost_update), 1)


def test_every_draw_is_recorded_with_its_step_and_the_run_is_the_same():
    recipe = replace(DRAWING, options={"rounds": 2_100})
    result, recording = recorded(recipe)
    assert result.hash == Run(recipe).execute().hash
    assert dict(recording.draws["bound"]) == drawn(recipe, "bound")
    assert len(recording.draws["bound"]) == len(recording.entropy) / 2 == 2_100


def test_a_recording_can_be_limited():
    assert len(recorded(DRAWING, 3)[1].draws["bound"]) == 3
    assert not recorded(DRAWING, 0)[1].draws


def test_a_draw_is_the_generators_own_call_when_nothing_records():
    assert isinstance(dsim.Simulation().rng("x").random.__self__, random.Random)


@pytest.mark.parametrize("source", SOURCES)
def test_each_branch_keeps_the_draws_up_to_its_step_and_no_later_one(source):
    once = branched(DRAWING, 3, 7)
    pairs = [(DRAWING, once, 3), (once, branched(once, 6, 7), 6), (once, branched(once, 3, 8), 3)]
    for old, new, after in pairs:
        before, now = drawn(old, source), drawn(new, source)
        assert [step for step in now if now[step] == before[step]] == list(range(2, after + 1))
        assert now == drawn(new, source)


@pytest.mark.parametrize("source", SOURCES)
def test_a_seed_that_is_used_again_repeats_no_draw(source):
    values = drawn(branched(branched(DRAWING, 3, 3), 6, 3), source).values()
    assert len(set(values)) == len(values)


def test_replaced_draws_end_at_a_branch():
    recipe = branched(replace(DRAWING, draws={"bound": (0.0,) * 8, "late 5": (0.0,)}), 3, 1)
    assert [step for step, value in drawn(recipe, "bound").items() if not value] == [2, 3]
    assert all(drawn(recipe, "late").values())


@pytest.mark.parametrize("seed", range(3))
def test_a_cluster_branches_with_its_faults_kept(seed):
    recipe = Recipe(load_scenario("raft"), seed, {"duration": dsim.SECOND}, "swarm")
    run, after = Run(recipe), 60
    run.execute()
    old = steps_of(recipe)
    other = branched(recipe, after, 9)
    new = steps_of(other)
    assert new[:after] == old[:after]
    assert new != old
    again = Run(other)
    assert not again.execute().violations
    assert again.plan == run.plan


def test_recorded_picks_give_the_same_run_under_any_seed():
    result, recording = recorded(RACE)
    assert len(recording.picks) > 3
    again, second = recorded(replace(RACE, seed=99, picks=recording.scripts()))
    assert (again.hash, second.picks) == (result.hash, recording.picks)


def test_an_empty_script_is_the_default_order():
    result, recording = recorded(replace(RACE, picks={LABEL: {}}))
    assert (result.verdict, recording.picks) == ("ok", [])


def test_a_script_ends_at_a_branch_and_the_scheduler_draws_a_new_strategy():
    _, recording = recorded(branched(replace(RACE, picks={LABEL: {}}), 10, 1))
    assert min(pick.step for pick in recording.picks) > 10
    assert [each.step for each in recording.draws[LABEL][:3]] == [2, 11, 11]


@pytest.mark.parametrize(
    "branches", [[Branch(0, 1)], [Branch(4, 1), Branch(4, 2)], [Branch(1, 2**60)]]
)
def test_branches_that_could_not_be_followed_are_refused(branches):
    with pytest.raises(UsageError, match="of branch"):
        Run(replace(DRAWING, branches=tuple(branches)))

from dataclasses import replace
from typing import Annotated

import pytest

import dsim
from dsim import MS
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run, fault_plan
from dsim.search.fuzz.target import Target
from dsim.search.shrink import shrink


def courier(sim, bug: bool = True):
    """The sender must repeat itself until the faults are over. The bug gives up at 150 ms."""
    got = []

    def sender(host):
        yield host.sleep(max(0, 100 * MS - sim.now))
        while not (bug and sim.now > 150 * MS):
            host.send("b", "parcel")
            yield host.sleep(20 * MS)

    def receiver(host):
        while True:
            yield host.receive()
            got.append(sim.now)

    network = dsim.Network(sim)
    network.host("a", sender)
    network.host("b", receiver)
    network.swarm(until=300 * MS)
    sim.eventually("delivered", lambda: bool(got), within=1500 * MS)
    sim.timer(1600 * MS, sim.stop)


def shrunk_and_fixed(recipe, budget=6_000):
    shrunk = shrink(recipe, budget=budget).recipe
    return shrunk, Run(replace(shrunk, options={**shrunk.options, "bug": False})).execute()


@pytest.mark.parametrize(
    "plan",
    [
        "at 50ms crash b for 200ms",
        "at 50ms crash b, at 250ms restart b",
        "at 50ms crash a and b, at 250ms restart a, at 260ms restart b",
        "at 50ms pause a, at 250ms resume a",
        "at 50ms cut a -> b, at 250ms heal",
        "at 50ms lose all messages, at 250ms recover",
        "at 50ms clog messages from b, at 60ms isolate a for 200ms, at 300ms recover",
        "at 50ms switch to lan with 100% loss, at 250ms switch to lan with 0% loss",
    ],
)
def test_a_fault_that_ended_still_ends(plan):
    _, fixed = shrunk_and_fixed(Recipe(load_scenario(courier), faults=fault_plan([plan])))
    assert fixed.verdict == "ok"


def test_a_drawn_plan_still_recovers():
    target = Target(courier)
    seeds = [seed for seed in range(60) if target.run(seed).violations][:3]
    assert [shrunk_and_fixed(target.recipe(seed))[1].verdict for seed in seeds] == ["ok"] * 3


def test_a_loss_gets_no_heavier():
    plan = fault_plan(["at 0s lose 60% of messages"])
    recipes = (Recipe(load_scenario(courier), seed, faults=plan) for seed in range(99))
    shrunk, fixed = shrunk_and_fixed(next(it for it in recipes if Run(it).execute().violations))
    assert ([fault["rate"] for fault in shrunk.faults], fixed.verdict) == ([0.6], "ok")


def test_a_host_that_is_lost_for_good_is_lost_no_sooner():
    plan = fault_plan(["at 50ms cut a -> b for 150ms", "at 400ms crash a"])
    _, fixed = shrunk_and_fixed(Recipe(load_scenario(courier), faults=plan))
    assert fixed.verdict == "ok"


def test_draws_leave_correct_code_its_luck():
    def gossip(sim, bug: bool = True):
        heard = set()

        def talk():
            for _ in range(60):
                heard.add(sim.rng("peer").choice("ab"))
                yield sim.timeout(1)
            assert len(heard) == 2 + bug

        sim.process(talk())

    assert shrunk_and_fixed(Recipe(load_scenario(gossip)), 60_000)[1].verdict == "ok"


def test_a_duration_is_cut_only_to_a_declared_one():
    def timed(
        sim,
        bug: bool = True,
        duration: Annotated[dsim.Duration, dsim.Option(draw=(50, 500))] = 500,
    ):
        done = []
        sim.timer(5, lambda: 1 / (not bug))
        sim.timer(40, lambda: done.append(1))
        sim.timer(duration, done.pop)

    shrunk, fixed = shrunk_and_fixed(Recipe(load_scenario(timed)))
    assert (shrunk.options["duration"], fixed.verdict) == (50, "ok")


@pytest.mark.parametrize(("bug", "seed"), [("commit-stall", 21), ("vote-forgotten", 20)])
def test_raft_without_its_bug_passes_the_shrunk_run(bug, seed):
    shrunk = shrink(Target("raft", {"bug": bug}).recipe(seed), budget=8_000).recipe
    assert Run(replace(shrunk, options={**shrunk.options, "bug": None})).execute().verdict == "ok"

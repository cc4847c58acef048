"""The adversary's plans, and the faults that it adds to the swarm's."""

import asyncio
import hashlib
import json
import time

import pytest

import dsim
from dsim import MS, SECOND
from dsim.kernel.scenario import Scenario
from dsim.runs.runner import Recipe, Run
from dsim.search.fuzz.target import Target
from dsim_traces.plans.kinds import typed
from dsim_traces.plans.reading import plan_from
from dsim_traces.plans.text import describe


def idle(host):
    yield host.receive()


def plans(seeds=60, function=idle, **limits):
    def scenario(sim):
        network = dsim.Network(sim)
        for name in ("a", "b", "c", "client"):
            network.host(name, function)
        network.swarm(["a", "b", "c"], **{"until": 300 * MS, **limits})

    for seed in range(seeds):
        run = Run(Recipe(Scenario.of(scenario), seed, faults="adversary", max_steps=1))
        run.execute()
        yield run.plan


def kinds_in(many):
    return {fault["kind"] for plan in many for fault in plan} - {"recover"}


def arrivals(plan, ordered=False):
    """a sends n at 10n ms, which takes 1 ms."""
    got = []

    def sender(host):
        for number in range(4):
            host.send("b", number)
            yield host.sleep(10 * MS)

    def receiver(host):
        while True:
            _, number = yield host.receive()
            got.append((number, host.sim.now // MS))

    def scenario(sim):
        network = dsim.Network(sim, delay=(MS, MS), ordered=ordered)
        network.host("a", sender)
        network.host("b", receiver)

    dsim.run(scenario, faults=plan_from([plan])).assert_ok()
    return got


@pytest.mark.parametrize(
    ("what", "ordered", "expected"),
    [
        ("the", False, [(0, 1), (2, 21), (1, 26), (3, 31)]),
        ("a copy of the", False, [(0, 1), (1, 11), (2, 21), (1, 26), (3, 31)]),
        ("the", True, [(0, 1), (1, 26), (2, 26), (3, 31)]),
        ("a copy of the", True, [(0, 1), (1, 11), (2, 21), (3, 31)]),
    ],
)
def test_a_held_message_is_overtaken_only_on_a_link_with_no_order(what, ordered, expected):
    assert arrivals(f"at 5ms hold {what} next message from a for 20ms", ordered) == expected


def test_recovery_releases_a_held_message():
    assert arrivals("at 25ms hold the next message, at 50ms recover")[-1] == (3, 51)


def test_a_host_can_crash_just_after_it_sends():
    assert arrivals("at 5ms when a sends a message, crash it") == [(0, 1), (1, 11)]


@pytest.mark.parametrize("runtime", ["generator", "asyncio", "thread"])
def test_a_jump_brings_timers_forward_in_order_and_none_is_early_by_its_own_clock(runtime):
    woke = []

    def note(host, delay_ms):
        woke.append((delay_ms, host.sim.now // MS, host.now // MS))

    def generator(host):
        host.timer(150 * MS, lambda: note(host, 150))
        host.timer(80 * MS, lambda: note(host, 80))
        yield host.sleep(50 * MS)
        note(host, 50)

    async def on_asyncio(host):
        async def wait(delay_ms):
            await asyncio.sleep(delay_ms / 1000)
            note(host, delay_ms)

        await asyncio.gather(wait(150), wait(80), wait(50))

    def thread(host):
        began = time.monotonic()
        for delay_ms in (50, 80, 150):
            time.sleep(max(0, began + delay_ms / 1000 - time.monotonic()))
            note(host, delay_ms)

    def scenario(sim):
        function = {"generator": generator, "asyncio": on_asyncio, "thread": thread}[runtime]
        dsim.Network(sim).host("a", function)

    dsim.run(scenario, faults=plan_from(["at 10ms advance the clock of a by 100ms"])).assert_ok()
    assert [delay for delay, _, _ in woke] == [50, 80, 150]
    assert all(true_ms < delay <= own_ms for delay, true_ms, own_ms in woke)


def test_every_plan_can_be_written_in_sentences():
    for plan in plans(20, kinds=["jump", "hold", "duplicate", "partition", "crash", "clock"]):
        assert list(plan_from([describe(fault) for fault in plan])) == list(plan)


@pytest.mark.parametrize(
    "kinds", [["crash"], ["loss"], ["jump"], ["pause", "reorder"], ["partition", "jump"]]
)
def test_it_draws_only_the_kinds_that_are_allowed(kinds):
    drawn = list(plans(20, kinds=kinds))
    assert kinds_in(drawn) == set(kinds)
    assert all(len(plan) > 1 for plan in drawn)


def test_clocks_jump_only_if_allowed_and_only_hosts_with_files_are_killed():
    assert {"hold", "jump", "kill"} & kinds_in(plans()) == {"hold"}
    assert {"jump", "kill"} & kinds_in(plans(20, lambda host: None)) == {"kill"}


@pytest.mark.parametrize("until", [1, 7, 300 * MS, 3600 * SECOND])
def test_faults_spare_the_clients_and_end_in_time(until):
    for plan in plans(12, until=until, spare=1):
        faults = list(map(typed, plan))
        recovery = [fault.kind for fault in faults].index("recover")
        assert faults[recovery].at == until
        assert all(fault.at < until for fault in faults[:recovery])
        assert sum(len(fault.names()) for fault in faults[recovery:]) <= 1
        assert not any("client" in fault.names() for fault in faults)
        assert len(plan) < 2000


def test_a_seed_keeps_its_meaning():
    drawn = [*plans(20), *plans(20, kinds=["jump", "partition", "crash"], events=["vote"])]
    options = [Target("raft", faults="adversary").recipe(seed).options for seed in range(20)]
    text = json.dumps([drawn, options], sort_keys=True)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "9df5a650129e31c7"


@pytest.mark.parametrize(
    "fixed", [{"election_max": "20ms"}, {"election_min": "1s"}, {"delay_min": "40ms"}]
)
def test_drawn_time_outs_give_way_to_the_users(fixed):
    result = dsim.fuzz("raft", seeds=2, options={**fixed, "nodes": 3}, faults="adversary")
    assert (result.runs, result.failures) == (2, ())


def test_a_run_is_the_same_from_its_plan():
    recipe = Target("raft", faults="adversary").recipe(1)
    run = Run(recipe)
    first = run.execute()
    assert first.stats["faults_hit"] > 5
    assert dsim.run("raft", seed=1, options=recipe.options, faults=run.plan).hash == first.hash

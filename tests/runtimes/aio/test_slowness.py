import asyncio
import socket

import pytest

import dsim
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe
from dsim.search.shrink import shrink
from dsim_traces.plans.sentences import faults_in
from dsim_traces.plans.text import describe

both_loops = pytest.mark.parametrize("own_loop", [False, True], ids=["async host", "asyncio.run"])


def hosting(main, own_loop, **limits):
    async def app(host):
        await main()

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("app", (lambda host: asyncio.run(main())) if own_loop else app)
        network.swarm(**limits)

    return scenario


def slow(by_us):
    return list(faults_in(f"at 0s slow the event loop of app by {by_us}us"))


def transfer(timeout, *, is_safe=False):
    async def main():
        accounts = [1, 0]

        async def move():
            accounts[0] -= 1
            try:
                for _ in range(30):
                    await asyncio.sleep(0)
            except asyncio.CancelledError:
                accounts[0] += is_safe
                raise
            accounts[1] += 1

        try:
            await asyncio.wait_for(move(), timeout)
        except TimeoutError:
            assert sum(accounts) == 1

    return main


def test_the_sentence_reads_back():
    assert describe(slow(20)[0]) == "at 0s slow the event loop of app by 20us"


@both_loops
def test_a_timeout_can_land_at_every_await(own_loop):
    reached = set()

    async def count():
        for number in range(6):
            try:
                await asyncio.sleep(0)
            except asyncio.CancelledError:
                reached.add(number)
                raise

    async def main():
        task = asyncio.create_task(count())
        asyncio.get_running_loop().call_later(0.001, task.cancel)
        await asyncio.wait([task])

    dsim.run(hosting(main, own_loop))
    assert not reached
    for by_us in range(100, 1300, 30):
        assert dsim.run(hosting(main, own_loop), faults=slow(by_us))
    assert reached == set(range(6))


@both_loops
def test_a_timer_follows_the_io_of_the_same_turn_as_in_a_real_loop(own_loop):
    order = []

    async def main():
        loop, (near, far) = asyncio.get_running_loop(), socket.socketpair()
        loop.add_reader(near, lambda: order.append(near.recv(1)))
        loop.call_later(0.0001, order.append, "timer")
        far.send(b"x")
        loop.call_soon(order.append, "soon")
        await asyncio.sleep(0.01)
        loop.remove_reader(near)
        near.close()
        far.close()

    assert dsim.run(hosting(main, own_loop), faults=slow(500))
    assert order == ["soon", b"x", "timer"]


@both_loops
def test_the_adversary_finds_an_unsafe_await_and_it_shrinks_to_one_fault(own_loop):
    scenario = hosting(transfer(0.002), own_loop)
    assert all(dsim.run(scenario, seed=seed, faults="swarm") for seed in range(5))
    seed = next(n for n in range(50) if dsim.run(scenario, seed=n, faults="adversary").violations)
    shrunk = shrink(Recipe(load_scenario(scenario), seed, faults="adversary"), budget=6_000)
    assert [fault["kind"] for fault in shrunk.recipe.faults] == ["slow-loop"]


@both_loops
def test_correct_code_raises_no_alarm(own_loop):
    async def main():
        await transfer(0.002, is_safe=True)()
        async with asyncio.timeout(0.5):
            for _ in range(300):
                await asyncio.sleep(0)

    scenario = hosting(main, own_loop, kinds=["slow-loop"])
    assert all(dsim.run(scenario, seed=seed, faults="adversary") for seed in range(15))


def test_a_scenario_that_names_other_kinds_gets_no_slow_loop():
    scenario = hosting(transfer(0.002), False, kinds=["loss"])
    assert all(dsim.run(scenario, seed=seed, faults="adversary") for seed in range(20))

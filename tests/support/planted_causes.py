"""Scenarios in which one known step causes a failure that shows `wait` steps later.

Every step draws, so that nothing but the runs can tell the cause from the others.
"""

import threading
import time

import dsim
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source

MS = dsim.MS


def _ticks(sim, count):
    rng = sim.rng("noise")
    for _ in range(count):
        yield sim.timeout(rng.randint(900, 1100))


def draw(sim, wait: int = 300, chance: float = 0.1):
    def main():
        yield from _ticks(sim, wait // 3)
        is_bad = sim.rng("cache").random() < chance
        sim.emit("cause")
        yield from _ticks(sim, wait)
        assert not is_bad

    sim.process(main())


def fault(sim, wait: int = 300):
    """A store forgets its key in any crash."""
    network, keys = dsim.Network(sim), []

    def store(host):
        keys.append(not keys)
        yield host.receive()

    def reader(host):
        yield from _ticks(sim, wait + 100)
        assert keys[-1]

    network.host("store", store)
    network.host("reader", reader)
    network.swarm(hosts=["store"], until=90 * MS, kinds=["crash", "pause", "delay", "clock"])


def delay(sim, wait: int = 300):
    """A lease holds only if its renewal is among the faster messages."""
    network, took = dsim.Network(sim), []

    def holder(host):
        yield from _ticks(sim, wait // 3)
        sim.emit("cause")
        host.send("lock", sim.now)

    def lock(host):
        _, sent = yield host.receive()
        took.append(sim.now - sent)
        yield from _ticks(sim, wait)
        low, high = network.profile.delay
        assert took[0] < low + 0.8 * (high - low)

    network.host("holder", holder)
    network.host("lock", lock)


def switch(sim, wait: int = 300):
    """Two threads add to a balance without a lock, and an audit comes much later."""

    class Account:
        balance = 0

    def main(host):
        account = Account()

        def deposit():
            account.balance += 1

        for _ in range(wait // 3):
            time.sleep(0.001)
        threads = [threading.Thread(target=deposit) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        for _ in range(wait):
            time.sleep(0.001)
        assert account.balance == 2

    dsim.Network(sim).host("bank", main)


def task(sim, wait: int = 300):
    """An async host takes a bad draw from the global `random`, whose draws are not recorded."""
    import asyncio
    import random

    async def main(host):
        for _ in range(wait // 3):
            await asyncio.sleep(0.001)
        is_bad = random.random() < 0.1
        sim.emit("cause")
        for _ in range(wait):
            await asyncio.sleep(0.001)
        assert not is_bad

    dsim.Network(sim).host("app", main)


def record_failure(scenario, trace, *, first_seed=0, faults="none", **options):
    """Returns the lowest seed that fails."""
    for seed in range(first_seed, first_seed + 2_000):
        if dsim.run(scenario, seed=seed, options=options, faults=faults).violations:
            dsim.run(scenario, seed=seed, options=options, faults=faults, trace=trace)
            return seed
    raise AssertionError("no seed fails")


def planted_step(trace):
    """The first step that says it is the cause, crashes a host, or parts a read from its write."""
    with Source(trace) as source:
        for step in TraceReader(source).steps():
            is_crash = step["kind"] == "fault" and step["fault"]["kind"] == "crash"
            if is_crash or any(
                it.get("event") == "cause" or str(it.get("preempted")).startswith("write")
                for it in step["effects"]
            ):
                return step["step"]
    raise AssertionError("the trace has no planted cause")

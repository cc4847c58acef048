"""Tokens circle a ring of hosts, two from each, with a delay of 1 to 5 ms a hop."""

import random

import simpy

import dsim


@dsim.scenario
def ring(sim: dsim.Simulation, hosts: int = 5, deliveries: int = 1_000) -> None:
    network = dsim.Network(sim, profile="lan")
    names = [f"n{number}" for number in range(hosts)]
    left = deliveries

    def relay(host):
        nonlocal left
        neighbour = names[(names.index(host.name) + 1) % hosts]
        for _ in range(2):
            host.send(neighbour, {"hops": 0})
        while True:
            _, token = yield host.receive()
            left -= 1
            if not left:
                sim.stop()
            host.send(neighbour, {"hops": token["hops"] + 1})

    for name in names:
        network.host(name, relay)


@dsim.scenario
def async_ring(sim: dsim.Simulation, hosts: int = 5, deliveries: int = 1_000) -> None:
    network = dsim.Network(sim, profile="lan")
    names = [f"n{number}" for number in range(hosts)]
    left = deliveries

    async def relay(host):
        nonlocal left
        neighbour = names[(names.index(host.name) + 1) % hosts]
        for _ in range(2):
            host.send(neighbour, {"hops": 0})
        while True:
            _, token = await host.receive()
            left -= 1
            if not left:
                sim.stop()
            host.send(neighbour, {"hops": token["hops"] + 1})

    for name in names:
        network.host(name, relay)


def plain_simpy_ring(hosts: int, deliveries: int) -> None:
    """A process a message and a Store a host, with no hashing."""
    env = simpy.Environment()
    rng = random.Random(0)
    inboxes = [simpy.Store(env) for _ in range(hosts)]
    done = env.event()
    left = deliveries

    def carry(to, token):
        yield env.timeout(rng.randint(1_000, 5_000))
        inboxes[to].put(token)

    def relay(number):
        nonlocal left
        neighbour = (number + 1) % hosts
        for _ in range(2):
            env.process(carry(neighbour, {"hops": 0}))
        while True:
            token = yield inboxes[number].get()
            left -= 1
            if not left:
                done.succeed()
            env.process(carry(neighbour, {"hops": token["hops"] + 1}))

    for number in range(hosts):
        env.process(relay(number))
    env.run(done)

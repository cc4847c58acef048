"""The code behind the golden traces of users' own scenarios. Its steps must never change."""

import asyncio
import enum
import logging

import simpy

import dsim

log = logging.getLogger("golden")


class Colour(enum.Enum):
    RED = 1


def values(sim):
    """Every tag of a value, a note, and a failure that depends on draws."""

    def sender(host):
        host.send("b", [(1, 2), b"hi", 2**60, float("inf"), {1: 0.1}, Colour.RED])
        for _ in range(20):
            yield host.sleep(sim.rng("a").randint(1, 9) * dsim.MS)
            host.send("b", sim.rng("a").randint(0, 99))

    async def receiver(host):
        while True:
            _, value = await host.receive()
            log.warning("got %s", type(value).__name__)
            await asyncio.sleep(0.001)
            assert type(value) is list or value < 80

    network = dsim.Network(sim)
    network.host("a", sender)
    network.host("b", receiver)


def connection(sim):
    """Recorded by 0.1.0, whose connections took other steps than today's."""

    async def greet(reader, writer):
        writer.write(b"hello " + await reader.readline())
        writer.close()

    async def server(host):
        await asyncio.start_server(greet, "0.0.0.0", 80)

    async def client(host):
        await asyncio.sleep(1)
        reader, writer = await asyncio.open_connection("server", 80)
        writer.write(b"ada\n")
        assert await reader.readline() == b"hello ada\n"
        writer.close()

    network = dsim.Network(sim)
    network.host("server", server)
    network.host("client", client)


def queue(env):
    """A plain SimPy model, in its own unit of time."""
    desk = simpy.Resource(env)

    def customer():
        with desk.request() as turn:
            yield turn
            yield env.timeout(1.5)

    for _ in range(3):
        env.process(customer())

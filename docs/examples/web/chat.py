"""A chat room on websockets. With --bug, a newcomer misses what is said while it catches up."""

import asyncio

from websockets.asyncio.client import connect
from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import WebSocketException

import dsim

LINES = [f"line {number}" for number in range(5)]


async def room(host, bug):
    history, members = [], set()

    async def speak():
        for line in LINES:
            await asyncio.sleep(0.02)
            history.append(line)
            broadcast(members, line)

    async def welcome(connection):
        for line in history:
            broadcast([connection], line)
        if bug:
            await asyncio.sleep(0.005)
        members.add(connection)
        await connection.wait_closed()
        members.remove(connection)

    async with serve(welcome, "0.0.0.0", 80):
        await speak()
        await asyncio.Event().wait()


async def member(host, finished):
    while host.name not in finished:
        await asyncio.sleep(host.sim.rng(host.name).random() / 10)
        try:
            async with asyncio.timeout(2), connect("ws://room/") as connection:
                for line in LINES:
                    assert await connection.recv() == line
                finished.add(host.name)
        except (OSError, WebSocketException):
            pass
    if len(finished) == 3:
        host.sim.stop()


@dsim.scenario
def chat(sim, bug: bool = False):
    finished = set()
    network = dsim.Network(sim)
    network.host("room", lambda host: room(host, bug))
    for name in "ann", "bob", "cy":
        network.host(name, lambda host: member(host, finished))
    network.swarm(["room"], until=200 * dsim.MS)
    sim.eventually("all have read every line", lambda: len(finished) == 3)

"""redis-py, blocking and on asyncio, against the TCP server of fakeredis."""

import redis
import redis.asyncio
from fakeredis import TcpFakeServer

import dsim

VISITS = 3


def server(host):
    TcpFakeServer(("", 6379)).serve_forever()


def blocking_visitor(sim, atomic):
    with redis.Redis("cache") as cache:
        for _ in range(VISITS):
            if atomic:
                cache.incr("visits")
            else:
                cache.set("visits", int(cache.get("visits") or 0) + 1)
        if cache.incr("finished") == 2:
            check(sim, cache.get("visits"))


async def async_visitor(sim, atomic):
    async with redis.asyncio.Redis(host="cache") as cache:
        for _ in range(VISITS):
            if atomic:
                await cache.incr("visits")
            else:
                await cache.set("visits", int(await cache.get("visits") or 0) + 1)
        if await cache.incr("finished") == 2:
            check(sim, await cache.get("visits"))


def check(sim, visits):
    assert int(visits) == 2 * VISITS, f"{2 * VISITS} visits were counted as {int(visits)}"
    sim.stop()  # The server polls for ever.


@dsim.scenario
def counter(sim, use_asyncio: bool = False, atomic: bool = False):
    """Two clients count their visits. A GET and then a SET can lose one, and INCR cannot."""
    visitor = async_visitor if use_asyncio else blocking_visitor
    network = dsim.Network(sim)
    network.host("cache", server)
    for name in "ab":
        network.host(name, lambda host: visitor(sim, atomic))
    network.swarm(until=100 * dsim.MS, kinds=["delay", "loss"])

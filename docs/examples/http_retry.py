"""An aiohttp server and client, unmodified. A retry after a time-out can pay twice."""

import asyncio

import aiohttp
from aiohttp import web

import dsim

PAYMENTS = 10


async def bank(host, paid, deduplicate):
    async def pay(request):
        payment = (await request.json())["payment"]
        if not (deduplicate and payment in paid):
            paid.append(payment)
        return web.json_response({"paid": len(paid)})

    app = web.Application()
    app.router.add_post("/pay", pay)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "0.0.0.0", 8080).start()


async def customer(host):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=0.1)) as session:
        for payment in range(PAYMENTS):
            while True:
                await asyncio.sleep(0.02)
                try:
                    async with session.post("http://bank:8080/pay", json={"payment": payment}) as r:
                        host.sim.emit("receipt", **await r.json())
                    break
                except (TimeoutError, aiohttp.ClientError):
                    host.sim.emit("retry", payment=payment)
    host.sim.stop()


@dsim.scenario
def payments(sim, deduplicate: bool = False):
    paid = []
    network = dsim.Network(sim)
    network.host("bank", lambda host: bank(host, paid, deduplicate))
    network.host("customer", customer)
    network.swarm(until=dsim.SECOND, kinds=["partition"])
    sim.always("no payment is made twice", lambda: len(paid) == len(set(paid)))

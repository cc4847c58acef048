"""Two buyers call a web shop, with any of four clients. No seat may be sold twice."""

import asyncio
import time  # noqa: TID251
from contextlib import suppress
from pathlib import Path
from typing import Literal

import aiohttp
import httpx
import requests

import dsim

SERVERS = {
    "fastapi": ("-m", "uvicorn", "shop:app"),
    "flask": ("-m", "flask", "--app", "flask_shop", "run"),
}
PAUSE_S = 0.1
TIMEOUT_S = 1


def urls_of(host):
    return [f"http://shop:8000/orders/{host.name}-{number}" for number in range(3)]


def buy(host, sold, session, failure):
    with session:
        for url in urls_of(host):
            while url not in sold:
                with suppress(failure):
                    sold[url] = session.post(url, timeout=TIMEOUT_S).json()["seat"]
                time.sleep(PAUSE_S)


async def buy_async(host, sold, session, post, failure):
    async with session:
        for url in urls_of(host):
            while url not in sold:
                with suppress(failure):
                    sold[url] = (await post(url))["seat"]
                await asyncio.sleep(PAUSE_S)


def with_requests(host, sold):
    failure = requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError
    buy(host, sold, requests.Session(), failure)


def with_httpx(host, sold):
    buy(host, sold, httpx.Client(), httpx.TransportError)


async def with_async_httpx(host, sold):
    async def post(url):
        return (await session.post(url)).json()

    session = httpx.AsyncClient(timeout=TIMEOUT_S)
    await buy_async(host, sold, session, post, httpx.TransportError)


async def with_aiohttp(host, sold):
    async def post(url):
        async with session.post(url) as response:
            return await response.json()

    session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_S))
    failure = aiohttp.ClientConnectionError, aiohttp.ClientPayloadError, TimeoutError
    await buy_async(host, sold, session, post, failure)


CLIENTS = {
    "requests": with_requests,
    "httpx": with_httpx,
    "async-httpx": with_async_httpx,
    "aiohttp": with_aiohttp,
}


@dsim.scenario
def sale(
    sim,
    server: Literal["fastapi", "flask"] = "fastapi",
    client: Literal["requests", "httpx", "async-httpx", "aiohttp"] = "requests",
    bug: Literal["none", "race", "crash"] = "none",
):
    sold = {}
    words = *SERVERS[server], "--host", "0.0.0.0", "--port", "8000"
    env = {"PYTHONPATH": str(Path(__file__).parent), "BUG": bug}
    network = dsim.Network(sim)
    network.host("shop", dsim.program(*words, env=env))
    for name in "ann", "bob":
        network.host(name, lambda host: CLIENTS[client](host, sold))
    network.swarm(["shop"], until=400 * dsim.MS)
    sim.always("no seat is sold twice", lambda: len(set(sold.values())) == len(sold))
    sim.eventually("every order has a seat", lambda: len(sold) == 6)

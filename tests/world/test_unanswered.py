"""A client that waits for ever gets a warning, and a server that idles gets none."""

import asyncio
import linecache
import re

import pytest
from aiohttp import ClientSession, web

import dsim
from dsim import SECOND


def waiting(stop=False, **hosts):
    """The source line at which each host is said to be waiting."""

    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in hosts.items():
            network.host(name, function)
        if stop:
            sim.timer(10 * SECOND, sim.stop)

    result = dsim.run(scenario)
    assert result
    found = re.findall(r"of (\w+) was still waiting .*? line (\d+)", "\n".join(result.warnings))
    return {name: linecache.getline(__file__, int(line)).strip() for name, line in found}


def deaf(host):
    while True:
        yield host.receive()


async def deaf_until_told(host):
    while True:
        sender, message = await host.receive()
        if message == "stop":
            host.send(sender, "bye")
            return


def asks_once(host):
    host.send("server", 1)
    yield host.receive()  # here


def call(host):
    host.send("server", 1)
    while True:
        _, reply = yield host.receive()  # here
        if reply == 1:
            return


def asks_in_a_process(host):
    yield host.sim.process(call(host))


def asks_for_ever(host):
    while True:
        yield from call(host)


async def asks_thrice(host):
    for number in range(3):
        host.send("server", number)
        await host.receive()  # here


async def asks_in_tasks(host):
    await asyncio.gather(asks_thrice(host), asyncio.sleep(1))


async def keeps_a_future(host):
    reply = asyncio.Future()
    host.reader = asyncio.create_task(host.receive())
    host.send("server", 1)
    await reply  # here


@pytest.mark.parametrize("server", [deaf, deaf_until_told])
@pytest.mark.parametrize(
    "client",
    [asks_once, asks_in_a_process, asks_for_ever, asks_thrice, asks_in_tasks, keeps_a_future],
)
def test_a_client_with_no_answer_is_named_with_its_line_and_its_server_is_not(client, server):
    found = waiting(server=server, client=client)
    assert list(found) == ["client"]
    assert found["client"].endswith("# here")


def test_a_stopped_run_names_only_a_client_that_could_have_finished():
    assert list(waiting(stop=True, server=deaf, once=asks_once, ever=asks_for_ever)) == ["once"]


def test_a_worker_that_says_hello_and_then_serves_is_idle():
    def worker(host):
        host.send("server", "hello")
        yield from deaf(host)

    async def rests(host):
        host.send("server", "hello")
        await asyncio.Future()

    assert waiting(server=deaf, worker=worker, rests=rests) == {}


def test_a_client_of_a_stream_is_named_and_serve_forever_is_not():
    async def server(host):
        host.kept = []
        server = await asyncio.start_server(lambda *ends: host.kept.append(ends), port=80)
        await server.serve_forever()

    async def client(host):
        reader, writer = await asyncio.open_connection("server", 80)
        writer.write(b"ping\n")
        await reader.readline()

    assert waiting(stop=True, server=server, client=client) == {"client": "await reader.readline()"}


def test_a_client_inside_a_library_is_named_with_its_own_line():
    async def server(host):
        runner = web.ServerRunner(web.Server(lambda request: asyncio.Event().wait()))
        await runner.setup()
        await web.TCPSite(runner, "0.0.0.0", 80).start()
        await asyncio.Event().wait()

    async def client(host):
        await asyncio.sleep(1)
        async with ClientSession() as session:
            await session.get("http://server/")

    found = waiting(stop=True, server=server, client=client)
    assert found == {"client": 'await session.get("http://server/")'}

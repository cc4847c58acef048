"""An async client hangs by the same rules as one on blocking sockets."""

import asyncio
import socket

import pytest

import dsim


async def mute(host):
    kept = []
    await asyncio.start_server(lambda *ends: kept.append(ends), "0.0.0.0", 80)


async def waits_for_a_greeting(host):
    reader, _writer = await asyncio.open_connection("mute", 80)
    await reader.readline()


async def collects_an_answer(host):
    reader, writer = await asyncio.open_connection("mute", 80)
    writer.write(b"ping")
    answer = b""
    while len(answer) < 4:
        answer += await reader.read(4)


async def asks_in_the_background(host):
    return asyncio.create_task(collects_an_answer(host))


async def writes_too_much(host):
    _reader, writer = await asyncio.open_connection("mute", 80)
    writer.write(bytes(3_000_000))
    await writer.drain()


async def uses_a_bare_socket(host):
    loop = asyncio.get_running_loop()
    with socket.create_connection(("mute", 80)) as connection:
        connection.setblocking(False)
        await loop.sock_sendall(connection, b"ping")
        await loop.sock_recv(connection, 4)


async def subscribes(host):
    reader, writer = await asyncio.open_connection("mute", 80)
    writer.write(b"subscribe")
    while True:
        await reader.readline()


async def watches_for_the_end_in_the_background(host):
    reader, writer = await asyncio.open_connection("mute", 80)
    writer.write(b"news")

    async def watch():
        await reader.read()
        writer.close()

    return asyncio.create_task(watch())


def broken_by(client):
    def scenario(sim):
        network = dsim.Network(sim)
        network.host("mute", mute)
        network.host("client", client)

    return [violation.property for violation in dsim.run(scenario).violations]


@pytest.mark.parametrize(
    "client",
    [
        *(waits_for_a_greeting, collects_an_answer, asks_in_the_background),
        *(writes_too_much, uses_a_bare_socket),
        lambda host: asyncio.run(collects_an_answer(host)),
    ],
)
def test_a_client_that_cannot_go_on_has_hung(client):
    assert broken_by(client) == ["no deadlock"]


@pytest.mark.parametrize(
    "client",
    [subscribes, watches_for_the_end_in_the_background, lambda host: asyncio.run(subscribes(host))],
)
def test_a_client_that_only_listens_is_idle(client):
    assert broken_by(client) == []

import asyncio
import socket
import socketserver
import time

import pytest

import dsim
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.runtimes import idle_servers

uvicorn = pytest.importorskip("uvicorn")

SERVE = """
import asyncio, uvicorn

async def app(scope, receive, send):
    await asyncio.Event().wait()

async def main():
    job = asyncio.create_task(background())
    await uvicorn.Server(uvicorn.Config(app, host="0.0.0.0", port=80, lifespan="off")).serve()

async def background():
    {}

asyncio.run(main())
"""


def serving(background="pass"):
    return dsim.program("-c", SERVE.format(background))


def run(*functions):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in zip(("server", "client"), functions, strict=False):
            network.host(name, function)

    return dsim.run(scenario, max_steps=3_000)


async def uvicorn_host(host):
    await uvicorn.Server(uvicorn.Config(print, lifespan="off", log_config=None)).serve()


def socketserver_host(host):
    socketserver.TCPServer(("", 80), socketserver.BaseRequestHandler).serve_forever()


@pytest.mark.parametrize("server", [serving(), uvicorn_host, socketserver_host])
def test_run_ends_once_the_last_client_has(server):
    result = run(server, lambda host: time.sleep(3))
    assert result.verdict == "ok"
    assert 3 * dsim.SECOND <= result.time < 6 * dsim.SECOND


def test_server_with_no_client_is_idle():
    assert run(serving()).verdict == "ok"


def test_job_that_a_server_has_put_off_still_runs():
    result = run(serving("await asyncio.sleep(5); 1 / 0"))
    assert "ZeroDivisionError" in result.violations[0].property


def test_servers_own_periodic_work_is_not_dropped():
    class Server(socketserver.TCPServer):
        def service_actions(self):
            assert time.monotonic() < self.due

    def serve(host):
        server = Server(("", 80), socketserver.BaseRequestHandler)
        server.due = time.monotonic() + 10
        server.serve_forever()

    assert run(serve, lambda host: None).verdict == "violated"


def blocking_client(host):
    time.sleep(0.1)
    with socket.create_connection(("server", 80)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nHost: server\r\n\r\n")
        connection.recv(1)


async def async_client(host):
    await asyncio.sleep(0.1)
    reader, writer = await asyncio.open_connection("server", 80)
    writer.write(b"GET / HTTP/1.1\r\nHost: server\r\n\r\n")
    await reader.readline()


@pytest.mark.parametrize("client", [blocking_client, async_client])
def test_client_that_gets_no_answer_hangs_though_the_server_ticks(client):
    assert run(serving(), client).violations[0].property == "no deadlock"


def test_subscriber_that_hears_nothing_has_not_hung():
    async def subscriber(host):
        await asyncio.sleep(0.1)
        reader, writer = await asyncio.open_connection("server", 80)
        writer.write(b"GET / HTTP/1.1\r\nHost: server\r\n\r\n")
        async for line in reader:
            print(line)

    assert run(serving(), subscriber).verdict == "ok"


@pytest.mark.parametrize("library", ["httpx", "aiohttp"])
def test_request_with_no_timeout_hangs(library):
    module = pytest.importorskip(library)

    async def client(host):
        await asyncio.sleep(0.1)
        if library == "httpx":
            session = module.AsyncClient(timeout=None, verify=False)
        else:
            session = module.ClientSession(timeout=module.ClientTimeout())
        await session.get("http://server/")

    assert run(serving(), client).violations[0].property == "no deadlock"


def test_program_with_a_tick_of_its_own_is_told_how_to_end(monkeypatch):
    monkeypatch.setattr(idle_servers, "_PATIENCE_IN_LOOKS", 10)
    server = serving("while True: await asyncio.sleep(1)")
    result = run(server, lambda host: time.sleep(8))
    assert result.verdict == "unknown"
    assert result.time > 8 * dsim.SECOND
    assert "timers keep waking server. Call sim.stop()" in result.warnings[0]


SCRIPT = """
import socketserver, threading, time
server = socketserver.TCPServer(("", 80), socketserver.BaseRequestHandler)
threading.Thread(target=server.serve_forever).start()
"""


def run_script(folder, source, seed=0):
    (folder / "server.py").write_text(source)
    scenario = load_scenario(str(folder / "server.py"), ())
    return Run(Recipe(scenario, seed, max_steps=3_000)).execute()


@pytest.mark.parametrize("source", [SCRIPT, SERVE.format("pass").replace("job = ", "await ")])
def test_script_that_only_serves_is_told_that_it_has_no_clients(tmp_path, source):
    result = run_script(tmp_path, source)
    assert result.violations[0].property == "no deadlock"
    assert any("dsim.program" in warning for warning in result.warnings)


@pytest.mark.parametrize("seed", range(4))
def test_script_can_stop_its_own_server(tmp_path, seed):
    source = SCRIPT + f"time.sleep({1 + seed / 4}); server.shutdown()"
    assert run_script(tmp_path, source, seed).verdict == "ok"

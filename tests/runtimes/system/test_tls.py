import asyncio
import http.server
import socket
import ssl
import time
import urllib.error
import urllib.request

import pytest

import dsim

BIG = bytes(range(256)) * 400


def contexts():
    server, client = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    server.load_cert_chain(__file__)
    server.set_alpn_protocols(["h2", "http/1.1"])
    client.set_alpn_protocols(["http/1.1", "h2"])
    return server, client


def run(server, client, seed=0):
    finished = []

    def calling(host):
        time.sleep(0.1)
        client()
        finished.append(True)
        host.sim.stop()

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("server", server)
        network.host("client", calling)

    result = dsim.run(scenario, seed=seed)
    result.assert_ok()
    assert finished
    return result.hash


class Hello(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(BIG)

    def log_message(self, *_):
        pass


def web_server(is_secure):
    def serve(host):
        server = http.server.HTTPServer(("", 443), Hello)
        if is_secure:
            server.socket = contexts()[0].wrap_socket(server.socket, server_side=True)
        server.serve_forever()

    return serve


def fetch(url):
    return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).read()


async def echo_server(host):
    async def echo(reader, writer):
        writer.write(await reader.readexactly(len(BIG)))
        await writer.drain()
        await reader.read()
        writer.close()

    await asyncio.start_server(echo, "0.0.0.0", 443, ssl=contexts()[0])


def test_https_works_and_replays():
    def client():
        assert fetch("https://server/") == BIG

    for seed in range(3):
        assert run(web_server(True), client, seed) == run(web_server(True), client, seed)


def test_a_tls_client_fails_against_a_plain_server():
    def client():
        with pytest.raises(urllib.error.URLError, match="WRONG_VERSION_NUMBER"):
            fetch("https://server/")

    run(web_server(False), client)


def test_a_plain_client_fails_against_a_tls_server():
    def client():
        with pytest.raises(ConnectionError):
            fetch("http://server:443/")

    run(web_server(True), client)


def test_a_wrapped_socket_talks_to_asyncio_and_unwraps():
    def client():
        plain = socket.create_connection(("server", 443))
        began = time.monotonic()
        with contexts()[1].wrap_socket(plain, server_hostname="server") as secure:
            assert time.monotonic() - began > 0.0001
            assert secure.selected_alpn_protocol() == "h2"
            assert secure.getpeercert()["subjectAltName"] == (("DNS", "server"),)
            secure.setblocking(False)
            with pytest.raises(ssl.SSLWantReadError):
                secure.recv(1)
            secure.setblocking(True)
            secure.sendall(BIG)
            with secure.makefile("rb") as file:
                assert file.read(len(BIG)) == BIG
            assert secure.unwrap() is secure

    for seed in range(3):
        run(echo_server, client, seed)


def test_start_tls_upgrades_a_stream():
    async def client():
        reader, writer = await asyncio.open_connection("server", 443)
        await writer.start_tls(contexts()[1], server_hostname="server")
        writer.write(BIG)
        assert await reader.readexactly(len(BIG)) == BIG
        writer.close()
        await writer.wait_closed()

    run(echo_server, lambda: asyncio.run(client()))


def test_a_certificate_must_exist_and_is_read_if_its_context_is_used_for_real():
    kept = []

    def client():
        with pytest.raises(FileNotFoundError):
            contexts()[0].load_cert_chain("missing.pem")
        kept.append(contexts()[0])

    run(lambda _: None, client)
    with pytest.raises(ssl.SSLError, match="PEM"):
        kept[0].wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)

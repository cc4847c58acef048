import errno
import os
import socket
import socketserver
import stat
import subprocess
import sys
import time

import pytest

import dsim


def run(server, client, prepare=lambda sim, network: None):
    def scenario(sim):
        network = dsim.Network(sim)
        network.host("server", server)
        network.host("client", client)
        prepare(sim, network)

    return dsim.run(scenario, seed=0)


def error_of(function, *arguments):
    try:
        return function(*arguments)
    except OSError as error:
        return error.errno


def answering_after(seconds):
    def server(host):
        listener = socket.create_server(("", 80))
        with listener.accept()[0] as sock:
            sock.recv(1)
            time.sleep(seconds)
            error_of(sock.send, b"!")

    return server


def ask(host):
    time.sleep(0.1)
    sock = socket.create_connection(("server", 80))
    sock.sendall(b"?")
    assert sock.recv(1) == b"!"


def tick(host):
    while True:
        time.sleep(2)


# The hook stands in for the machine's network: a real call raises before it does anything.
OUTSIDE = """
import errno, socket, sys
import dsim

def stop_real_call(event, arguments):
    if event.startswith("socket.") and event != "socket.gethostname":
        raise SystemExit(f"{event} was real")

def main(host):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    for call in (
        lambda: socket.create_connection(("nowhere.invalid", 80)),
        lambda: socket.gethostbyname("nowhere.invalid"),
        lambda: socket.socket().connect(("nowhere.invalid", 80)),
        lambda: socket.create_connection(("192.0.2.1", 80)),
        lambda: udp.sendto(b"x", ("192.0.2.1", 53)),
        lambda: socket.socket(socket.AF_INET6).connect(("2001:db8::1", 80)),
    ):
        try:
            call()
        except OSError as error:
            print(errno.errorcode.get(error.errno, type(error).__name__), file=sys.__stdout__)

sys.addaudithook(stop_real_call)
result = dsim.run(lambda sim: dsim.Network(sim).host("a", main) and None)
print(result.verdict, *result.warnings, sep="\\n")
"""


def test_outside_names_are_unknown_and_outside_addresses_unreachable():
    done = subprocess.run([sys.executable, "-c", OUTSIDE], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        *["gaierror"] * 3,
        *["ENETUNREACH"] * 3,
        "ok",
        "a looked up 'nowhere.invalid', which is the name of no simulated host.",
        "a tried to reach 192.0.2.1, which no simulated host has.",
        "a tried to reach 2001:db8::1, which no simulated host has.",
    ], done.stderr


def test_ipv6_loopback_is_apart_from_ipv4_and_localhost_finds_it():
    seen = []

    def main(host):
        with socket.create_server(("::1", 0), family=socket.AF_INET6) as listener:
            port = listener.getsockname()[1]
            seen.append(error_of(socket.create_connection, ("127.0.0.1", port)))
            for name in "::1", "0:0::1", "localhost":
                with socket.create_connection((name, port)) as sock:
                    sock.send(b"x")
                    accepted, address = listener.accept()
                    seen.append((address[0], accepted.recv(1)))

    assert run(main, id).verdict == "ok"
    assert seen == [errno.ECONNREFUSED, *[("::1", b"x")] * 3]


def test_address_of_another_host_cannot_be_bound():
    seen = []
    run(lambda host: seen.append(error_of(socket.socket().bind, ("client", 80))), id)
    assert seen == [errno.EADDRNOTAVAIL]


def test_path_of_a_unix_socket_stays_until_it_is_removed(tmp_path):
    path, seen = str(tmp_path / "socket"), []

    def main(host):
        socket.create_server(path, family=socket.AF_UNIX).close()
        sock = socket.socket(socket.AF_UNIX)
        seen.extend([error_of(sock.connect, path), error_of(sock.bind, path)])
        seen.append(stat.S_ISSOCK(os.stat(path).st_mode))  # noqa: PTH116
        os.unlink(path)  # noqa: PTH108
        seen.extend([error_of(sock.connect, path), sock.bind(path)])

    assert run(main, id).verdict == "ok"
    assert seen == [errno.ECONNREFUSED, errno.EADDRINUSE, True, errno.ENOENT, None]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("one_way", [False, True])
@pytest.mark.parametrize(
    ("heals_at_s", "expected"), [(None, (errno.ETIMEDOUT, 25)), (17, (b"!", 100))]
)
def test_keep_alive_ends_a_connection_that_a_partition_outlasts(one_way, heals_at_s, expected):
    seen = []

    def client(host):
        time.sleep(0.1)
        sock = socket.create_connection(("server", 80))
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in (4, 10), (5, 5), (6, 3):  # TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT
            sock.setsockopt(socket.IPPROTO_TCP, option, value)
        sock.send(b"?")
        seen.append((error_of(sock.recv, 1), host.now // dsim.SECOND))

    def prepare(sim, network):
        sim.timer(dsim.SECOND, lambda: network.partition(["server"], ["client"], one_way=one_way))
        if heals_at_s:
            sim.timer(heals_at_s * dsim.SECOND, network.heal)

    assert run(answering_after(100), client, prepare).verdict == "ok"
    assert seen == [expected]


def test_client_that_serve_forever_never_answers_is_a_violation():
    class Forgetful(socketserver.BaseRequestHandler):
        def handle(self):
            while self.request.recv(1):
                pass

    result = run(lambda _: socketserver.TCPServer(("", 80), Forgetful).serve_forever(), ask)
    assert "sock.recv(1)" in result.violations[0].evidence[0].text


def never_answering(host):
    with socket.create_server(("", 80)) as listener, listener.accept()[0]:
        tick(host)


def test_client_that_waits_an_hour_for_a_server_that_only_polls_is_a_violation():
    assert "sock.recv(1)" in run(never_answering, ask).violations[0].evidence[0].text


def working_for(seconds):
    def server(host):
        with socket.create_server(("", 80)) as listener, listener.accept()[0] as sock:
            sock.recv(1)
            for _ in range(seconds):
                time.sleep(1)
            sock.send(b"!")

    return server


def test_server_that_works_for_over_an_hour_in_short_sleeps_is_no_hang():
    result = run(working_for(4_200), ask)
    assert (result.verdict, result.warnings) == ("ok", ())


def test_client_of_a_server_that_may_still_be_working_is_given_up_as_unknown(monkeypatch):
    monkeypatch.setattr("dsim.runtimes.stuck_clients.PATIENCE_IN_STEPS", 1_000)
    result = run(working_for(10**9), ask)
    assert result.verdict == "unknown"
    assert any("sock.recv(1)" in text and "an hour" in text for text in result.warnings)


def test_answer_that_is_due_in_hours_is_no_hang():
    def prepare(sim, network):
        network.host("clock", tick)
        sim.timer(10_001 * dsim.SECOND, sim.stop)

    result = run(answering_after(10_000), ask, prepare)
    assert (result.verdict, result.warnings) == ("ok", ())


def test_run_that_is_stopped_warns_of_a_client_that_has_waited_long():
    result = run(never_answering, ask, lambda sim, _: sim.timer(90 * dsim.SECOND, sim.stop))
    assert result.verdict == "ok"
    assert "with no timeout" in result.warnings[0]

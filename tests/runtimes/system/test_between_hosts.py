import os
import select
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

import dsim
from dsim_traces.errors import UsageError


def run(server, client, seed=0, prepare=lambda sim, network: None):
    def scenario(sim):
        network = dsim.Network(sim)
        network.host("server", server)
        network.host("client", client)
        prepare(sim, network)

    return dsim.run(scenario, seed=seed)


def serving(reply, address=("", 80), **options):
    def server(host):
        listener, kept = socket.create_server(address, **options), []
        while True:
            kept.append(listener.accept()[0])
            reply(kept[-1])

    return server


def dial(timeout=None):
    return socket.create_connection(("server", 80), timeout)


def attempt(function):
    try:
        return function()
    except OSError as error:
        return type(error).__name__


def crash(restart=False):
    def prepare(sim, network):
        sim.timer(dsim.SECOND, network.hosts["server"].crash)
        if restart:
            sim.timer(5 * dsim.SECOND, network.hosts["server"].restart)

    return prepare


def evidence(result):
    return " ".join(each.text for each in result.violations[0].evidence)


def ask(host):
    sock = dial()
    sock.sendall(b"?")
    attempt(lambda: sock.recv(1))


def read_one(sock):
    sock.recv(1)


def test_reads_split_and_join_but_keep_every_byte():
    shapes = set()

    def client(host):
        sock = dial()
        shapes.add(tuple(iter(lambda: sock.recv(99), b"")))

    server = serving(lambda sock: (sock.send(b"ab"), sock.send(b"cd"), sock.close()))
    for seed in range(40):
        assert run(server, client, seed).verdict == "ok"
    assert {b"".join(shape) for shape in shapes} == {b"abcd"}
    assert {(b"abcd",), (b"ab", b"cd")} <= shapes
    assert any(len(shape[0]) % 2 for shape in shapes)


def test_crash_is_an_end_of_file_a_reset_or_silence():
    seen = set()
    for seed in range(15):
        run(serving(id), lambda host: seen.add(attempt(lambda: dial(9).recv(1))), seed, crash())
    assert seen == {b"", "ConnectionResetError", "TimeoutError"}


def test_client_with_no_timeout_hangs_after_a_silent_crash():
    results = [run(serving(read_one), ask, seed, crash(restart=True)) for seed in range(12)]
    assert {result.verdict for result in results} == {"ok", "violated"}
    assert "sock.recv(1)" in evidence(next(each for each in results if each.violations))


def test_hang_is_found_while_others_keep_the_run_going():
    def tick(host):
        while True:
            time.sleep(1)

    seed = next(n for n in range(12) if run(serving(read_one), ask, n, crash()).violations)
    result = run(serving(read_one), ask, seed, lambda s, n: (crash()(s, n), n.host("clock", tick)))
    assert "the connection to server" in evidence(result)


@pytest.mark.parametrize("restart", [False, True])
def test_keep_alive_ends_every_hang(restart):
    seen = set()

    def client(host):
        sock = dial()
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        seen.add(attempt(lambda: sock.recv(1)))

    assert {run(serving(id), client, n, crash(restart)).verdict for n in range(12)} == {"ok"}
    assert ("TimeoutError" in seen) != restart


def test_writing_to_a_silent_host_is_reset_once_it_is_back():
    seen = set()

    def client(host):
        sock = dial()
        time.sleep(2)
        seen.add((attempt(lambda: (sock.send(b"x"), sock.recv(1))[1]), host.now > 5 * dsim.SECOND))

    assert {run(serving(id), client, n, crash(True)).verdict for n in range(12)} == {"ok"}
    assert ("ConnectionResetError", True) in seen


def test_process_that_exits_closes_its_sockets():
    seen, kept = [], []

    def server(host):
        kept.append(socket.create_server(("", 80)))
        kept.append(kept[0].accept())

    run(server, lambda host: seen.extend([dial().recv(1), attempt(dial)]))
    assert seen == [b"", "ConnectionRefusedError"]


def test_unanswered_client_is_a_violation_even_beside_a_server():
    def client(host):
        threading.Thread(target=serving(id), args=[host], daemon=True).start()
        ask(host)

    assert "sock.recv(1)" in evidence(run(serving(read_one), client))


def test_reading_to_the_end_of_a_reply_that_never_ends_is_a_violation():
    result = run(serving(lambda sock: sock.send(b"x")), lambda host: dial().makefile().read())
    assert result.verdict == "violated"


def test_subscribers_and_servers_are_idle():
    def subscriber(host):
        sock = dial()
        sock.sendall(b"subscribe")
        while True:
            sock.recv(1)

    def selecting(host):
        select.select([socket.create_server(("", 80))], [], [])

    for server in serving(id), serving(lambda sock: sock.send(b"news")):
        result = run(server, subscriber)
        assert (result.verdict, result.warnings) == ("ok", ())
    assert run(selecting, selecting).verdict == "ok"


def test_loop_that_may_be_waiting_for_the_rest_of_a_reply_gets_a_warning():
    def client(host):
        sock = dial()
        while sock.recv(1):
            pass

    result = run(serving(lambda sock: sock.send(b"x")), client)
    assert result.verdict == "ok"
    assert "with no timeout" in result.warnings[0]


def test_partition_times_a_connection_out_as_linux_does():
    seen = []

    def client(host):
        sock = dial()
        host.network.partition(["server"])
        seen.append((attempt(dial), host.now // dsim.SECOND))
        sock.send(b"x")
        seen.append((attempt(lambda: sock.recv(1)), host.now // dsim.SECOND))

    run(serving(id), client)
    assert seen == [("TimeoutError", 127), ("TimeoutError", 127 + 924)]


def test_segment_that_a_filter_drops_is_sent_again():
    seen, dropped = [], []

    def first_data(sender, receiver, payload):
        return payload["tcp"] == "data" and not dropped and not dropped.append(payload["data"])

    server = serving(lambda sock: (sock.send(b"a"), sock.send(b"b"), sock.close()))
    client = lambda host: seen.append(dial().makefile().read())  # noqa: E731
    run(server, client, prepare=lambda sim, network: network.drop(first_data))
    assert (dropped, seen) == (["a"], ["ab"])


@pytest.mark.parametrize("name", ["localhost", "127.0.0.2", "::1"])
def test_port_on_loopback_turns_other_hosts_away_with_a_warning(name):
    seen, family = [], socket.AF_INET6 if ":" in name else socket.AF_INET
    result = run(serving(id, (name, 80), family=family), lambda host: seen.append(attempt(dial)))
    assert seen == ["ConnectionRefusedError"]
    assert "Bind it to 0.0.0.0" in result.warnings[0]


@pytest.mark.parametrize("dual", [True, False])
def test_only_a_dual_stack_server_takes_ipv4(dual):
    seen = []
    note = lambda sock: seen.append(sock.getpeername()[0])  # noqa: E731
    server = serving(note, ("::", 80), family=socket.AF_INET6, dualstack_ipv6=dual)
    run(server, lambda host: attempt(dial))
    assert seen == ["::ffff:10.0.0.2"] * dual


def test_names_are_those_of_the_hosts():
    seen = []

    def client(host):
        seen.extend([socket.gethostname(), socket.getfqdn(), socket.gethostbyname("SERVER.")])
        seen.extend([socket.gethostbyaddr("10.0.0.1")[0], socket.getfqdn("127.0.0.1")])
        seen.append(attempt(lambda: socket.getaddrinfo("localhost", 80, socket.AF_INET6)[0][4]))
        seen.append(attempt(lambda: socket.getaddrinfo("b", 80, flags=socket.AI_NUMERICHOST)))

    run(serving(id), client)
    assert seen == [
        "client",
        "client",
        "10.0.0.1",
        "server",
        "localhost",
        ("::1", 80, 0, 0),
        "gaierror",
    ]


def test_datagrams_cross_the_network_and_can_be_lost():
    seen = []

    def server(host):
        sock = socket.socket(type=socket.SOCK_DGRAM)
        sock.bind(("", 53))
        while True:
            seen.append(sock.recvfrom(9))

    def client(host):
        for data in b"lost", b"kept":
            socket.socket(type=socket.SOCK_DGRAM).sendto(data, ("server", 53))

    run(server, client, prepare=lambda _, net: net.drop(lambda a, b, it: it.data == b"lost"))
    assert [(data, source[0]) for data, source in seen] == [(b"kept", "10.0.0.2")]


def test_real_socket_is_refused_and_its_peer_hears_nothing():
    near, far = socket.socketpair()

    def generator(host):
        near.send(b"x")
        yield host.sleep(1)

    with near, far:
        with pytest.raises(UsageError, match="real socket"):
            run(serving(id), lambda host: near.send(b"x"))
        with pytest.raises(UsageError, match="real descriptor"):
            run(serving(id), lambda host: select.select([near], [], []))
        with pytest.raises(UsageError, match="plain or async function"):
            run(serving(id), generator)
        assert select.select([far], [], [], 0)[0] == []


def test_generator_cannot_make_a_socket():
    def generator(host):
        socket.socket()
        yield host.sleep(1)

    with pytest.raises(UsageError, match=r"socket\.socket\(\)"):
        run(generator, generator)


@pytest.mark.parametrize("generator_boots_first", [True, False])
def test_thread_beside_a_generator_looks_up_simulated_names(generator_boots_first):
    name = "0x7f.1"  # The real resolver would read this as 127.0.0.1, and ask no name server.
    found = []

    def generator(host):
        yield host.sleep(1)
        with pytest.raises(UsageError, match="gethostbyname"):
            socket.gethostbyname(name)

    def thread(host):
        found.extend([socket.gethostbyname(name), socket.getaddrinfo(name, 80)[0][4][0]])

    def scenario(sim):
        network, hosts = dsim.Network(sim), [("generator", generator), (name, thread)]
        for host in hosts if generator_boots_first else reversed(hosts):
            network.host(*host)

    assert not dsim.run(scenario).violations
    assert found == ["10.0.0.2" if generator_boots_first else "10.0.0.1"] * 2


def test_numbers_repeat_and_real_files_never_get_them():
    seen = []

    def main(host):
        seen.append(os.pipe())

    def real_numbers():
        return {int(path.name) for path in Path("/dev/fd").iterdir()}

    before = real_numbers()
    run(main, main)
    assert seen == [(512, 513)] * 2
    assert real_numbers() >= {512, 513}, "they stay reserved while anything could close them"
    seen.clear()
    run(lambda host: None, lambda host: None)
    assert real_numbers() <= before


def test_loop_that_polls_lets_time_pass():
    def client(host):
        sock = dial()
        sock.setblocking(False)
        while attempt(lambda: sock.recv(1)) != b"x":
            select.select([sock], [], [], 0)

    assert run(serving(lambda sock: sock.send(b"x")), client).verdict == "ok"


def test_writer_with_no_room_finds_out_that_its_peer_is_gone():
    def client(host):
        attempt(lambda: dial().sendall(bytes(1_100_000)))

    seed = next(n for n in range(12) if run(serving(read_one), ask, n, crash()).violations)
    assert run(serving(id), client, seed, crash()).verdict == "ok"


def test_client_of_a_full_backlog_gives_up():
    seen = []

    def server(host):
        with socket.create_server(("", 80), backlog=0):
            time.sleep(1_000)

    run(server, lambda host: seen.extend([dial() and None, attempt(dial), host.now // dsim.SECOND]))
    assert seen == [None, "TimeoutError", 127]


def test_probes_of_a_library_on_import_change_nothing(tmp_path, monkeypatch):
    folder = tmp_path / "site-packages"
    folder.mkdir()
    (folder / "probing_library.py").write_text(
        "import socket, subprocess\n"
        "with socket.socket(socket.AF_INET6) as sock:\n"
        "    sock.bind(('::1', 0))\n"
        "said = subprocess.run(['echo', 'hello'], capture_output=True).stdout\n"
    )
    monkeypatch.syspath_prepend(folder)

    def client(host):
        assert __import__("probing_library").said == b"hello\n"
        dial()

    first, second = (run(serving(id), client) for _ in range(2))
    del sys.modules["probing_library"]
    assert (first.verdict, first.hash) == ("ok", second.hash), first.violations

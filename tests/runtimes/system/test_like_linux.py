"""Each program runs on real loopback and under seeds, and must give the same result."""

import array
import errno
import fcntl
import os
import select
import selectors
import socket
import stat
import struct
import sys
import tempfile
import termios
import threading
from contextlib import ExitStack
from socket import socket as copied_socket

import pytest

import dsim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Linux is what is simulated")
PROGRAMS = []


class Subclass(socket.socket):
    def recv(self, size):
        return super().recv(size).upper()


def program(function):
    PROGRAMS.append(function)
    return function


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except OSError as error:
        return type(error).__name__, errno.errorcode.get(error.errno)
    except (ValueError, TypeError, OverflowError, KeyError) as error:
        return type(error).__name__


def connected(keep, kind=socket.socket):
    server = keep(socket.create_server(("127.0.0.1", 0)))
    client = keep(kind())
    client.connect(server.getsockname())
    return client, keep(server.accept()[0])


def wait_for(sock, events):
    poll = select.poll()
    poll.register(sock, events)
    return poll.poll()[0][1]


def unused_address(keep):
    holder = keep(socket.socket())
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()


def udp(keep):
    sock = keep(socket.socket(type=socket.SOCK_DGRAM))
    sock.bind(("127.0.0.1", 0))
    return sock


@program
def half_close(keep):
    a, b = connected(keep)
    a.sendall(b"ask")
    a.shutdown(socket.SHUT_WR)
    asked = keep(b.makefile("rb")).read()
    b.sendall(b"answer")
    return asked, a.recv(6, socket.MSG_WAITALL), outcome(a.send, b"x")


@program
def closing_with_unread_data_resets_after_the_last_reply(keep):
    a, b = connected(keep)
    a.send(b"x")
    wait_for(b, select.POLLIN)
    b.send(b"y")
    b.close()
    return wait_for(a, 0), [outcome(a.recv, 9) for _ in range(3)], outcome(a.send, b"x")


@program
def writing_to_a_closed_peer_works_once(keep):
    a, b = connected(keep)
    b.close()
    first = a.recv(1), a.send(b"x"), wait_for(a, 0)
    return first, a.recv(1), outcome(a.send, b"x"), outcome(a.getpeername), outcome(a.shutdown, 2)


@program
def no_lingering_resets(keep):
    a, b = connected(keep)
    b.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    b.close()
    wait_for(a, 0)
    return outcome(a.send, b"x"), outcome(a.send, b"x"), a.recv(1)


@program
def refused(keep):
    address, sock = unused_address(keep), keep(socket.socket())
    sock.setblocking(False)
    begun = sock.connect_ex(address), wait_for(sock, select.POLLOUT)
    errors = [sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) for _ in range(2)]
    return begun, errors, outcome(keep(socket.socket()).connect, address)


@program
def not_connected(keep):
    s = keep(socket.socket())
    calls = (s.recv, 1), (s.send, b"x"), (s.getpeername,), (s.accept,), (s.shutdown, 2)
    return wait_for(s, 5), [outcome(*call) for call in calls], s.getsockname(), s.family, s.type


@program
def bad_arguments(keep):
    s = keep(socket.socket())
    addresses = "x", ("127.0.0.1",), ("127.0.0.1", 70_000), ("127.0.0.1", "80"), (1, 1)
    calls = (s.send, "text"), (s.recv, -1), (s.settimeout, -1), (s.settimeout, "1")
    return [outcome(s.bind, each) for each in addresses], [outcome(*call) for call in calls]


@program
def timeouts(keep):
    a, _ = connected(keep)
    seen = [outcome(a.recv, 1, socket.MSG_DONTWAIT)]
    for seconds in 0.001, 0:
        a.settimeout(seconds)
        seen += outcome(a.recv, 1), a.timeout, a.getblocking(), os.get_blocking(a.fileno())
    a.close()
    return seen, outcome(a.recv, 1), a.fileno()


@program
def peeking_and_buffers(keep):
    a, b = socket.socketpair()
    keep(a), keep(b)
    a.sendmsg([b"ab", memoryview(b"cdef")])
    one, two, count = bytearray(1), bytearray(2), array.array("i", [0])
    fcntl.ioctl(b, termios.FIONREAD, count)
    seen = b.recv(2, socket.MSG_PEEK), b.recv_into(two), b.recvmsg_into([one]), b.recvmsg(9)
    return seen, one, two, count[0], a.getsockname(), a.getpeername(), a.family


@program
def a_full_buffer_gives_short_writes(keep):
    a, b = connected(keep)
    a.setblocking(False)
    sent = []
    while isinstance(size := outcome(a.send, bytes(1_000_003)), int):
        sent.append(size)
    a.close()
    return size, min(sent) < 1_000_003, len(keep(b.makefile("rb")).read()) == sum(sent)


@program
def sending_a_file(keep):
    a, b = connected(keep)
    with tempfile.TemporaryFile() as file:
        file.write(b"0123456789")
        file.flush()
        return a.sendfile(file, 2, 5), b.recv(5, socket.MSG_WAITALL)


@program
def copies_share_a_connection(keep):
    a, b = connected(keep, copied_socket)
    twin, third = a.dup(), socket.fromfd(a.fileno(), a.family, a.type)
    a.close()
    twin.close()
    last = keep(socket.socket(fileno=third.detach()))
    os.write(last.fileno(), b"x")
    return b.recv(1), third.fileno(), last.type, stat.S_ISSOCK(os.fstat(last.fileno()).st_mode)


@program
def subclass(keep):
    a, b = connected(keep, Subclass)
    b.send(b"x")
    return a.recv(1), a.getsockname() == b.getpeername(), a.getsockname()[0]


@program
def a_dropped_socket_closes(keep):
    server = keep(socket.create_server(("127.0.0.1", 0)))
    client = keep(socket.create_connection(server.getsockname()))
    os.close(server.accept()[0].detach())
    return client.recv(1)


@program
def a_port_stays_taken_after_its_server_closed_first(keep):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address) as client:
            busy = outcome(socket.create_server, address)
            server.accept()[0].close()
            client.recv(1)
    return (
        busy,
        outcome(keep(socket.socket()).bind, address),
        bool(keep(socket.create_server(address))),
    )


@program
def closing_a_listener_resets_those_not_accepted(keep):
    server = socket.create_server(("127.0.0.1", 0))
    client = keep(socket.create_connection(server.getsockname()))
    wait_for(server, select.POLLIN)
    server.close()
    return outcome(client.recv, 1)


@program
def a_full_backlog_ignores_clients(keep):
    server = keep(socket.create_server(("127.0.0.1", 0), backlog=1))
    for _ in range(2):
        keep(socket.create_connection(server.getsockname()))
    return outcome(socket.create_connection, server.getsockname(), 0.02)


@program
def shutdown_wakes_a_blocked_reader(keep):
    a, _ = connected(keep)
    seen = []
    reader = threading.Thread(target=lambda: seen.append(a.recv(1)))
    reader.start()
    a.shutdown(socket.SHUT_RDWR)
    reader.join()
    return seen


@program
def options(keep):
    s, level = keep(socket.socket()), socket.SOL_SOCKET
    s.setsockopt(level, socket.SO_KEEPALIVE, 7)
    s.setsockopt(level, socket.SO_SNDBUF, 8_192)
    s.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    names = socket.SO_KEEPALIVE, socket.SO_SNDBUF, socket.SO_TYPE, socket.SO_ACCEPTCONN
    return [s.getsockopt(level, n) for n in names], s.getsockopt(level, socket.SO_LINGER, 8)


@program
def datagrams(keep):
    a, b = udp(keep), udp(keep)
    for data in b"hello", b"", b"last":
        a.sendto(data, b.getsockname())
    seen = b.recvmsg(2)[:3], b.recv(9), b.recvfrom(9) == (b"last", a.getsockname())
    return seen, outcome(a.send, b"x"), outcome(a.sendto, bytes(65_508), b.getsockname())


@program
def a_connected_datagram_socket_hears_of_a_refusal(keep):
    a, b = udp(keep), udp(keep)
    a.connect(b.getsockname())
    b.connect(b.getsockname())  # It keeps the port, and takes nothing from `a`.
    return a.send(b"x"), outcome(a.recv, 1)


@program
def unix_sockets(keep):
    name = f"\0dsim test {os.getpid()}"
    server, client = keep(socket.socket(socket.AF_UNIX)), keep(socket.socket(socket.AF_UNIX))
    server.bind(name)
    early = outcome(client.connect, name)
    server.listen()
    client.connect(name)
    accepted, address = server.accept()
    client.send(b"x")
    accepted.close()
    return early, address, outcome(client.send, b"x"), [outcome(client.recv, 1) for _ in "12"]


@program
def a_buffer_can_be_resized_while_an_error_is_handled(keep):
    s, seen = keep(socket.socket()), []
    for call in s.send, s.sendall, s.recv_into, lambda data: os.write(s.fileno(), data):
        buffer = bytearray(b"abc")
        try:
            call(buffer)
        except OSError as error:
            buffer.clear()
            seen.append(error.errno)
    return seen


@program
def pipes(keep):
    r, w = os.pipe()
    os.set_blocking(w, False)
    seen = [os.write(w, bytes(70_000)), outcome(os.write, w, b"x"), outcome(os.read, w, 1)]
    seen += len(os.read(r, 70_000)), select.select([r], [], [], 0), os.isatty(r)
    copy = os.dup(w)
    os.close(r)
    seen += outcome(os.write, copy, b"x"), wait_for(w, 0), outcome(os.close, r)
    os.close(w), os.close(copy)
    return seen


@program
def epoll_modes(keep):
    a, b = socket.socketpair()
    keep(a), keep(b), a.send(b"x")
    seen = []
    for mode in 0, select.EPOLLET, select.EPOLLONESHOT:
        with select.epoll() as epoll:
            epoll.register(b, select.EPOLLIN | mode)
            seen += [[bits for _, bits in epoll.poll(0)] for _ in range(2)]
            seen += outcome(epoll.register, b), outcome(epoll.unregister, a)
    return seen, outcome(epoll.poll)


@program
def every_selector(keep):
    a, b = connected(keep)
    seen = []
    for kind in selectors.SelectSelector, selectors.PollSelector, selectors.DefaultSelector:
        selector = keep(kind())
        selector.register(b, selectors.EVENT_READ, "b")
        seen += selector.select(0.001), a.send(b"x")
        seen += [(key.data, events) for key, events in selector.select()], b.recv(1)
    return seen


@program
def spellings_of_loopback(keep):
    port = keep(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    spellings = "localhost", "127.1", "0x7f000001", b"127.0.0.1"
    peers = [keep(socket.create_connection((each, port))).getpeername()[0] for each in spellings]
    return peers, socket.getaddrinfo("127.0.0.2", "80", type=socket.SOCK_STREAM)


def simulated(function, seed):
    results = []

    def main(host):
        with ExitStack() as stack:
            results.append(function(stack.enter_context))

    run = dsim.run(lambda sim: dsim.Network(sim).host("a", main) and None, seed=seed)
    assert run.verdict == "ok", run.violations
    return results[0]


@pytest.mark.parametrize("function", PROGRAMS, ids=lambda function: function.__name__)
def test_program_does_what_it_does_on_linux(function):
    with ExitStack() as stack:
        expected = function(stack.enter_context)
    for seed in range(4):
        assert simulated(function, seed) == expected

"""Runs generated sequences of socket calls on Linux and under dsim, and compares each outcome.

    python tools/compare_sockets.py [--programs 500] [--seed 0] [--kind tcp]

A program acts on the two ends of one connection, which it makes itself on loopback. Hypothesis
shrinks one that differs. How reads are cut up is left out: each call waits for the last to arrive.
"""

import argparse
import errno
import fcntl
import os
import select
import socket
import struct
import sys
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import dsim

Call = tuple[str, int]  # What is done, and to which end.
KINDS = ("tcp", "udp", "unix", "pair", "datagram pair", "pipe", "new tcp", "new unix")
_EVENTS = 0x2005  # POLLIN, POLLOUT and POLLRDHUP
_TIMEOUT_S = 0.001


def _poll(end: Any) -> object:
    poller = select.poll()
    poller.register(end, _EVENTS)
    return [bits for _, bits in poller.poll(0)]


def _epoll(end: Any) -> object:
    with select.epoll() as poller:
        poller.register(end, _EVENTS)
        return [bits for _, bits in poller.poll(0)]


def _abort(end: socket.socket) -> None:
    end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    end.close()


_ON_ANY: dict[str, Callable[[Any], object]] = {
    "write": lambda end: os.write(end.fileno(), b"hello"),
    "read": lambda end: os.read(end.fileno(), 3),
    "read nothing": lambda end: os.read(end.fileno(), 0),
    "close": lambda end: end.close(),
    "select": lambda end: [len(each) for each in select.select([end], [end], [end], 0)],
    "wait to read": lambda end: len(select.select([end], [], [], _TIMEOUT_S)[0]),
    "poll": _poll,
    "epoll": _epoll,
    "count unread": lambda end: fcntl.ioctl(end.fileno(), termios.FIONREAD, bytes(4)),
}
_ON_SOCKETS: dict[str, Callable[[Any], object]] = {
    "send": lambda end: end.send(b"abcd"),
    "send nothing": lambda end: end.send(b""),
    "sendall": lambda end: end.sendall(b"xy"),
    "recv": lambda end: end.recv(99),
    "recv one": lambda end: end.recv(1),
    "peek": lambda end: end.recv(99, socket.MSG_PEEK),
    "end reading": lambda end: end.shutdown(socket.SHUT_RD),
    "end writing": lambda end: end.shutdown(socket.SHUT_WR),
    "end both": lambda end: end.shutdown(socket.SHUT_RDWR),
    "abort": _abort,
    "take error": lambda end: end.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR),
    "has peer": lambda end: end.getpeername() is not None,
    "set timeout": lambda end: end.settimeout(_TIMEOUT_S),
    "stop blocking": lambda end: end.setblocking(False),
    "listen": lambda end: end.listen(),
}
_CALLS = _ON_ANY | _ON_SOCKETS
# For sockets that begin unconnected. They are listed often, since the rest depends on them.
_SETTING_UP = ["listen", "connect", "accept"] * 5


def names_for(kind: str) -> list[str]:
    if kind.startswith("new"):  # docs/sockets.md says why `shutdown` is left out.
        return [name for name in _CALLS if not name.startswith("end ")] + _SETTING_UP
    return list(_ON_ANY if kind == "pipe" else _CALLS)


def _act(name: str, which: int, ends: list[Any], stack: ExitStack) -> object:
    if name == "connect":
        return ends[0].connect(ends[1].getsockname())
    if name == "listen":
        return ends[1].listen()
    if name == "accept":
        ends[1] = stack.enter_context(ends[1].accept()[0])
        return ends[1].setblocking(False)
    return _CALLS[name](ends[which])


def _ends(kind: str, stack: ExitStack) -> list[Any]:
    keep = stack.enter_context
    if kind == "pipe":
        numbers = zip(os.pipe(), ("rb", "wb"), strict=True)
        return [keep(os.fdopen(number, mode, buffering=0)) for number, mode in numbers]
    if kind.endswith("pair"):
        shape = socket.SOCK_STREAM if kind == "pair" else socket.SOCK_DGRAM
        return [keep(end) for end in socket.socketpair(type=shape)]
    if kind == "udp":
        ends = [keep(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2)]
        for end in ends:
            end.bind(("127.0.0.1", 0))
        for end, other in zip(ends, ends[::-1], strict=True):
            end.connect(other.getsockname())
        return ends
    family = socket.AF_INET if kind.endswith("tcp") else socket.AF_UNIX
    listener, client = keep(socket.socket(family)), keep(socket.socket(family))
    for end in client, listener:
        end.bind(("127.0.0.1", 0) if family == socket.AF_INET else "")
        if family == socket.AF_INET:  # Or Linux would hold a small write back for some time.
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if kind.startswith("new"):
        return [client, listener]
    listener.listen()
    client.connect(listener.getsockname())
    return [client, keep(listener.accept()[0])]


def outcomes(kind: str, calls: list[Call], pause_s: float) -> list[object]:
    seen: list[object] = []
    with ExitStack() as stack:
        ends = _ends(kind, stack)
        for end in ends:
            end.setblocking(False) if kind != "pipe" else os.set_blocking(end.fileno(), False)
        for name, which in calls:
            try:
                seen.append(_act(name, which, ends, stack))
            except OSError as error:
                seen.append(errno.errorcode.get(error.errno or 0, type(error).__name__))
            except ValueError:
                seen.append("ValueError")
            time.sleep(pause_s)
    return seen


def simulated(kind: str, calls: list[Call], run_seed: int) -> list[object]:
    seen: list[object] = []

    def scenario(sim: dsim.Simulation) -> None:
        dsim.Network(sim).host("a", lambda _: seen.extend(outcomes(kind, calls, 1)))

    result = dsim.run(scenario, seed=run_seed)
    assert result.verdict == "ok", result.violations
    return seen


def check(kind: str, calls: list[Call], run_seed: int = 0) -> None:
    got = simulated(kind, calls, run_seed)
    # Loopback delivers within the call that sends, unless the machine is very busy.
    for pause_s in 0, 0.01, 0.25:
        if (real := outcomes(kind, calls, pause_s)) == got:
            return
    rows = zip(calls, real, got, strict=True)
    lines = [f"  {call}: {a!r}" + f", but {b!r} under dsim" * (a != b) for call, a, b in rows]
    raise AssertionError("\n".join([f"{kind} differs from Linux:", *lines]))


def compare(kind: str, programs: int, first_seed: int) -> None:
    call = st.tuples(st.sampled_from(names_for(kind)), st.integers(0, 1))

    @seed(first_seed)
    @settings(
        max_examples=programs,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(call, min_size=1, max_size=30), st.integers(0, 99))
    def agree(calls: list[Call], run_seed: int) -> None:
        check(kind, calls, run_seed)

    agree()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=500, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kind", choices=KINDS)
    arguments = parser.parse_args()
    failed = False
    for kind in [arguments.kind] if arguments.kind else KINDS:
        try:
            compare(kind, arguments.programs, arguments.seed)
            print(f"{kind}: {arguments.programs} programs agree", flush=True)
        except AssertionError as error:
            print(error, flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Records a real three-member etcd while its members are paused in turn, and checks the history.

python etcd.py quorum.jsonl                   exits 0: linearizable
python etcd.py stale.jsonl --serializable     exits 1: a member answers from its old state
"""

import argparse
import base64
import http.client
import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time  # noqa: TID251 (a real system runs on the real clock)
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import dsim

MEMBERS = 3
CLIENTS = 4
MAX_PAUSES = 60
WRITES_PER_PAUSE = 10
TIMEOUT_S = 1.0
PATIENCE_S = 120

signals = []  # Handlers only note a signal, so that none can interrupt the cleaning up.
values = itertools.count(1)  # No value is written twice, so a stale read cannot hide.


class NotSentError(Exception):
    """The request never left."""


class NoAnswerError(Exception):
    """The request may or may not take effect."""


class ClusterError(Exception):
    pass


def attempts(goal):
    """Yields until patience runs out or a signal arrives."""
    deadline = time.monotonic() + PATIENCE_S
    while not signals:
        if time.monotonic() > deadline:
            raise ClusterError(f"gave up waiting for {goal}")
        yield
        time.sleep(0.02)
    sys.exit(128 + signals[0])


def call(port, method, body, sent=None):
    """One request to the JSON gateway. Unlike urllib, http.client never uses a proxy."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_S)) as connection:
        try:
            connection.connect()
        except OSError as error:
            raise NotSentError from error
        try:
            connection.request("POST", f"/v3/kv/{method}", json.dumps(body))
            if sent:
                sent()
            response = connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswerError from error
    if response.status != 200:  # After "request timed out", a write may still commit.
        raise NoAnswerError(answer)
    return json.loads(answer)


def packed(value):
    return base64.b64encode(str(value).encode()).decode()


KEY = packed("register")


class Register:
    """One key. An operation that ends in a named exception returns None."""

    def __init__(self, recorder, serializable):
        self.recorder = recorder
        self.serializable = serializable

    def read(self, port, sent=None):
        with self.recorder.operation("read") as op:
            answer = call(port, "range", {"key": KEY, "serializable": self.serializable}, sent)
            seen = int(base64.b64decode(answer["kvs"][0]["value"])) if "kvs" in answer else None
            op.ok(seen)
            return seen

    def write(self, port):
        value = next(values)
        with self.recorder.operation("write", value) as op:
            call(port, "put", {"key": KEY, "value": packed(value)})
            op.ok()
            return value

    def cas(self, port, old):
        new = next(values)
        compare = {"key": KEY, "target": "VALUE", "result": "EQUAL", "value": packed(old)}
        put = {"request_put": {"key": KEY, "value": packed(new)}}
        with self.recorder.operation("cas", [old, new]) as op:
            if call(port, "txn", {"compare": [compare], "success": [put]}).get("succeeded"):
                op.ok()
            else:
                op.fail()


def free_ports(number):
    with ExitStack() as stack:
        servers = [stack.enter_context(socket.socket()) for _ in range(number)]
        for server in servers:
            server.bind(("127.0.0.1", 0))
        return [server.getsockname()[1] for server in servers]


@contextmanager
def cluster(program):
    """Yields each member's process and client port, once all of them answer."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dsim-etcd-")))
        log = stack.enter_context((folder / "log").open("ab"))
        ports = free_ports(2 * MEMBERS)
        urls = [f"http://127.0.0.1:{port}" for port in ports]
        peers = ",".join(f"m{n}={urls[MEMBERS + n]}" for n in range(MEMBERS))
        # etcd gets no proxy and no settings from our environment.
        environment = {k: v for k, v in os.environ.items() if k == "ETCD_UNSUPPORTED_ARCH"}
        members = []
        for n in range(MEMBERS):
            flags = {
                "name": f"m{n}",
                "data-dir": folder / f"m{n}",
                "listen-client-urls": urls[n],
                "advertise-client-urls": urls[n],
                "listen-peer-urls": urls[MEMBERS + n],
                "initial-advertise-peer-urls": urls[MEMBERS + n],
                "initial-cluster": peers,
                "initial-cluster-token": folder.name,
            }
            command = [program, *(f"--{flag}={value}" for flag, value in flags.items())]
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
            stack.callback(process.wait)
            stack.callback(process.kill)  # SIGKILL ends a paused process too.
            members.append((process, ports[n]))
        for _ in attempts("etcd to start"):
            if any(process.poll() is not None for process, _ in members) and not signals:
                raise ClusterError("etcd exited:\n" + (folder / "log").read_text()[-1000:])
            with suppress(NotSentError, NoAnswerError):
                for _, port in members:
                    call(port, "range", {"key": KEY})
                break
        yield members


def client(register, port, done):
    while not done.wait(0.05):
        if (seen := register.read(port)) is not None:
            register.cas(port, seen)
        register.write(port)


def write_until_ok(register, ports):
    for _ in attempts("a write to succeed"):
        if register.write(next(ports)):
            return


def pause(register, members, n):
    """Member n sleeps through some writes, and wakes to find a read waiting."""
    process, port = members[n]
    others = itertools.cycle(other for _, other in members if other != port)

    def resume():
        process.send_signal(signal.SIGCONT)
        register.recorder.note("resume", f"m{n}")

    write_until_ok(register, itertools.repeat(port))
    register.recorder.note("pause", f"m{n}")
    process.send_signal(signal.SIGSTOP)
    for _ in range(WRITES_PER_PAUSE):
        write_until_ok(register, others)
    register.read(port, sent=resume)
    process.send_signal(signal.SIGCONT)  # In case the read was never sent.
    write_until_ok(register, itertools.repeat(port))


def record(program, path, serializable):
    recorder = dsim.Recorder(path, info=NoAnswerError, fail=NotSentError)
    with recorder, cluster(program) as members, ThreadPoolExecutor(CLIENTS) as pool:
        register = Register(recorder, serializable)
        done = threading.Event()
        try:
            ports = [members[n % MEMBERS][1] for n in range(CLIENTS)]
            clients = [pool.submit(client, register, port, done) for port in ports]
            # The waiting read races with the member's catching up, so try until it wins.
            for n in range(MAX_PAUSES if serializable else MEMBERS):
                pause(register, members, n % MEMBERS)
                if serializable and check(path).verdict == "violated":
                    break
        finally:
            done.set()
        for finished in clients:
            finished.result()


def check(path):
    return dsim.check_history(path, "cas-register", timeout=PATIENCE_S)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("history", help="the file to write, which must not exist")
    parser.add_argument("--serializable", action="store_true", help="read without a quorum")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        if not (program := shutil.which("etcd")):
            raise ClusterError("etcd is not on the PATH. Debian's package is etcd-server")
        record(program, arguments.history, arguments.serializable)
    except (ClusterError, dsim.UsageError) as error:
        parser.exit(2, f"error: {error}\n")
    result = check(arguments.history)
    print(f"{arguments.history}: {result.verdict}")
    if not result:
        print(result.explanation)
    return {"ok": 0, "violated": 1, "unknown": 3}[result.verdict]


if __name__ == "__main__":
    sys.exit(main())

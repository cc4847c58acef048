"""Records list-append transactions on a real PostgreSQL, and checks that they are serializable.

python postgres.py skew.jsonl --isolation repeatable-read   exits 1: write skew
python postgres.py fine.jsonl --isolation serializable      exits 0
"""

import argparse
import itertools
import json
import os
import pwd
import random  # noqa: TID251 (nothing here is simulated)
import shutil
import signal
import subprocess
import sys
import tempfile
import time  # noqa: TID251 (a real system runs on the real clock)
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dsim

CLIENTS = 4
TRANSACTIONS_PER_CLIENT = 25
KEYS = 8
PATIENCE_S = 120
# A serialization failure and a deadlock. After either, the transaction has been rolled back.
ROLLED_BACK = ("40001", "40P01")

elements = itertools.count(1)  # None is appended twice, so a list shows the order of its writers.


class RolledBackError(Exception):
    """The transaction had no effect."""


class ServerError(Exception):
    pass


def find_programs():
    """Debian keeps the server's programs off the PATH."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if on_path := shutil.which("postgres"):
        folders.insert(0, Path(on_path).resolve().parent)
    names = "initdb", "postgres", "pg_isready", "psql"
    return next((each for each in folders if all((each / name).exists() for name in names)), None)


@contextmanager
def server(programs):
    """Yields the environment that reaches it. It listens only on a socket in a private folder."""
    with tempfile.TemporaryDirectory(prefix="dsim-pg-") as name, ExitStack() as stack:
        folder = Path(name)
        log = stack.enter_context((folder / "log").open("ab"))
        # Nothing from our own environment may point a client at another database.
        environment = {"PGHOST": name, "PGUSER": "dsim", "PGDATABASE": "postgres", "LC_ALL": "C"}
        how = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

        def failure(what):
            return ServerError(f"{what}:\n{(folder / 'log').read_text()[-1000:]}")

        initdb = [programs / "initdb", "-D", "data", "-U", "dsim", "-A", "trust", "--no-sync"]
        try:
            if subprocess.run(initdb, check=False, **how).returncode:
                raise failure("initdb failed")
        except PermissionError as error:
            raise ServerError(f"initdb cannot run in {folder}: {error.strerror}") from None
        settings = ["-k", name, "-c", "listen_addresses=", "-c", "deadlock_timeout=20ms", "-F"]
        process = subprocess.Popen([programs / "postgres", "-D", "data", *settings], **how)
        stack.callback(process.wait)
        stack.callback(process.send_signal, signal.SIGINT)  # A fast shutdown.
        deadline = time.monotonic() + PATIENCE_S
        while subprocess.call([programs / "pg_isready", "-q"], env=environment):
            if process.poll() is not None or time.monotonic() > deadline:
                raise failure("PostgreSQL did not start")
            time.sleep(0.05)
        yield environment


class Session:
    """One connection, through psql, so that the example needs no driver."""

    def __init__(self, psql, isolation):
        self.psql = psql
        self.isolation = isolation.replace("-", " ")

    def sql(self, statement):
        """The rows, as lines."""
        self.psql.stdin.write(f"{statement};\n\\echo state :SQLSTATE\n")
        self.psql.stdin.flush()
        rows = []
        while not (line := self.psql.stdout.readline()).startswith("state "):
            if not line:
                raise ServerError("the connection was lost")
            rows.append(line)
        if (state := line.split()[1]) in ROLLED_BACK:
            self.sql("rollback")
            raise RolledBackError
        if state != "00000":
            raise ServerError(f"{statement}: {''.join(rows)}")
        return rows

    def begin(self):
        self.sql(f"begin isolation level {self.isolation}")

    def step(self, f, key, element):
        """The step as it completed."""
        if f == "r":
            [row] = self.sql(f"select to_json(items) from lists where key = {key}")
            return [f, key, json.loads(row)]
        self.sql(f"update lists set items = items || {element} where key = {key}")
        return [f, key, element]


@contextmanager
def connect(programs, environment, isolation):
    command = [programs / "psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as psql:
        yield Session(psql, isolation)


def transact(recorder, session, process, steps, before_last=None):
    with recorder.operation("txn", steps, process=process) as op:
        session.begin()
        done = [session.step(*step) for step in steps[:-1]]
        if before_last:
            before_last()
        done.append(session.step(*steps[-1]))
        session.sql("commit")
        op.ok(done)


def invite_write_skew(recorder, sessions):
    """Each of two transactions reads the list that the other appends to.

    One thread runs the whole of the second in the middle of the first, so no luck is needed.
    """

    def steps(read, appended):
        return [["r", read, None], ["append", appended, next(elements)]]

    def second():
        transact(recorder, sessions[1], 1, steps(1, 0))

    transact(recorder, sessions[0], 0, steps(0, 1), before_last=second)


def client(recorder, session, process):
    rng = random.Random(process)
    for _ in range(TRANSACTIONS_PER_CLIENT):
        keys = [rng.randrange(KEYS) for _ in range(rng.randint(1, 4))]
        steps = [
            ["r", key, None] if rng.random() < 0.5 else ["append", key, next(elements)]
            for key in keys
        ]
        transact(recorder, session, process, steps)


def record(programs, path, isolation):
    with ExitStack() as stack:
        recorder = stack.enter_context(dsim.Recorder(path, fail=RolledBackError))
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        environment = stack.enter_context(server(programs))
        sessions = [
            stack.enter_context(connect(programs, environment, isolation)) for _ in range(CLIENTS)
        ]
        sessions[0].sql("create table lists (key int primary key, items int[] default '{}')")
        sessions[0].sql(f"insert into lists (key) select generate_series(0, {KEYS - 1})")
        invite_write_skew(recorder, sessions)
        list(pool.map(client, [recorder] * CLIENTS, sessions, range(CLIENTS)))
        transact(recorder, sessions[0], 0, [["r", key, None] for key in range(KEYS)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("history", help="the file to write, which must not exist")
    levels = "read-committed", "repeatable-read", "serializable"
    parser.add_argument("--isolation", choices=levels, default="repeatable-read")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        if not (programs := find_programs()):
            raise ServerError("PostgreSQL is not installed. Debian's package is postgresql")
        record(programs, arguments.history, arguments.isolation)
    except (ServerError, dsim.UsageError) as error:
        parser.exit(2, f"error: {error}\n")
    result = dsim.check_history(arguments.history, "list-append", level="serializable")
    print(f"{arguments.history}: {result.verdict}")
    if not result:
        print(result.explanation)
    return {"ok": 0, "violated": 1, "unknown": 3}[result.verdict]


if __name__ == "__main__":
    sys.exit(main())

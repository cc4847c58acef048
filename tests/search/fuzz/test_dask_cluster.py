import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from dsim.search.fuzz.dask_cluster import _entry_point
from dsim.search.fuzz.source_bundle import pack
from dsim.search.fuzz.target import Target

pytest.importorskip("distributed")

# Left to itself, Dask finds its own address with a socket aimed at a public one.
LOOPBACK_ONLY = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.bind") and isinstance(arguments[1], tuple):
        assert arguments[1][0] in ("127.0.0.1", "::1"), arguments[1]
sys.addaudithook(refuse)
"""

SERVER = """
import asyncio, os, sys, distributed
async def serve():
    where = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    if sys.argv[1] == "scheduler":
        server = await distributed.Scheduler(port=0, **where)
    else:
        os.environ["WORKER"] = str(os.getpid())
        server = await distributed.Worker(sys.argv[1], nthreads=1, local_directory=".", **where)
    print(server.address, flush=True)
    await server.finished()
asyncio.run(serve())
"""

SCENARIO = """
import os, pathlib, signal
def s(sim, marks=""):
    from rules.limits import EVERY
    while sim.seed == 100:
        pass
    if sim.seed == 60:
        __import__("ctypes").CDLL(None)._exit(3)
    mark = pathlib.Path(marks, "midway")
    if sim.seed == 25 and "WORKER" in os.environ and not mark.exists():
        mark.touch()
        os.kill(int(os.environ["WORKER"]), signal.SIGTERM)
        __import__("ctypes").CDLL(None)._exit(0)
    sim.sometimes("never", False)
    sim.always("rule", lambda: sim.seed % EVERY != EVERY - 1)
"""

# No seed but the endless one has a time limit that it could meet, however slow the machine.
CLIENT = """
import sys
from dsim.cli.main import dispatch
fuzz = ["fuzz", "mine.py:s", "--keep-going", "--json", "--marks", sys.argv[1]]
cluster = ["--scheduler", sys.argv[2]]
dispatch([*fuzz, "--seeds", "90", "--seed-timeout", "10m", "--jobs", "2"])
dispatch([*fuzz, "--seeds", "90", "--seed-timeout", "10m", *cluster])
dispatch([*fuzz, "--seeds", "100..101", "--seed-timeout", "50ms", *cluster])
"""


@pytest.fixture
def start(tmp_path):
    """Starts Python code in a folder of its own, and kills it after the test."""
    (tmp_path / "guard").mkdir()
    (tmp_path / "guard/sitecustomize.py").write_text(LOOPBACK_ONLY)

    def begin(folder, code, *arguments):
        (tmp_path / folder).mkdir(exist_ok=True)
        env = {**os.environ, "PYTHONPATH": str(tmp_path / "guard")}
        command = [sys.executable, "-c", code, *arguments]
        process = stack.enter_context(
            subprocess.Popen(
                command, cwd=tmp_path / folder, env=env, stdout=subprocess.PIPE, text=True
            )
        )
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        yield begin


def test_a_cluster_that_loses_a_worker_gives_the_results_of_one_machine(start, tmp_path):
    client = tmp_path / "client"
    (client / "rules").mkdir(parents=True)
    (client / "mine.py").write_text(SCENARIO)
    (client / "rules/limits.py").write_text("from .numbers import EVERY\n")
    (client / "rules/numbers.py").write_text("EVERY = 40\n")
    address = start("scheduler", SERVER, "scheduler").stdout.readline().strip()
    workers = [start(name, SERVER, address) for name in "ab"]
    searches = start("client", CLIENT, str(tmp_path), address).communicate(timeout=300)[0]
    expected, found, endless = map(json.loads, searches.splitlines())
    assert [worker.poll() for worker in workers].count(None) == 1
    for name in "verdict", "runs", "failures", "unknown", "unreached":
        assert found[name] == expected[name]
    assert [each["seed"] for each in found["failures"] + found["unknown"]] == [39, 79, 60]
    assert [(each["seed"], each["kind"]) for each in endless["unknown"]] == [(100, "hung")]


def test_a_scheduler_that_cannot_be_reached_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr("dsim.search.fuzz.dask_cluster.CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cli("fuzz", "raft", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.status, done.out) == (2, "")
    assert done.err.startswith("error: cannot reach a Dask scheduler at 127.0.0.1")


def test_a_worker_with_another_version_refuses_to_work():
    assert "this is dsim 0.0.0" in _entry_point()("0.0.0", "work")


def test_only_the_modules_that_a_scenario_imports_travel(tmp_path):
    sources = {"mine.py": "import json, simpy, dsim, near", "near.py": "", "private.py": ""}
    for name, source in sources.items():
        Path(tmp_path, name).write_text(source)
    source_bundle = pack(Target(f"{tmp_path}/mine.py:s"), 1)
    assert (source_bundle.target.source, sorted(source_bundle.files)) == (
        "mine.py:s",
        ["mine.py", "near.py"],
    )

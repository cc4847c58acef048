import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from dsim.explore.fuzz.cluster import _entry_point
from dsim.explore.fuzz.parcel import pack
from dsim.explore.fuzz.target import Target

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
import asyncio, pathlib, sys, distributed
async def serve():
    where = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    if sys.argv[1] == "scheduler":
        server = await distributed.Scheduler(port=0, **where)
    else:
        server = await distributed.Worker(sys.argv[1], nthreads=1, local_directory=".", **where)
    print(server.address, flush=True)
    await server.finished()
asyncio.run(serve())
"""

SCENARIO = """
import os, pathlib, time
def s(sim, marks=""):
    from rules.limits import EVERY
    while sim.seed == 60:
        pass
    mark = pathlib.Path(marks, "midway")
    if sim.seed == 25 and "VICTIM" in os.environ and not mark.exists():
        mark.with_suffix(".new").write_text(os.environ["VICTIM"])
        mark.with_suffix(".new").rename(mark)
        time.sleep(60)
    sim.sometimes("never", False)
    sim.always("rule", lambda: sim.seed % EVERY != EVERY - 1)
"""
DSIM = [sys.executable, "-c", "from dsim.cli.main import main; main()"]


@pytest.fixture
def start(tmp_path):
    """Starts a process in a folder of its own, and kills it after the test."""
    (tmp_path / "guard").mkdir()
    (tmp_path / "guard/sitecustomize.py").write_text(LOOPBACK_ONLY)

    def begin(folder, *command, **variables):
        (tmp_path / folder).mkdir(exist_ok=True)
        env = {**os.environ, "PYTHONPATH": str(tmp_path / "guard"), **variables}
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
    fuzz = [*DSIM, "fuzz", "mine.py:s", "--seeds", "90", "--keep-going", "--json"]
    fuzz += ["--marks", str(tmp_path), "--seed-timeout", "1s"]
    scheduler = start("scheduler", sys.executable, "-c", SERVER, "scheduler")
    local = start("client", *fuzz)
    address = scheduler.stdout.readline().strip()
    workers = {it: start(it, sys.executable, "-c", SERVER, address, VICTIM=it) for it in "ab"}
    expected = json.loads(local.communicate()[0])
    remote = start("client", *fuzz, "--scheduler", address)
    while not (tmp_path / "midway").exists() and remote.poll() is None:
        time.sleep(0.01)
    workers[(tmp_path / "midway").read_text()].kill()
    found = json.loads(remote.communicate(timeout=60)[0])
    for name in "verdict", "runs", "failures", "unknown", "unreached":
        assert found[name] == expected[name]
    assert [each["seed"] for each in found["failures"] + found["unknown"]] == [39, 79, 60]


def test_a_scheduler_that_cannot_be_reached_is_a_clear_error(cli, monkeypatch):
    monkeypatch.setattr("dsim.explore.fuzz.cluster.CONNECT_S", 0.2)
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
    parcel = pack(Target(f"{tmp_path}/mine.py:s"), 1)
    assert (parcel.target.source, sorted(parcel.files)) == ("mine.py:s", ["mine.py", "near.py"])

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dsim.search.fuzz import pool

SCENARIOS = """
import os, signal, sys
from typing import Annotated
import dsim

def drawn(sim, size: Annotated[int, dsim.Option(draw=range(99))] = 0, label="", seed=0):
    print("noise"); print("noise", file=sys.stderr)
    sim.emit("options", size=size, label=label, seed=seed)
    sim.sometimes("never", False)
    sim.always("sevens", lambda: sim.seed % 7 != 6)
    sim.always("elevens", lambda: sim.seed % 11 != 10)

def fine(sim):
    os.write(1, b"noise")

def hostile(sim, fails=-1):
    while sim.seed == 30:
        pass
    if sim.seed == 40:
        __import__("ctypes").CDLL(None)._exit(0)
    if sim.seed == 41:
        os.kill(os.getpid(), signal.SIGSEGV)
    assert sim.seed != fails

def endless(sim):
    def tick():
        while True:
            yield sim.timeout(1)
    sim.process(tick())

runs = []
def leaky(sim):
    runs.append(1)
    assert len(runs) < 4

def broken(sim, since=0):
    assert sim.seed != 1
    if sim.seed >= since:
        raise KeyError("oops")

def stuck(sim):
    assert sim.seed != 1
    if sim.seed == 9:
        open(f"{os.getpid()}.pid", "w").close()
        while True:
            pass
"""


@pytest.fixture
def fuzz(cli):
    Path("s.py").write_text(SCENARIOS)
    return lambda line: cli("fuzz", *shlex.split(f"s.py:{line}"))


def test_the_command_to_paste_gives_the_hash_of_the_trace(fuzz, cli):
    done = fuzz("drawn --seeds 2..99 --label 'a b' --set seed=4 --json")
    (failure,) = done.json["failures"]
    assert (done.status, done.err, done.json["runs"], failure["seed"]) == (1, "", 5, 6)
    again = cli(*shlex.split(failure["command"])[1:], "--json").json
    replayed = cli("replay", failure["trace"], "--scenario", "s.py:drawn", "--json").json
    assert (again["hash"], again["warnings"]) == (replayed["hash"], [])


def test_a_planted_bug_is_found_and_its_seed_alone_brings_it_back(cli):
    search = cli("fuzz", "raft", "--bug", "skip-log-check", "--seeds", "0..", "--json")
    (failure,) = search.json["failures"]
    flags = ("--bug", "skip-log-check", "--seed", failure["seed"], "--drawn", "--json")
    assert cli("run", "raft", *flags).json["hash"] == failure["hash"]
    offline = cli("verify", failure["trace"], "--json").json
    assert offline["violations"][0]["property"] == failure["property"]


def test_keep_going_groups_failures_by_property(fuzz):
    done = fuzz("drawn --seeds 300 --keep-going --out kept")
    assert done.out.count("VIOLATED") == 2
    assert "seeds 6, 13, 20, 27, 34, 41, 48, 55, 62, 69 and 32 more" in done.out
    assert "No run reached: never" in done.out
    assert len(list(Path("kept").iterdir())) == 66


def test_a_budget_ends_an_open_range(fuzz):
    done = fuzz("fine --seeds 1000.. --budget 100ms --json")
    assert (done.status, done.json["ending"], done.json["warnings"]) == (0, "budget", [])
    assert done.json["next_seed"] > 1000
    assert not Path("failures").exists()


@pytest.fixture
def only_the_endless_seed_takes_time(monkeypatch):
    """No other seed can meet the time limit, however slow the machine."""
    watch = pool._Worker.watch

    def watch_endless(worker):
        seed, spent_s = watch(worker)
        return seed, spent_s if seed == 30 else 0

    monkeypatch.setattr(pool._Worker, "watch", watch_endless)


@pytest.mark.usefixtures("only_the_endless_seed_takes_time")
@pytest.mark.parametrize(("flags", "status", "runs"), [("-j1", 3, 60), ("-j2 --fails 50", 1, 51)])
def test_seeds_that_hang_or_crash_are_reported_and_the_rest_go_on(fuzz, flags, status, runs):
    done = fuzz(f"hostile --seeds 60 --seed-timeout 100ms --json {flags}")
    lost = [(each["seed"], each["kind"]) for each in done.json["unknown"]]
    assert lost == [(30, "hung"), (40, "crashed"), (41, "crashed")]
    assert (done.status, done.json["runs"]) == (status, runs)


def test_runs_that_reach_the_step_limit_are_not_ok(fuzz):
    done = fuzz("endless --seeds 3 --max-steps 50")
    assert done.status == 3
    assert "UNKNOWN  seeds 0, 1, 2" in done.out
    assert "--seed 0 --drawn --max-steps 50" in done.out


def test_state_left_over_from_earlier_runs_is_called_out(fuzz):
    done = fuzz("leaky --seeds 9 --jobs 1 --json")
    assert [(it["seed"], it["reproduced"]) for it in done.json["failures"]] == [(3, False)]
    assert done.status == 1
    assert "NOT DETERMINISTIC" in done.err
    assert "dsim audit s.py:leaky" in done.err


@pytest.mark.parametrize(
    "line",
    [
        "broken",
        "drawn --size big",
        "fine --seeds 5..5",
        "fine --seeds many",
        "fine --budget 5",
        "fine --out s.py/traces",
        "fine --generator dice",
        "fine --faults missing.txt",
    ],
)
def test_bad_usage_is_one_error(fuzz, line):
    done = fuzz(line)
    assert (done.status, done.out, done.err.count("error: ")) == (2, "", 1)


def test_an_error_at_a_later_seed_loses_no_finding(fuzz):
    done = fuzz("broken --since 5 --keep-going --json")
    assert (done.status, done.json["runs"], len(done.json["failures"])) == (1, 5, 1)
    assert "error: seed 5" in done.err


def test_scheduler_without_the_extra_says_what_to_install(fuzz, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = fuzz("fine --scheduler 127.0.0.1:1")
    assert (done.status, "dsim[dask]" in done.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal to a process group")
def test_ctrl_c_keeps_what_was_found_and_leaves_no_worker(fuzz, cli):
    program = [sys.executable, "-c", "from dsim.cli.main import main; main()"]
    arguments = ["fuzz", "s.py:stuck", "--keep-going", "--json", "-j1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*program, *arguments], start_new_session=True, **pipes) as process:
        while not (workers := list(Path().glob("*.pid"))) and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, err) == (130, b"")
    (failure,) = json.loads(out)["failures"]
    assert cli("verify", failure["trace"]).status == 1
    with pytest.raises(ProcessLookupError):
        os.kill(int(workers[0].stem), 0)


def test_what_a_draw_made_moot_is_said_only_of_a_run_that_was_asked_for(cli):
    Path("plain.py").write_text("def plain(sim): pass")
    narrow = ["raft", "--election-min", "20ms", "--election-max", "20ms", "--duration", "50ms"]
    for run, text in (["plain.py:plain"], "has no Network"), (narrow, "Liveness is not required"):
        assert text in cli("run", *run, "--faults", "swarm").out
        assert text not in cli("run", *run, "--drawn").out

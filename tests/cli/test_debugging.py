"""The debugger, logging and bisection."""

import io
import logging
import random
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

import dsim

MODEL = """
import asyncio, logging, random, uuid
import dsim

def server(host):
    while True:
        sender, message = yield host.receive()
        logging.getLogger("app").info("got %s", message)
        host.sim.emit("drew", value=[random.random(), str(uuid.uuid4())])

async def client(host):
    where = "async"
    await asyncio.sleep(0.001)
    host.send("server", "ping")
    host.send("client", "echo")
    reply = await host.receive()
    logging.debug("done")

def model(sim):
    def process():
        where = "process"
        yield sim.timeout(20 * dsim.MS)
        depth = 1
        divide(0)

    def alarm(where="timer"):
        pass

    network = dsim.Network(sim)
    network.host("server", server)
    network.host("client", client)
    sim.timer(10 * dsim.MS, alarm)
    sim.timer(11 * dsim.MS, [].clear)
    sim.process(process())

def divide(by):
    return 1 / by
"""
CODE = "model.py:model"


@pytest.fixture
def steps(cli):
    Path("model.py").write_text(MODEL)
    cli("run", CODE, "-o", "t.jsonl", "--log", "debug")
    return cli("show", "t.jsonl", "--json").json["shown"]


@pytest.fixture
def debug(cli, monkeypatch):
    def call(steps, fields, commands, flags=("--scenario", CODE)):
        step = [each for each in steps if fields.items() <= each.items()][-1]
        monkeypatch.setattr(sys, "stdin", io.StringIO(commands))
        return cli("replay", "t.jsonl", *flags, "--until", step["step"], "--pdb")

    return call


@pytest.mark.parametrize(
    ("fields", "name", "value"),
    [
        ({"kind": "setup"}, "sim.seed + 42", "42"),
        ({"kind": "deliver", "node": "server"}, "message", "'ping'"),
        ({"kind": "deliver", "node": "client"}, "reply", "('client', 'echo')"),
        ({"kind": "timer", "name": "asyncio"}, "where", "'async'"),
        ({"kind": "timer", "name": "alarm"}, "where", "'timer'"),
        ({"kind": "wake", "process": "process"}, "where", "'process'"),
    ],
)
def test_pdb_stops_in_the_users_code_with_its_locals(steps, debug, fields, name, value):
    done = debug(steps, fields, f"p {name}\nc\n")
    assert f"(Pdb) {value}\n" in done.out
    assert done.status == 0


def test_a_step_that_raised_gets_a_post_mortem(steps, debug):
    done = debug(steps, {"kind": "error"}, "p by\nup\np depth\nc\n")
    assert "-> return 1 / by\n(Pdb) 0\n" in done.out
    assert "(Pdb) 1\n" in done.out
    assert done.status == 1


def test_quitting_in_an_async_host_is_no_violation(steps, debug):
    assert debug(steps, {"kind": "deliver", "node": "client"}, "q\n").status == 130


def test_a_step_without_user_code_says_so(steps, debug):
    assert "runs none of the scenario's code" in debug(steps, {"name": "clear"}, "").err


def test_pdb_stops_in_a_built_in_algorithm(cli, debug):
    cli("run", "raft", "--duration", "300ms", "-o", "t.jsonl")
    steps = cli("show", "t.jsonl", "--json").json["shown"]
    done = debug(steps, {"kind": "deliver", "node": "n1"}, "c\n", flags=())
    assert re.search(r"> .*raft.server\.py", done.out), done.out


def test_logs_have_time_and_host_and_change_no_hash(cli, steps):
    quiet, loud = cli("run", CODE, "--json"), cli("run", CODE, "--json", "--log", "info")
    assert quiet.json["hash"] == loud.json["hash"]
    assert quiet.err == ""
    assert re.fullmatch(r" *\d\.\d{3} ms  server    INFO app: got ping\n", loud.err)
    again = cli("replay", "t.jsonl", "--scenario", CODE, "--log", "debug")
    assert again.status == 1
    assert "client    DEBUG root: done" in again.err


def test_handlers_see_virtual_time_and_move_no_draw(cli, steps, caplog, monkeypatch):
    class Sampling(logging.Handler):
        def emit(self, record):
            random.random(), uuid.uuid4()

    quiet = dsim.run(CODE).hash
    monkeypatch.setattr(logging.getLogger("app"), "handlers", [Sampling()])
    caplog.clear()
    with caplog.at_level(logging.INFO):
        assert dsim.run(CODE).hash == quiet
    (record,) = caplog.records
    step = steps[record.sim_step - 1]
    assert (record.sim_host, step["notes"][0]["note"]) == ("server", "got ping")
    assert record.created - 1_893_456_000 == pytest.approx(step["time"] / 1e6, abs=1e-5)


def test_every_reader_takes_a_trace_with_notes(cli, steps):
    assert "log INFO app: got ping" in cli("show", "t.jsonl", "--node", "server").out
    cli("run", CODE, "-o", "quiet.jsonl")
    assert cli("diff", "t.jsonl", "quiet.jsonl").status == 0
    assert cli("verify", "t.jsonl").status == 1
    assert cli("view", "t.jsonl", "-o", "t.html").status in (0, 1)
    briefly = "--scenario", CODE, "--step-budget", 500
    assert cli("shrink", "t.jsonl", "-o", "small.jsonl", *briefly).status == 0


@pytest.mark.parametrize("change", ["none", "edit", "remove", "move"])
def test_dsim_and_the_manuals_checker_notice_altered_notes(cli, steps, change, monkeypatch):
    lines = Path("t.jsonl").read_text().splitlines(keepends=True)
    at = next(number for number, line in enumerate(lines) if "got ping" in line)
    note = lines.pop(at)
    if change != "remove":
        lines.insert(at + (change == "move"), note.replace("got", "lost", change == "edit"))
    Path("t.jsonl").write_text("".join(lines))
    page = (Path(__file__).parents[2] / "docs/trace-format.md").read_text("utf-8")
    checker = re.search(r'title="check_chain.py"\n(.*?)```', page, re.DOTALL)[1]
    Path("check.py").write_text(checker)
    done = subprocess.run([sys.executable, "check.py", "t.jsonl"], capture_output=True)
    assert (cli("show", "t.jsonl").status, done.returncode) == (
        (0, 0) if change == "none" else (2, 1)
    )


def test_a_diverged_replay_points_to_audit(cli, steps):
    Path("model.py").write_text(MODEL.replace("ping", "pong"))
    assert f"dsim audit {CODE} --seed 0" in cli("replay", "t.jsonl", "--scenario", CODE).err


def test_git_bisect_finds_the_bad_commit_past_one_that_does_not_load(cli):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.run(["git", *who, *arguments], capture_output=True, text=True).stdout

    git("init")
    Path("model.py").write_text("from limit import N\ndef model(sim):\n assert N < 5\n")
    for value in "1", "2", "(", "3", "7", "8":
        Path("limit.py").write_text(f"N = {value}\n")
        git("add", "model.py", "limit.py")
        git("commit", "-m", f"N is {value}")
    briefly = "from dsim.search import rerun; rerun.MOST_SCHEDULES = 3"
    program = [sys.executable, "-c", f"{briefly}; from dsim.cli.main import main; main()"]
    subprocess.run([program[0], "-B", *program[1:], "run", CODE, "-o", "t"], capture_output=True)
    git("bisect", "start", "HEAD", "HEAD~5")
    git("bisect", "run", *program, "replay", "t", "--scenario", CODE, "--rerun")
    log = git("bisect", "log")
    assert re.search(r"# first bad commit: \S+ N is 7", log), log
    assert re.search(r"# skip: \S+ N is \(", log), log

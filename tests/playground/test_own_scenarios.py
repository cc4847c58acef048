"""`dsim play SCENARIO`, without a browser."""

import json
import random
import time
from contextlib import ExitStack
from pathlib import Path

import orjson
import pytest

from dsim.playground import scenario_run
from dsim.playground.scenario_run import OwnScenario
from dsim.playground.session import Session, Tab
from dsim_traces.durations import MS, SECOND

SCENARIOS = """
import os, threading, time, dsim

def shop(sim, workers: int = 1):
    def server(host):
        def tick():
            while True:
                time.sleep(0.008)
                host.send("client", [time.time(), os.urandom(2).hex()])
        for _ in range(workers):
            threading.Thread(target=tick).start()
    def client(host):
        while True:
            sim.emit("ok", process=[], node=[host.receive()[1]])
    network = dsim.Network(sim)
    network.host("server", server)
    network.host("client", client)

def fragile(sim):
    boots = []
    def server(host):
        boots.append(sim.now)
        assert len(boots) == 1
        yield host.sleep(dsim.SECOND)
    dsim.Network(sim).host("server", server)

def spinner(sim):
    def server(host):
        yield host.sleep(dsim.MS)
        while True:
            pass
    dsim.Network(sim).host("server", server)

def broken(sim):
    raise KeyError("no stock")
"""


@pytest.fixture
def play(tmp_path):
    (tmp_path / "mine.py").write_text(SCENARIOS)
    with ExitStack() as stack:

        def start(function, **options):
            session = Session(pytest.fail, OwnScenario(f"{tmp_path}/mine.py:{function}", options))
            stack.callback(lambda: session.playground.close())
            return session

        yield start


def ask(session, kind, **members):
    return session.answer(Tab(), json.dumps({"type": kind, **members}))


def shown(session):
    return orjson.loads(orjson.dumps(session.update_for(Tab(is_ready=True))))


def replayed(cli, session):
    saved = ask(session, "save", side=0)
    Path(saved["name"]).write_bytes(b"".join(session.downloads[saved["path"]].chunks()))
    result = cli(*saved["command"].split()[1:], "--json").json
    assert result["hash"] == saved["hash"] == shown(session)["panes"][0]["hash"]
    assert (result["verdict"], saved["differs"]) == (saved["verdict"], False)
    return result


def test_threads_take_faults_and_the_trace_of_what_was_shown_replays(play, cli):
    real_clock = time.time
    session, rng = play("shop", workers="3"), random.Random(1)
    for rate, action in zip([0.3, 0, 0, 0.3, 0], ["restart", "crash"] * 3, strict=False):
        for kind, members in [
            ("loss", {"rate": rate}),
            ("cut", {"nodes": ["client"]}),
            ("heal", {}),
            (action, {"node": "server"}),
        ]:
            assert ask(session, kind, **members) is None
            session.playground.advance(rng.randrange(9 * MS))
    assert time.time is real_clock
    assert "no server" in ask(session, "crash", node="n1")["message"]
    assert "takes commands" in ask(session, "send", command={"f": "read", "key": "k"})["message"]
    result = replayed(cli, session)
    assert result["verdict"] == "unknown"  # It was cut off.
    assert {"crash", "loss", "partition"} <= set(result["stats"]["faults_by_kind"])


def test_a_run_waits_for_a_crashed_host_and_ends_at_its_violation(play, cli):
    session = play("fragile")
    ask(session, "crash", node="server")
    session.playground.advance(5 * SECOND)
    assert (shown(session)["down"], shown(session)["over"]) == (["server"], False)
    ask(session, "restart", node="server")
    assert shown(session)["panes"][0]["findings"]["verdict"] == "violated"
    assert shown(session)["down"] == []
    assert replayed(cli, session)["verdict"] == "violated"


def test_a_process_that_dies_stops_the_run_and_its_steps_can_be_saved(play, cli):
    session = play("shop")
    session.playground.advance(20 * MS)
    process = session.playground.panes[0].run._worker._process
    process.kill()
    process.wait()
    session.playground.advance(20 * MS)
    assert "process has died" in shown(session)["trouble"]
    assert "has stopped" in ask(session, "crash", node="server")["message"]
    assert replayed(cli, session)["verdict"] == "unknown"


def test_a_process_that_hangs_is_ended_and_a_new_run_can_start(play, monkeypatch):
    session = play("spinner")
    process = session.playground.panes[0].run._worker._process
    with monkeypatch.context() as patch:
        patch.setattr(scenario_run, "PATIENCE_S", 0.05)
        session.playground.advance(SECOND)
    assert "a loop that never waits" in shown(session)["trouble"]
    assert process.poll() is not None
    assert ask(session, "start", **shown(session)["setup"]) is None
    assert (shown(session)["trouble"], shown(session)["over"]) == (None, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mine.py:broken"], "no stock"),
        (["mine.py:shop", "--wrokers", "2"], "--workers"),
        (["--set", "nodes=3"], "needs a scenario"),
    ],
)
def test_a_scenario_that_cannot_start_is_refused_in_the_terminal(play, cli, words, cause):
    refused = cli("play", "--no-open", "--port", "0", *words)
    assert (refused.status, refused.out) == (2, "")
    assert cause in refused.err

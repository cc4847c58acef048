"""Ways in which a scenario's checks can fail to run. None of them may be `ok`."""

import contextlib
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest
import simpy

import dsim
from dsim_traces.reader import read_whole


def waits(sim):
    yield sim.timeout(1)


def listens(host):
    yield host.receive()


def after_a_run(act, *, again=False, shuffled=False):
    def scenario(sim):
        if shuffled:
            sim.shuffle_ties()
        network = dsim.Network(sim)
        network.host("a", listens)
        sim.timer(dsim.SECOND, lambda: None)
        sim.run(until=5)
        act(sim, network)
        if again:
            sim.run()

    return scenario


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda sim, _: sim.process(waits(sim)), "process waits"),
        (lambda sim, _: simpy.Process(sim, waits(sim)), "process waits"),
        (lambda sim, _: sim.timer(1, lambda: None), "timer"),
        (lambda _, network: network.host("b", listens), "host b"),
        (lambda _, network: network.hosts["a"].restart(), "host a"),
        (lambda _, network: network.hosts["a"].send("a", 1), "message"),
        (lambda sim, _: sim.always("p", lambda: True), "after the last step"),
    ],
)
def test_what_is_begun_after_the_last_run_makes_it_unknown(cli, act, words, shuffled):
    result = dsim.run(after_a_run(act, shuffled=shuffled), trace="t.jsonl")
    assert (result.verdict, words in result.warnings[0]) == ("unknown", True)
    assert [note.note for note in read_whole("t.jsonl").notes] == [result.warnings[0]]
    assert cli("verify", "t.jsonl").status == 3
    assert dsim.run(after_a_run(act, again=True, shuffled=shuffled)).verdict == "ok"


@pytest.mark.parametrize(
    "act",
    [
        lambda sim, _: None,
        lambda sim, _: simpy.Store(sim).put(1),
        lambda sim, _: sim.timer(1, lambda: None).cancel(),
        lambda sim, _: sim.emit("total", value=1),
        lambda _, network: network.hosts["a"].crash(),
    ],
)
def test_a_model_may_leave_things_waiting_and_tidy_up(act):
    assert dsim.run(after_a_run(act)).verdict == "ok"


@pytest.mark.parametrize("kind", ["always", "eventually"])
def test_a_late_property_that_is_false_is_violated(cli, kind):
    scenario = after_a_run(lambda sim, _: getattr(sim, kind)("p", lambda: False))
    assert dsim.run(scenario, trace="t.jsonl").violations[0].property == "p"
    assert dsim.replay("t.jsonl", scenario=scenario).verdict == "violated"


def test_a_scenario_with_no_property_is_ok_and_so_is_its_trace(cli):
    assert dsim.run(lambda sim: sim.process(waits(sim)), trace="t.jsonl").verdict == "ok"
    assert cli("verify", "t.jsonl").status == 0


def in_fresh_python(files, program, *flags):
    for name, text in files.items():
        Path(name).write_text(text)
    command = [sys.executable, *flags, "-c", program]
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.split()


def test_asserts_that_are_switched_off_are_not_ok(cli):
    files = {
        "plain.py": "def s(sim):\n sim.always('p', lambda: True)  # No assert here.",
        "library.py": "def check():\n assert False",
        "uses.py": "import library\ndef s(sim):\n sim.timer(1, library.check)",
    }
    program = """
import dsim
print(dsim.run("plain.py:s").verdict)
print(dsim.run("uses.py:s").verdict, "line 2 of library.py" in dsim.run("uses.py:s").warnings[0])
print(dsim.run("raft", options={"duration": "500ms"}).verdict)
"""
    assert in_fresh_python(files, program, "-O") == ["ok", "unknown", "True", "ok"]


ESCAPES = """
import os, sys, threading, dsim
from os import _exit

def caught(call):
    try: call()
    except BaseException: pass

def threaded(call):
    thread = threading.Thread(target=caught, args=[call])
    thread.start()
    thread.join()

def places(call):
    def generator(host):
        call()
        yield host.receive()
    async def coroutine(host):
        call()
    yield lambda sim: call()
    yield lambda sim: sim.timer(1, call)
    yield lambda sim: sim.always("p", call)
    yield lambda sim: sim.eventually("p", call)
    yield lambda sim: sim.stats(call)
    yield lambda sim: dsim.Network(sim).host("a", generator)
    yield lambda sim: dsim.Network(sim).host("a", coroutine)

def verdict(scenario):
    try: return dsim.run(scenario).verdict
    except dsim.UsageError: return "refused"

calls = [
    lambda: os._exit(0), lambda: _exit(0), lambda: os.abort(), lambda: os.fork(),
    lambda: os.execlp("true", "true"), lambda: sys.exit(0),
]
print(*{verdict(scenario) for call in calls for scenario in places(call)} - {"violated", "unknown"})
print(*{verdict(lambda sim: sim.timer(1, lambda: caught(call))) for call in calls[:-1]})
print(verdict(lambda sim: threaded(calls[0])))

def waiting(sim):
    try: yield sim.event()
    finally: os._exit(0)
print(verdict(lambda sim: sim.process(waiting(sim))))
"""


def test_a_scenario_cannot_end_or_copy_the_process(cli):
    assert in_fresh_python({}, ESCAPES) == ["refused", "unknown", "unknown", "ok"]


def test_the_process_can_fork_again_afterwards():
    before = os.fork, os._exit
    dsim.run(lambda sim: None)
    assert (os.fork, os._exit) == before


def test_a_scenario_that_catches_a_refusal_from_its_own_run_is_unknown():
    def scenario(sim):
        sim.always("p", lambda: (False, "message"))
        with pytest.raises(dsim.UsageError):
            sim.run()

    assert dsim.run(scenario).verdict == "unknown"


@pytest.mark.parametrize(
    "call",
    [
        lambda sim, host: sim.check("raft"),
        lambda sim, host: sim.always("x", False),
        lambda sim, host: sim.eventually("x", False),
        lambda sim, host: sim.emit("seen", values={1}),
        lambda sim, host: sim.invoke(None, "read"),
        lambda sim, host: host.send("a", {1, 2}),
        lambda sim, host: host.send("nobody", 1),
    ],
)
def test_a_refusal_that_is_swallowed_is_unknown(call):
    def scenario(sim):
        def handler(host):
            with contextlib.suppress(Exception):
                call(sim, host)
            yield host.receive()

        dsim.Network(sim).host("a", handler)

    result = dsim.run(scenario)
    assert (result.verdict, "caught dsim's error" in result.warnings[0]) == ("unknown", True)


def test_stopping_during_the_set_up_is_unknown_if_anything_was_to_run():
    assert dsim.run(lambda sim: (sim.process(waits(sim)), sim.stop())).verdict == "unknown"
    assert dsim.run(lambda sim: sim.stop())
    with pytest.raises(dsim.UsageError, match="without calling it"):
        dsim.run(lambda sim: sim.timer(10, sim.stop()))


@pytest.mark.parametrize(
    ("act", "verdict"),
    [
        (lambda store, event, process: store.put(1), "unknown"),
        (lambda store, event, process: event.succeed(), "unknown"),
        (lambda store, event, process: process.interrupt(), "unknown"),
        (lambda store, event, process: simpy.Store(event.env).put(1), "ok"),
        (lambda store, event, process: event.env.event().succeed(), "ok"),
    ],
)
def test_waking_a_process_after_the_last_run_is_unknown(act, verdict):
    def scenario(sim):
        def consumer():
            yield store.get() | event

        store, event = simpy.Store(sim), sim.event()
        process = sim.process(consumer())
        sim.run()
        act(store, event, process)

    assert dsim.run(scenario).verdict == verdict


@pytest.mark.parametrize("kind", ["eventually", "sometimes"])
@pytest.mark.parametrize("reply", [("a", 1), (False, "no such key"), [True, False], KeyError()])
def test_a_predicate_that_has_been_false_may_give_any_reply(kind, reply):
    def scenario(sim):
        got = {}
        getattr(sim, kind)("answered", lambda: got.get("reply"))
        sim.timer(1, lambda: got.update(reply=reply))

    result = dsim.run(scenario)
    assert (result.verdict, result.warnings, result.unreached) == ("ok", (), ())


def test_a_tuple_of_data_is_true():
    assert dsim.run(lambda sim: sim.eventually("answered", lambda: ("a", 1)))


def test_conditions_with_messages_are_not_taken_for_true_in_silence():
    with pytest.raises(dsim.UsageError, match="always true"):
        dsim.run(lambda sim: sim.always("x", lambda: [(True, "one"), (False, "two")]))
    result = dsim.run(lambda sim: sim.always("x", lambda: sim.now > 0 or "not safe"))
    assert "gave the string 'not safe'" in result.warnings[0]


@pytest.mark.parametrize(
    ("level", "parts", "verdict"),
    [
        (logging.ERROR, [f"failed: {AssertionError('lost')!r}"], "violated"),
        (logging.WARNING, ["results: %s", [1, AssertionError("lost")]], "violated"),
        (logging.INFO, [f"failed: {AssertionError('lost')!r}"], "ok"),
        (logging.ERROR, [f"failed: {OSError('lost')!r}"], "ok"),
    ],
)
def test_an_assertion_that_is_logged_after_it_was_handled_counts(level, parts, verdict):
    log = logging.getLogger("worker").log
    assert dsim.run(lambda sim: sim.timer(1, lambda: log(level, *parts))).verdict == verdict

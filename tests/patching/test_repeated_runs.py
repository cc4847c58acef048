"""What makes repeated runs cheap changes no result, and leaves nothing behind."""

import asyncio
import os
import random
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from types import ModuleType

import pytest

import dsim
from dsim.patching.lingering import many_runs, undo_soon
from dsim.patching.patcher import Group, Patch
from dsim.patching.random_state import RandomState


def mixed(sim):
    class Item:
        def __init__(self, number):
            self.number = number

    picked_up = [type(each).__name__ for each in (os.write, open, threading.get_ident)]
    lock = threading.Lock()

    def report(host):
        order = [item.number for item in {Item(n) for n in range(8)}]
        with lock:
            sim.emit("saw", order=order, picked_up=picked_up, hour=time.localtime(0).tm_hour)

    def threaded(host):
        for _ in range(2):
            threading.Thread(target=report, args=(host,)).start()

    async def asynchronous(host):
        await asyncio.to_thread(report, host)
        assert sim.rng("luck").chance(0.7)

    network = dsim.Network(sim)
    network.host("a", threaded)
    network.host("b", asynchronous)


def outcomes(seeds):
    results = {seed: dsim.run(mixed, seed=seed) for seed in seeds}
    return {seed: (result.verdict, result.hash) for seed, result in results.items()}


def state_of_process():
    homes = (os, socket, time, threading, asyncio.BaseEventLoop, threading.Thread, sqlite3.Cursor)
    return [dict(vars(home)) for home in homes], os.environ.get("TZ"), time.tzname


def test_a_run_is_the_same_within_a_search_and_alone():
    outcomes([0])
    alone = outcomes(range(12))
    with many_runs():
        assert outcomes(reversed(range(12))) == alone
    assert {verdict for verdict, _ in alone.values()} == {"ok", "violated"}


def test_a_search_that_is_interrupted_leaves_the_process_as_it_was():
    outcomes([0])
    before = state_of_process()
    with pytest.raises(KeyboardInterrupt), many_runs():  # noqa: PT012
        outcomes(range(3))
        raise KeyboardInterrupt
    assert state_of_process() == before


def test_fuzzing_gives_the_hash_and_the_time_zone_back():
    code = """if True:
        import os, time, dsim
        real = object.__hash__
        def scenario(sim):
            dsim.Network(sim).host("a", lambda host: None)
        dsim.fuzz(scenario, seeds=5, faults="none")
        print(object.__hash__ is real, os.environ["TZ"], time.localtime(0).tm_hour)
    """
    done = subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, "TZ": "XYZ-3"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, done.stderr) == ("True XYZ-3 3\n", "")


def test_undoing_waits_for_the_outermost_search_and_happens_once():
    calls = []

    def undo():
        calls.append("undone")

    with many_runs():
        with many_runs():
            undo_soon(undo)
        undo_soon(undo)
        assert not calls
    assert calls == ["undone"]


def test_a_group_that_is_used_again_notices_what_changed_before_and_during_its_use():
    class Holder:
        def method(self):
            return "real"

    home = ModuleType("home")
    home.function = real = lambda: "real"
    patches = [
        Patch(home, "function", lambda: "stand-in", copies=True),
        Patch(Holder, "method", lambda self: "stand-in"),
        Patch(Holder, "added", 1),
    ]
    group = Group("test", lambda: patches)
    for _ in range(3):
        with group:
            assert (home.function(), Holder().method(), Holder.added) == ("stand-in", "stand-in", 1)
        assert (home.function, Holder().method(), hasattr(Holder, "added")) == (real, "real", False)
    with group:
        home.function = mock = lambda: "mock"
    assert home.function is mock
    with group:
        assert (home.function(), Holder().method()) == ("mock", "stand-in")


def test_a_search_gives_the_tool_of_sys_monitoring_back():
    def tools():
        return [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []

    before = tools()
    with many_runs():
        outcomes(range(2))
    assert tools() == before


def test_a_race_is_found_as_before_after_a_run_with_very_many_calls():
    def add(counts):
        counts[0] += 1

    def scenario(sim, calls: int = 1):
        def work(counts):
            for _ in range(calls):
                add(counts)

        def main(host):
            counts = [0]
            threads = [threading.Thread(target=work, args=(counts,)) for _ in range(2)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
            assert counts == [2 * calls]

        dsim.Network(sim).host("a", main)

    with many_runs():
        before = [dsim.run(scenario, seed=seed) for seed in range(30)]
        dsim.run(scenario, options={"calls": 600})
        assert [dsim.run(scenario, seed=seed) for seed in range(30)] == before
    assert not all(before)


@pytest.mark.parametrize("copies_memory", [True, False])
def test_an_exchange_lends_the_shared_generator_another_state(monkeypatch, copies_memory):
    monkeypatch.setattr("dsim.patching.random_state._IS_LAID_OUT_SO", copies_memory)
    own, twin, before = RandomState(b"seed"), random.Random(b"seed"), random.getstate()
    for _ in range(3):
        own.exchange()
        drawn = random.gauss(), random.getrandbits(8_000)
        own.exchange()
        assert drawn == (twin.gauss(), twin.getrandbits(8_000))
        assert random.getstate() == before

import asyncio
import gc
import subprocess
import sys
import threading
import weakref
from concurrent.futures import Future
from dataclasses import dataclass

import pytest

import dsim
from dsim.patching import hashes


class Peer:
    pass


class Slotted:
    __slots__ = ("name",)


class Text(Peer, str):
    pass


def in_process(function, seed=0):
    seen = []

    def scenario(sim):
        dsim.Network(sim).host("a", lambda host: seen.append(function()))

    result = dsim.run(scenario, seed=seed)
    assert result.verdict == "ok", result.violations
    return seen[0]


def order_of(make, collect=set):
    members = [make() for _ in range(20)]
    positions = {id(member): position for position, member in enumerate(members)}
    return [positions[id(member)] for member in collect(members)]


def defined_in_the_run():
    return type("Local", (), {})()


@pytest.mark.parametrize("make", [Peer, Slotted, defined_in_the_run, threading.Thread, Future])
@pytest.mark.parametrize("collect", [set, frozenset, weakref.WeakSet, lambda all: {*all}])
def test_the_seed_decides_the_order_of_a_set_of_objects(make, collect):
    if make is Slotted and collect is weakref.WeakSet:
        collect = set

    def order(seed):
        ballast.append([make() for _ in range(7 + len(ballast))])
        return in_process(lambda: order_of(make, collect), seed)

    ballast = []
    assert order(1) == order(1) != order(2)


def test_futures_written_in_c_are_ordered_too():
    loop = asyncio.new_event_loop()
    first, second = (in_process(lambda: hash(asyncio.Future(loop=loop))) for _ in range(2))
    loop.close()
    assert first == second != in_process(lambda: hash(Peer()))


@pytest.mark.parametrize("make", [Peer, Slotted])
def test_dicts_keep_their_keys_into_a_run_and_out_of_it(make, monkeypatch):
    monkeypatch.setattr(hashes, "_MAX_WORK", 10**9)
    check_that_a_dict_keeps_its_keys(make)


LISTING = """
import runpy, sys
tests = runpy.run_path(sys.argv[1], run_name="__main__")
tests["hashes"]._MAX_WORK = 0
for name in "Peer", "Slotted":
    tests["check_that_a_dict_keeps_its_keys"](tests[name])
    assert tests["hashes"]._hashes._knows_all_old
"""


def test_dicts_keep_their_keys_when_a_run_lists_every_old_object():
    """In a fresh process, since this one holds very many."""
    done = subprocess.run([sys.executable, "-c", LISTING, __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def check_that_a_dict_keeps_its_keys(make):
    table = {make(): None for _ in range(10)}

    def grow():
        for _ in range(3):
            table[make()] = None
            gc.collect(0)
        return all(key in table for key in list(table))

    assert in_process(grow)
    assert in_process(grow, seed=1)
    assert sum(key in table for key in list(table)) == 16


def test_a_finalizer_in_a_cycle_finds_the_members_of_its_set():
    found = []

    class Owner:
        def __init__(self):
            self.me, self.child = self, Peer()
            self.children = {self.child}

        def __del__(self):
            found.append(self.child in self.children)

    in_process(lambda: (Owner(), None)[1])
    gc.collect()
    assert found == [True]


def test_classes_with_a_hash_of_their_own_keep_it():
    def look():
        @dataclass(frozen=True)
        class Point:
            x: int

        @dataclass
        class Mutable:
            x: int

        return hash(Text("a")), hash(Point(1)), Mutable.__hash__

    assert in_process(look) == (hash("a"), hash((1,)), None)


AFTERWARDS = """
import gc, dsim
class Peer: pass
def state(): return object.__hash__, list(gc.callbacks), hash(old)
old, kept = Peer(), set()
before = state()
dsim.run(lambda sim: dsim.Network(sim).host("a", lambda host: kept.update({old, Peer()})))
assert all(each in kept for each in list(kept)) and len(kept) == 2
kept.clear()
gc.collect()
assert state() == before
"""


def test_nothing_is_left_once_the_objects_of_a_run_have_died():
    done = subprocess.run([sys.executable, "-c", AFTERWARDS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")

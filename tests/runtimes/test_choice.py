import re
from pathlib import Path

import pytest
import simpy

import dsim
from dsim.runtimes import choice
from dsim.runtimes.resumable import Generators

API = Path(__file__).parents[2] / "docs" / "api.md"


def generator(host):
    host.sim.emit("ran")
    yield host.sleep(1)


async def coroutine(host):
    host.sim.emit("ran")


def run_host(function):
    return dsim.run(lambda sim: dsim.Network(sim).host("a", function) and None)


@pytest.mark.parametrize("function", [generator, coroutine])
def test_what_a_plain_function_returns_runs_in_the_same_steps(function):
    assert run_host(lambda host: function(host)).hash == run_host(function).hash


@pytest.mark.parametrize("name", ["raft", "multipaxos", "lockstep", "prediction"])
def test_built_in_hosts_are_known_to_be_generators_before_they_are_called(name, monkeypatch):
    monkeypatch.setattr(choice, "RUNTIMES", (Generators(),))
    assert dsim.run(name, max_steps=20).steps == 20


def test_a_runtime_can_make_a_hosts_waits_block(monkeypatch):
    class Blocking:
        def accepts(self, function):
            return True

        def start(self, host, boot, function):
            boot.block = lambda event: isinstance(event, simpy.Event) and "waited"
            function(host)

    monkeypatch.setattr(choice, "RUNTIMES", (Blocking(),))
    got = []
    run_host(lambda host: got.extend([host.sleep(1), host.receive(), host.disk.sync()]))
    assert got == ["waited"] * 3


def test_dir_shows_only_documented_names():
    sim = dsim.Simulation()
    network = dsim.Network(sim)
    documented = {*re.findall(r"`(\w+)", API.read_text("utf-8")), *dir(simpy.Environment)}
    for thing in sim, network, network.host("a", generator):
        assert set(dir(thing)) <= documented
        assert set(dir(thing)) <= {*vars(thing), *dir(type(thing))}

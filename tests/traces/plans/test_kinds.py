from typing import Annotated

import pytest

import dsim
from dsim.search.shrink import faults
from dsim.search.shrink.lifetimes import end_of
from dsim.viewer.document import page
from dsim.world.faults import effects
from dsim_traces.errors import UsageError
from dsim_traces.plans import kinds, schema
from dsim_traces.plans.checking import check_fault
from dsim_traces.plans.kinds import Crash, HostFault, Resume, typed


@pytest.mark.parametrize(
    "stored",
    [
        {"at": 0, "kind": "crash", "hosts": ["a"]},
        {"at": 0, "kind": "crash", "hosts": ["a"], "disk": "lose", "for": 0},
        {"at": 1, "kind": "partition", "groups": [["a"], ["b"]], "one_way": False},
        {"at": 1, "kind": "loss", "rate": 1, "from": ["a"], "when": "vote", "after": 0},
        {"at": 1, "kind": "action", "name": "send", "value": None},
        {"kind": "clock", "hosts": [], "drift": 0},
    ],
)
def test_fault_is_stored_again_exactly_as_it_was_written(stored):
    assert repr(typed(stored).stored()) == repr(stored)


def test_fault_is_frozen():
    fault = Crash(hosts=("a",))
    with pytest.raises(AttributeError):
        fault.disk = "keep"
    assert (fault.replace(disk="keep").disk, fault.disk) == ("keep", "lose")


@pytest.fixture
def throttle():
    class Throttle(HostFault, kind="throttle"):
        ended_by = "resume"
        rate: Annotated[float, schema.RATE]
        by: Annotated[int, schema.SLOWNESS] = 0

    yield Throttle
    del kinds.KINDS["throttle"]


def test_new_kind_is_checked_and_shrunk_by_its_type_alone(throttle):
    with pytest.raises(UsageError, match='throttle needs "rate": a share from 0 to 1'):
        check_fault({"at": 0, "kind": "throttle", "hosts": ["a"]})
    fault = throttle(at=10, hosts=("a",), rate=0.5, by=120)
    assert list(faults.simpler(fault)) == [fault.without("by")]
    assert fault.replace(by=100) in faults.rounder(fault)
    assert end_of((fault, Resume(at=30, hosts=("a",))), 0) == 30


def test_swarm_draws_a_new_kind_only_for_a_scenario_that_names_it(throttle, monkeypatch):
    struck = []
    monkeypatch.setitem(effects._ON_HOST, throttle, lambda host, _: struck.append(host.name))

    def scenario(sim, named=False):
        def idle(host):
            yield sim.timeout(dsim.SECOND)

        network = dsim.Network(sim)
        network.host("a", idle)
        network.swarm(until=dsim.SECOND, kinds=["throttle"] if named else None)

    for seed in range(10):
        dsim.run(scenario, seed=seed, faults="swarm")
    assert not struck
    dsim.run(scenario, faults="swarm", options={"named": True})
    assert set(struck) == {"a"}


def test_page_learns_of_a_new_kind(throttle):
    text = page("", {}, "viewer/web/base.js")
    assert '"jump", "slow-disk", "slow-loop", "full-disk", "failed-sync", "throttle"];' in text

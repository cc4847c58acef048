import json
from dataclasses import astuple

import pytest

import dsim
from dsim import MS


def exchange(count=1, prepare=lambda network: None, trace=None, **settings):
    """Host a sends `count` messages to b at time 0. Returns when each arrived."""
    arrivals = {}

    def sender(host):
        for number in range(count):
            host.send("b", number)
        yield host.receive()

    def receiver(host):
        while True:
            _, number = yield host.receive()
            arrivals[number] = host.sim.now

    def scenario(sim):
        network = dsim.Network(sim, **settings)
        network.host("a", sender)
        network.host("b", receiver)
        network.host("c", receiver)
        prepare(network)

    assert dsim.run(scenario, trace=trace).verdict == "ok"
    return arrivals


def steps_in(trace):
    return [json.loads(line) for line in trace.read_bytes().splitlines()[1:-1]]


def test_delays_cover_the_range_with_both_ends():
    times = list(exchange(1000, delay=(3, 7)).values())
    assert set(times) == {3, 4, 5, 6, 7}
    assert all(150 < times.count(time) < 250 for time in set(times))


def test_traffic_on_one_link_moves_no_other():
    busy = exchange(20, lambda network: network.hosts["a"].send("c", "extra"))
    del busy["extra"]
    assert busy == exchange(20)


@pytest.mark.parametrize("loss", [0, 0.3, 1])
def test_every_lost_message_is_in_the_trace(tmp_path, loss):
    arrivals = exchange(1000, trace=tmp_path / "t", loss=loss)
    effects = [effect for step in steps_in(tmp_path / "t") for effect in step["effects"]]
    lost = [effect["payload"] for effect in effects if effect.get("lost") == "loss"]
    assert sorted([*lost, *arrivals]) == list(range(1000))
    assert len(lost) == pytest.approx(1000 * loss, rel=0.15)


@pytest.mark.parametrize(
    ("prepare", "reasons"),
    [
        (lambda network: network.partition(["a"], ["b", "c"]), ["partition"]),
        (lambda network: network.partition(["b"]), ["partition"]),
        (lambda network: network.sim.timer(1, lambda: network.partition("a")), ["partition"]),
        (lambda network: network.hosts["b"].crash(), ["crashed"]),
        (lambda network: network.partition(["a", "b"], ["c"]), []),
        (lambda network: network.partition(["a"], ["c"]), []),
        (lambda network: (network.partition(["a"]), network.heal()), []),
    ],
)
def test_a_dropped_message_is_in_the_trace_with_its_reason(tmp_path, prepare, reasons):
    arrivals = exchange(1, prepare, tmp_path / "t")
    drops = [step["reason"] for step in steps_in(tmp_path / "t") if step["kind"] == "drop"]
    assert (drops, len(arrivals)) == (reasons, 1 - len(reasons))


def test_a_host_cannot_be_on_both_sides_of_a_partition():
    with pytest.raises(dsim.UsageError, match="b is in two groups"):
        exchange(1, lambda network: network.partition(["a", "b"], ["b", "c"]))


@pytest.mark.parametrize(
    ("name", "delay", "election", "heartbeat"),
    [
        ("lan", (1 * MS, 5 * MS), (50 * MS, 100 * MS), 20 * MS),
        ("wan", (30 * MS, 100 * MS), (300 * MS, 600 * MS), 100 * MS),
        ("global", (100 * MS, 300 * MS), (1000 * MS, 2000 * MS), 300 * MS),
    ],
)
def test_profiles_have_their_documented_values(name, delay, election, heartbeat):
    profile = dsim.Network(dsim.Simulation(), name).profile
    assert astuple(profile)[:3] == (delay, election, heartbeat)


@pytest.mark.parametrize(
    "override", [{"delay": (0, 0)}, {"election_timeout": (1, 2)}, {"heartbeat": 3}, {"loss": 0.5}]
)
def test_an_override_changes_only_its_value(override):
    plain = dsim.Network(dsim.Simulation(), "wan").profile
    changed = dsim.Network(dsim.Simulation(), "wan", **override).profile
    for field in ("delay", "election_timeout", "heartbeat", "loss"):
        assert getattr(changed, field) == override.get(field, getattr(plain, field))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"profile": "moon"}, "lan, wan, global"),
        ({"delay": (5, 1)}, "above its maximum"),
        ({"delay": (0.001, 0.005)}, "whole microseconds"),
        ({"loss": 10}, "from 0 to 1"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(dsim.UsageError, match=message):
        dsim.Network(dsim.Simulation(), **settings)

import importlib
from pathlib import Path

import pytest

import dsim


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools/benchmarks")
    return importlib.import_module


@pytest.mark.parametrize("peer", ["detangle", "seedloop", "simloop", "simloom"])
def test_a_peers_ring_makes_every_delivery(benchmark_module, peer):
    pytest.importorskip(peer)
    assert benchmark_module("peer_rings").PEERS[peer](5, 200) == 200


@pytest.mark.parametrize("name", ["ring", "async_ring"])
def test_our_rings_take_a_step_for_every_delivery(benchmark_module, name):
    ring = getattr(benchmark_module("rings"), name)
    short, long = (dsim.run(ring, options={"deliveries": count}) for count in (100, 300))
    assert long.verdict == "ok"
    assert long.steps - short.steps >= 200


def test_a_peer_that_is_not_installed_is_named_and_sets_no_target(
    benchmark_module, monkeypatch, capsys
):
    bench = benchmark_module("bench_peers")
    monkeypatch.setattr(bench, "PEERS", {"no_such_simulator": None})
    monkeypatch.setattr(bench, "DELIVERIES", 1000)
    monkeypatch.setattr(bench, "cpu_seconds", lambda *works, rounds: [1.0] * len(works))
    assert [row.at_least for row in bench.measure(None)] == [None] * 3
    assert "no_such_simulator" in capsys.readouterr().err

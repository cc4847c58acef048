from typing import Annotated

import pytest

import dsim
from dsim.kernel.parameters import ForAdversary
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run
from dsim.search.shrink import search


def late_crash(
    sim, beats: Annotated[int, dsim.Option(draw=[400]), ForAdversary([20])] = 400, label: str = ""
):
    """It fails after its last beat, if it has ever crashed."""
    boots = []

    def server(host):
        boots.append(host.now)
        yield host.sleep(0)

    def clock(host):
        for _ in range(beats):
            yield host.sleep(dsim.SECOND // beats)
        assert len(boots) == 1

    network = dsim.Network(sim)
    network.host("server", server)
    network.host("clock", clock)
    network.swarm(["server"], until=dsim.SECOND // 2, kinds=["crash"])


@pytest.fixture
def shrunk(monkeypatch):
    monkeypatch.setattr(search, "DEFAULT_BUDGET", 6_000)
    scenario = load_scenario(late_crash)

    def shrink(faults):
        recipes = (Recipe(scenario, seed, {"label": "mine"}, faults) for seed in range(20))
        return search.shrink(next(r for r in recipes if Run(r).execute().violations), budget=6_000)

    return shrink


def test_a_long_drawn_failure_gives_way_to_a_short_one_within_the_same_limits(shrunk):
    found = shrunk("swarm")
    assert found.result.steps < 50 < 400 < found.original_result.steps
    assert found.recipe.options == {"beats": 20, "label": "mine"}
    assert {fault["kind"] for fault in found.recipe.faults} <= {"crash", "recover"}
    assert Run(found.recipe).execute().hash == found.result.hash


def test_a_written_plan_gets_no_fresh_start(shrunk):
    found = shrunk(({"at": 1_000, "kind": "crash", "hosts": ["server"], "for": 1_000},))
    assert found.recipe.options["beats"] == 400

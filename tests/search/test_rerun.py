import asyncio

import pytest

import dsim
from dsim.search.rerun import rerun


def test_most_nearby_schedules_move_the_timing_of_asyncio(tmp_path):
    took = []

    async def client(host):
        host.send("client", "so that a link has timing too")
        await asyncio.to_thread(int)
        took.append(host.now)
        if len(took) == 60:
            raise AssertionError("enough")

    def scenario(sim):
        dsim.Network(sim).host("client", client)

    dsim.run(scenario, trace=tmp_path / "t.jsonl")
    rerun(tmp_path / "t.jsonl", scenario=scenario)
    assert sum(time != took[0] for time in took) >= 25


@pytest.mark.parametrize(
    ("today", "verdict"), [("reply 7", "ok"), ("reply 8", "ok"), ("other", "unknown")]
)
def test_a_bug_is_fixed_only_if_its_property_is_checked(tmp_path, monkeypatch, today, verdict):
    def declaring(name, held):
        return lambda sim: sim.eventually(name, lambda: held)

    monkeypatch.setattr("dsim.search.rerun.MOST_SCHEDULES", 3)
    dsim.run(declaring("reply 7", False), trace=tmp_path / "t.jsonl")
    outcome = rerun(tmp_path / "t.jsonl", scenario=declaring(today, True))
    assert outcome.verdict == outcome.result.verdict == verdict

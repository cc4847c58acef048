import asyncio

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

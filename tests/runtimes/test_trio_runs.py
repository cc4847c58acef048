import pytest

import dsim

trio = pytest.importorskip("trio")


@pytest.mark.filterwarnings("ignore:Trio guest run got abandoned")
def test_two_hosts_run_trio_and_replay():
    replies = []

    async def echo(stream):
        async for data in stream:
            await stream.send_all(data)

    async def ask():
        await trio.sleep(0.2)
        async with await trio.open_tcp_stream("server", 80) as stream:
            await stream.send_all(await trio.to_thread.run_sync(lambda: b"x"))
            replies.append(await stream.receive_some())

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("server", lambda _: trio.run(trio.serve_tcp, echo, 80))
        network.host("client", lambda _: trio.run(ask))

    first, second = dsim.run(scenario), dsim.run(scenario)
    first.assert_ok()
    assert first.hash == second.hash
    assert set(replies) == {b"x"}


def test_trio_is_refused_in_the_scenarios_own_code():
    with pytest.raises(dsim.UsageError, match=r"trio\.run"):
        dsim.run(lambda _: trio.run(trio.sleep, 0.2))

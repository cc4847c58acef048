import dsim
from dsim.kernel.streams import Stream
from dsim.maelstrom_harness.services import (
    SERVICES,
    LastWriteWinsStore,
    LinearizableStore,
    SequentialStore,
)

READ = {"type": "read", "key": "x"}


def write(value, key="x"):
    return {"type": "write", "key": key, "value": value}


def cas(old, new, **more):
    return {"type": "cas", "key": "x", "from": old, "to": new, **more}


def last_reads(make, *requests):
    """What the last request gives, over many seeds."""
    stores = (make(Stream(seed, "store")) for seed in range(200))
    return {[store.answer(*each) for each in requests][-1].get("value") for store in stores}


def test_lin_kv_has_maelstroms_errors_and_compares_as_json():
    store = LinearizableStore()
    creating = cas(0, 1, create_if_not_exists=True)
    requests = [READ, cas(0, 1), creating, creating, cas(True, 2), cas(1, None), READ]
    replies = [store.answer("n1", each) for each in requests]
    assert [each.get("code") for each in replies] == [20, 20, None, 22, 22, None, None]
    assert replies[-1] == {"type": "read_ok", "value": None}


def test_seq_kv_may_give_another_node_any_past_value():
    writes = [("n1", write(1)), ("n1", write(2))]
    assert last_reads(SequentialStore, *writes, ("n2", READ)) == {None, 1, 2}
    assert last_reads(SequentialStore, *writes, ("n1", READ)) == {2}
    assert last_reads(SequentialStore, *writes, ("n2", write("new", "y")), ("n2", READ)) == {2}


def test_seq_kv_may_put_a_write_that_changes_nothing_in_the_past():
    requests = [("n1", write(1)), ("n2", cas(1, 2)), ("n1", write(1)), ("n1", READ)]
    assert last_reads(SequentialStore, *requests) == {1, 2}


def test_seq_kv_never_takes_a_node_back_in_time():
    store, seen = SequentialStore(Stream(0, "store")), []
    for value in range(100):
        store.answer("n1", write(value))
        seen.append(store.answer("n2", READ).get("value", -1))
    assert seen == sorted(seen) != list(range(100))


def test_lww_kv_misses_a_nodes_own_writes_and_may_keep_the_earlier_for_good():
    requests = [("n1", write(1)), ("n1", write(2)), ("n1", READ)]
    assert last_reads(lambda rng: LastWriteWinsStore(rng, lambda: 0), *requests) == {None, 1, 2}
    winners = set()
    for seed in range(20):
        times = iter([0, 0, *[60 * dsim.SECOND] * 10])
        store = LastWriteWinsStore(Stream(seed, "store"), times.__next__)
        values = [store.answer(*each).get("value") for each in [*requests, *[("n2", READ)] * 9]]
        (winner,) = set(values[2:])
        winners.add(winner)
    assert winners == {1, 2}


def test_lin_tso_counts_up():
    replies = []

    def asker(host):
        for number in 7, 8:
            host.send("lin-tso", {"type": "ts", "msg_id": number})
            replies.append((yield host.receive())[1])

    def scenario(sim):
        network = dsim.Network(sim)
        network.host("lin-tso", SERVICES["lin-tso"])
        network.host("n1", asker)

    dsim.run(scenario).assert_ok()
    assert [(each["ts"], each["in_reply_to"]) for each in replies] == [(0, 7), (1, 8)]

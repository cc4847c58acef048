from itertools import combinations
from random import Random

import pytest

from workload_histories import call, judge, outcome, read

TRANSFER = call("transfer", {"from": 0, "to": 1, "amount": 3}) + read({0: 7, 1: 3})


@pytest.mark.parametrize(
    ("balances", "settings", "expected"),
    [
        ({"0": 4, "1": 6}, {}, "ok"),
        ([4, 6], {}, "ok"),
        ({0: 7, 1: 6}, {}, {"constant total"}),
        ({0: 10}, {}, "ok"),
        ({}, {}, {"constant total"}),
        ({0: 7, 1: 3}, {"total": 100}, {"constant total"}),
        ({0: 11, 1: -1}, {}, {"no negative balances"}),
        ({0: 11, 1: -1}, {"negative_balances": True}, "ok"),
        ({0: 10, 1: None}, {}, {"known accounts"}),
        ({0: 7, 1: 3, 2: 0}, {}, {"known accounts"}),
        ({0: 7, 1: 3, 2: 0}, {"accounts": [0, 1, 2]}, "ok"),
    ],
)
def test_bank(balances, settings, expected):
    assert outcome(TRANSFER + read(balances), "bank" if settings else None, **settings) == expected


def test_a_bank_blames_its_first_read_if_the_others_agree():
    found = judge(read({0: 9, 1: 3}) + TRANSFER + TRANSFER).findings.violations[0]
    assert found.message == "A read's balances add up to 12, not 10."


def test_ids_must_differ_even_in_type():
    def generated(*ids):
        return [entry for each in ids for entry in read(each, f="generate")]

    assert outcome(generated(1, "1", True, [1], {"a": 1})) == "ok"
    assert outcome(generated([1], 2, [1])) == {"unique ids"}
    assert outcome(call("generate", status="info")) == "unknown"


def test_echo():
    assert outcome(call("echo", "hi", {"type": "echo_ok", "echo": "hi"})) == "ok"
    assert outcome(call("echo", "hi", {"type": "echo_ok", "echo": "ho"})) == {"faithful echo"}
    assert outcome(call("echo", "hi") + call("echo", "hi", status="info")) == "unknown"


def look(seen):
    return call("read", [["r", k, None] for k in seen], [["r", k, v] for k, v in seen.items()])


def test_forks_are_those_that_comparing_every_two_reads_finds():
    rng, verdicts = Random(4), set()
    for _ in range(300):
        reads = [{k: rng.choice([1, None]) for k in rng.sample(range(4), 3)} for _ in range(3)]
        forked = any(
            {(1, None), (None, 1)} <= {(a[k], b[k]) for k in a if k in b}
            for a, b in combinations(reads, 2)
        )
        history = [entry for seen in reads for entry in look(seen)]
        assert outcome(history, "long-fork") == ({"no long fork"} if forked else "ok")
        verdicts.add(forked)
    assert verdicts == {True, False}


def test_long_fork_needs_one_write_and_one_value_for_each_key():
    write, seen = call("write", [["w", 0, 1]]), look({0: 1, 1: None})
    assert outcome(write + seen) == "ok"
    assert outcome(write + write + seen) == "unknown"
    assert outcome(write + seen + look({0: 2, 1: None})) == {"one value for each key"}


PUT = call("enqueue", 1) + call("enqueue", 2)
TIMED_OUT = call("dequeue", status="info", process=5)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (PUT + read(2, f="dequeue") + read([1], f="drain"), "ok"),
        (PUT + read([1], f="drain"), {"no lost elements"}),
        (PUT + read(1, f="dequeue") + call("dequeue", status="fail"), {"no lost elements"}),
        (PUT + read(1, f="dequeue"), "unknown"),
        (PUT + TIMED_OUT + read([1], f="drain"), "unknown"),
        (PUT + TIMED_OUT + read([], f="drain"), {"no lost elements"}),
        (PUT + call("enqueue", 3, status="info") + read([1, 2], f="drain"), "ok"),
        (PUT + call("enqueue", 3, status="info") + read([1, 2, 3], 1, "drain"), "ok"),
        (PUT + read([1, 2, 3], f="drain"), {"no unexpected elements"}),
        (call("enqueue", 3, status="fail") + read(3, f="dequeue"), {"no unexpected elements"}),
    ],
)
def test_total_queue(history, expected):
    assert outcome(history, "total-queue") == expected


def test_a_queue_may_deliver_twice_unless_that_is_forbidden():
    history = PUT + read([1, 2, 2], f="drain")
    assert outcome(history, "total-queue") == "ok"
    assert judge(history, "total-queue").members()["duplicated"] == [2]
    assert outcome(history, "total-queue", exactly_once=True) == {"no duplicated elements"}


def test_only_the_holder_may_release_an_owned_mutex():
    def history(releaser, status="ok"):
        release = call("release", status=status, process=releaser)
        return call("acquire") + release + call("acquire", process=2)

    assert outcome(history(1)) == "ok"
    for status in ("ok", "info"):
        assert outcome(history(0, status), "owned-mutex") == "ok"
        assert outcome(history(1, status), "owned-mutex") == {"linearizability"}


def test_an_owned_mutex_may_refuse_and_has_one_lock_for_each_key():
    history = call("acquire", ["a", None]) + call("acquire", ["b", None], process=1)
    assert outcome(history, "owned-mutex") == "ok"
    refused = call("release", result=False, process=1)
    assert outcome(call("acquire") + refused, "owned-mutex") == "ok"
    assert outcome(call("acquire", result=False), "owned-mutex") == {"linearizability"}

from random import Random

import pytest

from dsim_traces.histories.pairing import history_from_entries
from workload_histories import call, interleaved, judge, outcome, read

LAGGING = call("add", 1) + call("add", 2) + read([1], process=1) + read([1, 2], process=1)


def test_an_element_that_comes_late_is_stale_and_not_lost():
    judgement = judge(LAGGING, "set-full")
    assert judgement.findings.verdict == "ok"
    assert (judgement.members()["stale"], judgement.members()["lost"]) == ([2], [])
    assert outcome(LAGGING, "set-full", linearizable=True) == {"no stale reads"}


def test_a_sets_history_is_still_taken_for_a_linearizable_set():
    assert outcome(LAGGING) == {"linearizability"}


def test_staleness_is_timed_from_the_acknowledgement_to_the_last_read_that_missed_it():
    timed = [entry | {"time": at * 7_000_000} for at, entry in enumerate(LAGGING)]
    assert judge(timed, "set-full").members()["worst_stale"][0]["stale_ms"] == 7
    del timed[0]["time"]
    assert judge(timed, "set-full").members()["worst_stale"][0]["stale_ms"] is None


@pytest.mark.parametrize(("unit", "ms"), [("_ms", 7), ("_us", 0.007), ("", None)])
def test_rows_time_staleness_if_they_name_their_unit(unit, ms):
    calls = [("add", 1, None), ("read", None, []), ("read", None, [1])]
    rows = [
        {"f": f, "input": given, "output": got, f"call{unit}": 8 * at, f"return{unit}": 8 * at + 1}
        for at, (f, given, got) in enumerate(calls)
    ]
    assert judge(rows, "set-full").members()["worst_stale"][0]["stale_ms"] == ms


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        (call("add", 1) + read([]), {"no lost elements"}),
        (call("add", 1, status="info") + read([1], 1) + read([], 1), {"no lost elements"}),
        (call("add", 1, status="info") + read([], 1), "unknown"),
        (call("add", 1), "unknown"),
        (call("add", 1) + read([1, 9]), {"no unexpected elements"}),
        (call("add", 1) + read([1, True]), {"no unexpected elements"}),
        (call("add", 1, status="fail") + read([1]), {"no unexpected elements"}),
        (read([1]) + call("add", 1), {"no unexpected elements"}),
        (call("add", 1) + read([1, 1]), {"no duplicated elements"}),
        (call("add", [1, 2]) + read([[1, 2]]), "ok"),
    ],
)
def test_verdicts(history, expected):
    assert outcome(history, "set-full") == expected


def test_lost_and_stale_agree_with_asking_every_read_about_every_element():
    rng, kinds = Random(3), set()
    for _ in range(400):
        calls = [("add", e, e, rng.choice(["ok", "ok", "info"])) for e in range(3)]
        calls += [("read", None, rng.sample(range(3), rng.randint(0, 3)), "ok") for _ in range(4)]
        history = interleaved(rng, calls[:5]) + read(calls[5][2]) + read(calls[6][2])
        ops = history_from_entries(history).operations
        reads, expected = [op for op in ops if op.f == "read"], {"lost": [], "stale": []}
        for add in (op for op in ops if op.f == "add"):
            signs = [op for op in reads if add.value in op.result] + [add] * (add.status == "ok")
            late = [op for op in reads if any(sign.completed < op.invoked for sign in signs)]
            if any(add.value not in op.result for op in late):
                kind = "stale" if add.value in reads[-1].result else "lost"
                expected[kind].append(add.value)
                kinds.add(kind)
        found = judge(history, "set-full").members()
        assert {kind: found[kind] for kind in expected} == expected
    assert kinds == {"lost", "stale"}


def test_broadcast_is_inferred_and_may_repeat_a_message():
    judgement = judge(call("broadcast", 1) + read([1, 1]))
    assert (judgement.name, judgement.findings.verdict) == ("broadcast", "ok")
    assert outcome(call("broadcast", 1) + read([])) == {"no lost elements"}


def test_a_node_that_never_catches_up_fails_if_its_read_is_final():
    def history(f):
        return call("add", 1) + read([], 1, f) + read([1], 2, f)

    assert "last read of process 1" in judge(history("read"), "g-set").findings.warnings[0]
    assert outcome(history("read"), "g-set") == "ok"
    assert outcome(history("final-read"), "g-set") == {"no lost elements"}


def test_an_element_that_is_a_deeply_nested_map_is_reported_whole():
    element = 1
    for _ in range(60):
        element = {"a": element}
    history = call("add", element) + read([], process=1)
    assert judge(history, "set-full").members()["lost"] == [element]

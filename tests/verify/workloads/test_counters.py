from itertools import combinations
from random import Random

import pytest

from dsim_traces.errors import UsageError
from dsim_traces.histories.pairing import history_from_entries
from workload_histories import begin, call, end, interleaved, judge, outcome, read

FINAL = {"final?": True}


def sums(deltas):
    return {sum(some) for n in range(len(deltas) + 1) for some in combinations(deltas, n)}


def test_a_read_that_saw_a_failed_add_is_shown_with_it():
    history = begin(1, "read") + call("add", 4, status="fail") + end(1, "read", 4)
    judgement = judge(history)
    assert (judgement.name, judgement.inferred) == ("counter", True)
    assert [item.text for item in judgement.findings.violations[0].evidence] == [
        "read -> 4 by process 1",
        "add 4 by process 0, which failed",
    ]


def test_bounds_are_the_extremes_of_every_choice_of_adds():
    rng, verdicts = Random(1), set()
    for _ in range(400):
        deltas = [rng.randint(-3, 4) for _ in range(4)]
        calls = [("add", d, d, rng.choice(["ok", "ok", "fail", "info"])) for d in deltas]
        history = interleaved(rng, [*calls, ("read", None, rng.randint(-3, 6), "ok")])
        ops = history_from_entries(history).operations
        seen = next(op for op in ops if op.f == "read")
        adds = [
            o for o in ops if o.f == "add" and o.status != "fail" and o.invoked < seen.completed
        ]
        sure = [op for op in adds if op.status == "ok" and op.completed < seen.invoked]
        choices = sums([op.value for op in adds if op not in sure])
        fits = min(choices) <= seen.result - sum(op.value for op in sure) <= max(choices)
        assert outcome(history, "counter") == ("ok" if fits else {"counter bounds"})
        verdicts.add(fits)
    assert verdicts == {True, False}


@pytest.mark.parametrize("sizes", [[-5, -1, 2, 2, 2, 7], [-(10**12), 3, 10**9 + 7], [0.5, -0.25]])
def test_a_final_read_is_one_of_the_possible_sums(sizes):
    rng = Random(2)
    for _ in range(100):
        deltas = rng.choices(sizes, k=rng.randint(0, 6))
        history = call("add", 10) + call("add", 1, status="fail")
        for delta in deltas:
            history += call("add", delta, status="info")
        seen = rng.choice(sorted(sums(deltas))) + rng.choice([0, 1, -1])
        expected = "ok" if seen in sums(deltas) else {"counter convergence"}
        assert outcome(history + read(10 + seen), "pn-counter") == expected


def test_only_an_eventual_counter_may_lag():
    history = call("add", 2) + read(0, process=1) + read(2, process=1)
    assert outcome(history, "g-counter") == "ok"
    assert outcome(history, "counter") == {"counter bounds"}
    assert "g-counter" in judge(history).findings.warnings[0]


def test_each_client_must_converge():
    history = call("add", 2) + read(0, process=1) + read(2, process=2)
    assert outcome(history, "g-counter") == {"counter convergence"}


@pytest.mark.parametrize(("delta", "model"), [(2, "g-counter"), (-2, "pn-counter")])
def test_maelstroms_marks_choose_the_model_and_the_reads(delta, model):
    history = call("add", delta) + read(0, process=1)
    judgement = judge(history + read(delta, **FINAL))
    assert (judgement.name, judgement.findings.verdict) == (model, "ok")
    assert outcome(history + read(7, **FINAL)) == {"counter convergence"}


def test_a_counter_that_is_not_read_in_the_end_is_unknown():
    assert outcome(call("add", 1), "counter") == "unknown"
    assert outcome(read(0, process=1) + call("add", 1), "g-counter") == "unknown"


def test_decimals_do_not_round_and_the_start_can_be_given():
    assert outcome(call("add", 0.1) + call("add", 0.2) + read(5.3), "counter", initial=5) == "ok"


def test_an_add_needs_a_number():
    with pytest.raises(UsageError, match='line 1: a counter\'s add needs a number, not "x"'):
        judge(call("add", "x"), "counter")

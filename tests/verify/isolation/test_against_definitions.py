"""Verdicts, explanations and the search, each against a slow and obvious twin."""

import random
from itertools import combinations, pairwise, permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsim_traces.histories.pairing import History, history_from_entries
from dsim_verify.histories import judge_history
from dsim_verify.isolation import visibility
from dsim_verify.isolation.graphs import sorted_nodes
from dsim_verify.isolation.search import Search
from dsim_verify.isolation.write_orders import Contest, pruned
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.history_check import Request
from dsim_verify.linearizability.limits import Limits
from isolation_oracle import DEFINITIONS, entries, holds, random_history

SEEDS = st.integers(0, 2**32)
LIMITS = Limits()


def judged(history, model, level):
    return judge_history(history, None, Request(model, settings={"level": level}), LIMITS, "entry")


def compare(seed, model, most=5):
    rng, lists = random.Random(seed), model == "list-append"
    txns = random_history(rng, lists, most)
    history = history_from_entries(entries(txns))
    if not any(True for txn in txns for _ in txn.reads()):
        assert judged(history, model, "serializable").findings.verdict == "unknown"
        return None
    expected = {level: "ok" if holds(txns, level, lists) else "violated" for level in DEFINITIONS}
    assert judged(history, model, "read-uncommitted").members()["levels"] == expected
    for level in (level for level in DEFINITIONS if expected[level] == "violated"):
        judgement = judged(history, model, level)
        assert judgement.members()["anomalies"], level
        for violation in judgement.findings.violations:
            cycle = violation.details["cycle"]
            assert all(a["to"] == b["from"] for a, b in pairwise(cycle + cycle[:1]))
        alone = History(list(judgement.counterexample), "Python")
        assert judged(alone, model, level).findings.verdict == "violated", level
    return expected


@pytest.mark.parametrize("model", ["list-append", "rw-register"])
@settings(max_examples=120)
@given(seed=SEEDS)
def test_each_level_agrees_with_its_definition_and_each_counterexample_fails(model, seed):
    compare(seed, model)


@pytest.mark.parametrize("model", ["list-append", "rw-register"])
def test_causal_is_the_same_when_writers_are_followed_one_at_a_time(model, monkeypatch):
    monkeypatch.setattr(visibility, "_WRITERS_AT_ONCE", 1)
    for seed in range(100):
        txns = random_history(random.Random(seed), model == "list-append", 4)
        verdict = judged(history_from_entries(entries(txns)), model, "causal").findings.verdict
        assert (verdict != "violated") == holds(txns, "causal", model == "list-append")


def compare_search(seed):
    rng = random.Random(seed)
    size = rng.randint(8, 14)
    hidden = rng.sample(range(size), size)
    graph = [()] * size
    for a, b in combinations(hidden, 2):
        if rng.random() < 0.08:
            graph[b] += (a,)
    contests = []
    for count in (3, 2, 2, 2, 2, 2, 2):
        writers = rng.sample(range(size), count)
        others = [node for node in range(size) if node not in writers]
        contests.append(Contest(writers, {w: rng.sample(others, 1) for w in writers}, 0))

    def acyclic(orders):
        grown = [list(before) for before in graph]
        for contest, writers in zip(contests, orders, strict=True):
            for a, b in pairwise(writers):
                for source, target in contest.edges(a, b):
                    grown[target].append(source)
        return sorted_nodes(grown, range(size)) is not None

    expected = any(map(acyclic, product(*(permutations(c.writers) for c in contests))))
    order = sorted_nodes(graph, range(size))
    found = Search(graph, order, contests, Budget()).run()
    assert (found is not None) == expected
    assert not found or acyclic([sorted(c.writers, key=found.index) for c in contests])
    order = pruned(graph, order, contests, Budget())
    assert bool(order and Search(graph, order, contests, Budget()).run()) == expected
    return expected


@settings(max_examples=100)
@given(SEEDS)
def test_the_search_finds_an_order_exactly_if_one_exists(seed):
    compare_search(seed)

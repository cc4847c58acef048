from itertools import count
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collection_oracle import (
    bag,
    check_closure,
    check_order,
    check_search,
    check_shortcut,
    fifo,
    history,
    written,
)
from dsim_traces.histories.writing import entries
from dsim_traces.operations import Operation
from dsim_verify.histories import check_history
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import Linearizable, Refuted, prefix
from dsim_verify.linearizability.history_check import Request, check_operations
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.models.queues import FifoQueue, UnorderedQueue
from dsim_verify.linearizability.spec import MisfitError

both = pytest.mark.parametrize(("kind", "model"), [(FifoQueue, fifo), (UnorderedQueue, bag)])
rngs = st.integers(0, 2**32).map(Random)


def case(rng, kind, model, distinct, most=10):
    fresh = count(1)

    def element():
        return next(fresh) if distinct else rng.randint(1, 3)

    def draw():
        return ("enqueue", element()) if rng.random() < 0.45 else ("dequeue", None)

    def lie(op, result):
        return result if op.f == "enqueue" else rng.choice((None, None, 1, 2, 3, 4))

    initial = [element() for _ in range(rng.choice((0, 0, 0, 1, 2)))]
    return kind(initial), model, initial, history(rng, model, initial, draw, lie, most)


def decided(spec, *rows):
    return spec.shortcut(spec.calls(written(*rows)), Budget())


@both
@given(rng=rngs)
def test_fast_path_decides_every_prefix_with_distinct_values(kind, model, rng):
    for _ in range(5):
        assert check_shortcut(*case(rng, kind, model, distinct=True))


@both
@given(rng=rngs)
def test_fast_path_is_right_or_silent_when_values_repeat(kind, model, rng):
    for _ in range(3):
        check_shortcut(*case(rng, kind, model, distinct=False))


@both
@given(rng=rngs, distinct=st.booleans())
def test_search_agrees_with_brute_force(kind, model, rng, distinct):
    check_search(rng, *case(rng, kind, model, distinct))


@both
@given(rng=rngs, distinct=st.booleans())
def test_closure_of_a_linearizable_history_is_linearizable(kind, model, rng, distinct):
    check_closure(rng, *case(rng, kind, model, distinct))


def test_rare_history_agrees_with_brute_force():
    assert check_shortcut(*case(Random(650), FifoQueue, fifo, distinct=True, most=12))


def test_only_the_fifo_queue_refuses_overtaking():
    rows = ("enqueue", 4, 4, 0, 1), ("enqueue", 7, 7, 2, 3), ("dequeue", None, 7, 4, 5)
    assert decided(FifoQueue(), *rows) == Refuted(5, 5)
    assert isinstance(decided(UnorderedQueue(), *rows), Linearizable)
    first, second, dequeue = calls = FifoQueue().calls(written(*rows))
    assert FifoQueue().refusal((4, 7), dequeue) == "the queue's head was 4, not 7"
    assert FifoQueue().related(dequeue, calls) == [first, second]


@both
def test_timed_out_dequeue_removes_at_most_one_element(kind, model):
    rows = ("dequeue", None, None, 0, None), ("dequeue", None, None, 1, 2)
    assert isinstance(decided(kind([1]), *rows), Linearizable)
    assert decided(kind([1, 2]), *rows) == Refuted(2, 2)


@both
def test_element_may_have_been_lost_until_its_dequeue_returns(kind, model):
    spec = kind([1])
    calls = spec.calls(
        written(("poll", None, None, 0, None), ("poll", None, None, 1, 2), ("poll", None, 1, 3, 5))
    )
    early = prefix(calls, 4)
    check_order(model, [1], early, spec.shortcut(early, Budget()).order())
    assert spec.shortcut(calls, Budget()) == Refuted(2, 5)


@both
def test_one_and_true_are_different_elements(kind, model):
    assert decided(kind([1]), ("dequeue", None, True, 0, 1)) == Refuted(1, 1)


@both
def test_nil_is_not_an_element(kind, model):
    with pytest.raises(MisfitError, match="needs an element"):
        kind().calls(written(("enqueue", None, None, 0, 1)))
    for initial in [None], 3, None:
        with pytest.raises(MisfitError, match="starts as a list"):
            kind(initial)


@both
def test_repeated_value_does_not_stop_the_fast_path(kind, model):
    rows = [("dequeue", None, None, 0, None), ("dequeue", None, None, 1, 2)]
    rows += ("enqueue", 1, 1, 3, 4), ("dequeue", None, 1, 5, 6), ("enqueue", 2, 2, 7, 8)
    assert isinstance(decided(kind([1]), *rows), Linearizable)
    false_empty = ("dequeue", None, None, 9, 10), ("dequeue", None, 2, 11, 12)
    assert isinstance(decided(kind([1]), *rows, *false_empty), Refuted)


def drained(model, *rows, **request):
    return check_operations(written(*rows), Request(model, **request), Limits())


ENQUEUED = ("enqueue", 1, 1, 0, 1), ("enqueue", 2, 2, 2, 3)


@pytest.mark.parametrize(
    ("elements", "in_order", "in_any_order"),
    [
        ([1, 2], "ok", "ok"),
        ([2, 1], "violated", "ok"),
        ([1], "violated", "violated"),
        (None, "violated", "violated"),
        ([1, 2, 2], "violated", "violated"),
        ([1, 2, 3], "violated", "violated"),
    ],
)
def test_a_drain_gives_each_element_once(elements, in_order, in_any_order):
    for model, verdict in ("fifo-queue", in_order), ("unordered-queue", in_any_order):
        outcome = drained(model, *ENQUEUED, ("drain", None, elements, 4, 5))
        assert (outcome.verdict, outcome.warnings) == (verdict, [])
        if outcome.explanation:
            again = list(entries(outcome.explanation.counterexample))
            assert check_history(again, model).verdict == "violated"


def test_overlapping_drains_share_the_elements_and_warn_of_their_order():
    rows = [*ENQUEUED, ("enqueue", 3, 3, 4, 5), ("drain", None, [1, 3], 6, 9)]
    outcome = drained("fifo-queue", *rows, ("drain", None, [2], 7, 8))
    assert outcome.verdict == "ok"
    assert "during 1 of the drains" in outcome.warnings[0]
    assert not drained("unordered-queue", *rows, ("drain", None, [2], 7, 8)).warnings
    assert drained("fifo-queue", *rows, ("drain", None, [], 7, 8)).verdict == "violated"


@pytest.mark.parametrize(("ending", "verdict"), [("info", "ok"), ("fail", "violated")])
def test_a_drain_that_timed_out_may_have_taken_everything(ending, verdict):
    steps = [("enqueue", "ok", 1), ("drain", ending, None), ("enqueue", "ok", 2)]
    steps += [("drain", "ok", [])]
    history = [
        {"process": process, "type": kind, "f": f, "value": ["q", value]}
        for process, (f, end, given) in enumerate(steps)
        for kind, value in (("invoke", given if f == "enqueue" else None), (end, given))
    ]
    assert check_history(history, "fifo-queue", initial=[0]).verdict == verdict
    more = [{**entry, "process": 9} for entry in history[:2]]
    assert check_history(more * 3 + history, "fifo-queue").verdict == verdict


def test_a_drain_may_end_before_an_enqueue_that_it_overlaps():
    rows = ("drain", None, [1], 0, 5), ("enqueue", 1, 1, 1, 2), ("enqueue", 2, 2, 3, 4)
    assert drained("fifo-queue", *rows).verdict == "ok"
    rows = ("enqueue", 2, 2, 0, None), ("drain", None, [1, 2], 1, 3), ("enqueue", 1, 1, 2, None)
    assert drained("fifo-queue", *rows).warnings


@pytest.mark.parametrize("elements", ["exhausted", [None]])
def test_a_drain_must_list_its_elements(elements):
    with pytest.raises(MisfitError, match="a drain gives a list"):
        drained("fifo-queue", ("drain", None, elements, 0, 1))


def test_a_run_may_not_drain():
    with pytest.raises(MisfitError, match="Record each dequeue"):
        FifoQueue().calls(written(("drain", None, [], 0, 1)))


@pytest.mark.parametrize(("name", "model"), [("fifo-queue", fifo), ("unordered-queue", bag)])
def test_drains_of_a_real_queue_raise_no_alarm(name, model):
    for rng in map(Random, range(60)):
        state, operations, running = (), [], {}
        for rank in range(40):
            process = rng.randrange(3)
            if process not in running:
                f = rng.choice(["enqueue", "enqueue", "dequeue", "drain"])
                op = Operation(process, f, None, rank, [], "info", rank, None, rank, None)
                operations.append(op)
                running[process] = op, False
                continue
            op, finished = running.pop(process)
            if finished:
                op.status, op.completed, op.completed_at = "ok", rank, rank
            elif rng.random() > 0.05:
                state, result = rng.choice(model(state, op.f, op.value))
                finished = op.f != "drain" or result is None
                op.result = result if op.f != "drain" else op.result + [result] * (not finished)
                running[process] = op, finished
        observed = any(op.f != "enqueue" and op.status == "ok" for op in operations)
        verdict = check_operations(operations, Request(name), Limits()).verdict
        assert verdict == ("ok" if observed else "unknown")

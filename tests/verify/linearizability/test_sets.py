from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collection_oracle import check_closure, check_search, check_shortcut, history, members, written
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import Linearizable, Refuted
from dsim_verify.linearizability.models.sets import Set
from dsim_verify.linearizability.spec import MisfitError

GROWING = [("add", "read"), ("add", "contains"), ("add", "add", "read", "contains")]
SHRINKING = [
    ("add", "remove", "read"),
    ("add", "remove", "contains"),
    ("insert", "delete", "contains"),
    ("add", "remove", "insert", "delete", "contains", "read"),
]
rngs = st.integers(0, 2**32).map(Random)


def case(rng, functions, most=9):
    elements = range(2, 2 + rng.choice((1, 2, 3, 6)))

    def draw():
        f = rng.choice(functions)
        return f, None if f == "read" else rng.choice(elements)

    def lie(op, result):
        if op.f == "read":
            return sorted(set(result) ^ {rng.choice(elements)})
        return not result if isinstance(result, bool) else result

    initial = [element for element in elements if rng.random() < 0.15]
    return Set(initial), members, initial, history(rng, members, initial, draw, lie, most)


def decided(spec, *rows):
    return spec.shortcut(spec.calls(written(*rows)), Budget())


@given(rngs)
def test_fast_path_decides_every_prefix_of_a_set_that_only_grows(rng):
    for functions in GROWING * 2:
        assert check_shortcut(*case(rng, functions))


@given(rngs, st.sampled_from(SHRINKING))
def test_fast_path_is_right_or_silent_when_the_set_shrinks(rng, functions):
    check_shortcut(*case(rng, functions))


@given(rngs)
def test_search_agrees_with_brute_force(rng):
    for functions in GROWING + SHRINKING:
        check_search(rng, *case(rng, functions))


@given(rngs, st.sampled_from(GROWING + SHRINKING))
def test_closure_of_a_linearizable_history_is_linearizable(rng, functions):
    check_closure(rng, *case(rng, functions))


def test_lost_add_is_refuted_at_the_read_that_missed_it():
    spec = Set()
    rows = ("add", 1, 1, 0, 1), ("add", 2, 2, 2, 3), ("read", None, [2], 4, 5)
    assert decided(spec, *rows) == Refuted(5, 5)
    lost, _, read = calls = spec.calls(written(*rows))
    assert spec.related(read, calls) == [lost]
    assert spec.refusal(frozenset({1, 2}), read) == "the set held 1, which the read missed"


def test_read_lists_each_element_once_in_any_order():
    spec = Set([1, True, "1"])
    assert isinstance(decided(spec, ("read", None, ["1", True, 1], 0, 1)), Linearizable)
    [read] = spec.calls(written(("read", None, ["1", True, 1, 1], 0, 1)))
    assert spec.shortcut([read], Budget()) == Refuted(1, 1)
    assert not spec.step(spec.initial, read)
    assert spec.refusal(spec.initial, read) == "the read listed 1 more than once"


def test_repeat_in_a_read_cannot_stand_for_a_missing_element():
    rows = ("add", 1, 1, 0, None), ("add", 2, 2, 1, None), ("read", None, [1], 2, 4)
    assert decided(Set(), *rows, ("read", None, [2, 2], 3, 5)) == Refuted(5, 5)


def test_read_of_nil_saw_an_empty_set():
    assert isinstance(decided(Set(), ("read", None, None, 0, 1)), Linearizable)
    assert decided(Set([1]), ("read", None, None, 0, 1)) == Refuted(1, 1)


@pytest.mark.parametrize(("value", "result"), [(3, True), (3, [3, True]), ([3, None], [3, True])])
def test_contains_may_repeat_its_element(value, result):
    assert isinstance(decided(Set([3]), ("contains", value, result, 0, 1)), Linearizable)
    assert isinstance(decided(Set(), ("contains", value, result, 0, 1)), Refuted)


def test_values_of_the_wrong_shape_are_refused():
    with pytest.raises(MisfitError, match="starts as a list"):
        Set(3)
    with pytest.raises(MisfitError, match="gives a list"):
        Set().calls(written(("read", None, 3, 0, 1)))
    with pytest.raises(MisfitError, match="true, false"):
        Set().calls(written(("contains", 3, 3, 0, 1)))

"""The search against trying every order, with models written again as plainly as can be."""

from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsim_traces.histories.pairing import history_from_entries
from dsim_verify.linearizability import search
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Linearizable, prefix
from dsim_verify.linearizability.choice import spec_for
from dsim_verify.linearizability.search import decide
from dsim_verify.linearizability.shortage import first_shortage

REFUSED = "refused"


def act(state, f, value):
    """The next state and the result, on a real object."""
    match f:
        case "read" | "get":
            return state, state
        case "write" | "put":
            return value, value
        case "append":
            return state + value, value
        case "cas":
            return (value[1], value) if state == value[0] else (state, False)
        case "acquire" | "release":
            return (f == "acquire", None) if state != (f == "acquire") else (state, False)
    registers, steps = dict(state), []
    for action, name, written in value:
        if action == "write":
            registers[name] = written
        steps.append([action, name, registers[name]])
    return tuple(registers.items()), steps


def draw(model, rng, values):
    match model:
        case "kv":
            f = rng.choice(["get", "get", "put", "append", "append"])
            return f, None if f == "get" else rng.choice(["a", "b", "ab", "", "c", "d"][:values])
        case "mutex":
            return rng.choice(["acquire", "release"]), None
        case "multi-register":
            return "txn", [
                rng.choice([["read", name, None], ["write", name, rng.randrange(values)]])
                for name in rng.choices("xy", k=rng.randint(1, 3))
            ]
    pair = [rng.randrange(values), rng.randrange(values)]
    calls = [("read", None), ("write", pair[0]), ("cas", pair), ("cas", pair)]
    return rng.choice(calls if model == "cas-register" else calls[:2])


INITIAL = {
    "register": None,
    "cas-register": None,
    "kv": "",
    "mutex": False,
    "multi-register": (("x", None), ("y", None)),
}


def history(model, rng, size):
    """A real object that now and then slips back to an earlier state."""
    clients, values = rng.randint(1, 7), rng.choice([2, 3, 3, 6])
    timeouts, slips = rng.choice([0, 0.1, 0.4]), rng.choice([0, 0.1, 0.3])
    refusals_complete = rng.random() < 0.2
    states, entries, running, abandoned = [INITIAL[model]], [], {}, []

    def perform(f, value):
        state, result = act(rng.choice(states) if rng.random() < slips else states[-1], f, value)
        states.append(state)
        return result

    while size or running:
        process = rng.randrange(clients)
        if abandoned and rng.random() < 0.1:
            perform(*abandoned.pop(rng.randrange(len(abandoned))))
        if process not in running:
            if size:
                size -= 1
                f, value = running[process] = draw(model, rng, values)
                entries.append({"process": process, "type": "invoke", "f": f, "value": value})
            continue
        f, value, *result = running.pop(process)
        if rng.random() < timeouts / 2:
            abandoned += [] if result else [(f, value)]
            entries.append({"process": process, "type": "info", "f": f, "value": value})
        elif not result:
            running[process] = (f, value, perform(f, value))
        elif result[0] is False and not refusals_complete:
            entries.append({"process": process, "type": "fail", "f": f, "value": value})
        else:
            entries.append({"process": process, "type": "ok", "f": f, "value": result[0]})
    return history_from_entries(entries).operations


def accepts(state, operation):
    after, result = act(state, operation.f, operation.value)
    return after, operation.status != "ok" or result == operation.result


def brute_force(model, calls):
    @cache
    def goes_on(state, left):
        deadline = min((call.returned for call in left), default=NEVER)
        for call in left:
            after, accepted = accepts(state, call.operation)
            if accepted and call.invoked < deadline and goes_on(after, left - {call}):
                return True
        return deadline == NEVER

    return goes_on(INITIAL[model], frozenset(calls))


def assert_is_an_order(model, order, calls):
    assert len(set(order)) == len(order)
    assert {call for call in calls if call.returned != NEVER} <= set(order) <= set(calls)
    state, latest_invocation = INITIAL[model], -1
    for call in order:
        state, accepted = accepts(state, call.operation)
        latest_invocation = max(latest_invocation, call.invoked)
        assert accepted
        assert call.returned > latest_invocation


def assert_agrees(model, rng, size):
    spec = spec_for(model)
    whole = spec.calls(history(model, rng, size))
    calls = prefix(whole, rng.randrange(2 * size)) if rng.random() < 0.2 else whole
    decision = decide(spec, calls, Budget())
    assert isinstance(decision, Linearizable) == brute_force(model, calls)
    parts = [decide(*part, Budget()) for part in spec.split(calls)]
    assert all(type(part) is Linearizable for part in parts) == isinstance(decision, Linearizable)
    if (rank := first_shortage(spec.machine(calls))) is not None:
        assert not brute_force(model, prefix(calls, rank))
    if isinstance(decision, Linearizable):
        assert_is_an_order(model, decision.order(), calls)
        if (closed := spec.closure(rng.sample(calls, len(calls) // 3), calls)) is not None:
            assert brute_force(model, closed)
    else:
        assert brute_force(model, prefix(calls, decision.earliest - 1))
        assert not brute_force(model, prefix(calls, decision.latest))


@pytest.mark.parametrize("turn_work", [1, 400], ids=["with windows", "plainly"])
@pytest.mark.parametrize("model", INITIAL)
@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32), size=st.integers(1, 16))
def test_search_agrees_with_brute_force(model, turn_work, seed, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_TURN_WORK", turn_work)
        if seed % 2:  # Counting refutes most histories before the walk can.
            patch.setattr(search, "first_shortage", lambda machine: None)
        assert_agrees(model, Random(seed), size)


# Histories that need a part of the walk which few others do, found by breaking that part.
RARE = {
    "cas-register": (8, 53, 111, 2871),
    "kv": (0, 3, 17, 25, 34, 2568),
    "multi-register": (2, 27, 412, 566, 619, 1088),
}


@pytest.mark.parametrize("turn_work", [1, 400], ids=["with windows", "plainly"])
@pytest.mark.parametrize("counts", [True, False])
def test_rare_histories_agree_with_brute_force(monkeypatch, turn_work, counts):
    monkeypatch.setattr(search, "_TURN_WORK", turn_work)
    if not counts:
        monkeypatch.setattr(search, "first_shortage", lambda machine: None)
    for model, seeds in RARE.items():
        for seed in seeds:
            assert_agrees(model, Random(seed), 16)


def calls_of(model, *steps, **options):
    entries = [
        {"process": 0, "type": kind, "f": f, "value": value}
        for f, invoked, result in steps
        for kind, value in (("invoke", invoked), ("ok", result))
    ]
    spec = spec_for(model, **options)
    return spec, spec.calls(history_from_entries(entries).operations)


def is_linearizable(model, *steps, **options):
    return isinstance(decide(*calls_of(model, *steps, **options), Budget()), Linearizable)


@pytest.mark.parametrize("seen", [True, "1", None, [1]])
def test_values_that_python_confuses_with_1_differ_from_it(seen):
    assert not is_linearizable("register", ("write", 1, 1), ("read", None, seen))


def test_nil_read_matches_anything_only_on_request():
    steps = ("write", 1, 1), ("read", None, None)
    assert is_linearizable("register", *steps, nil_matches_any=True)


def test_transaction_must_read_its_own_write():
    steps = [["write", "x", 1], ["read", "x", None]]
    assert not is_linearizable("multi-register", ("txn", steps, steps))


def test_value_cannot_come_back_more_often_than_timed_out_writes_could_bring_it():
    def shortage(comebacks):
        entries = [{"process": p, "type": "invoke", "f": "write", "value": 1} for p in (1, 2)]
        for f, value in [("write", 0), ("read", 1)] * comebacks:
            entries += [{"process": 0, "type": t, "f": f, "value": value} for t in ("invoke", "ok")]
        spec = spec_for("register")
        calls = spec.calls(history_from_entries(entries).operations)
        return first_shortage(spec.machine(calls))

    assert shortage(2) is None
    assert shortage(3) == 13


def test_search_stops_when_its_budget_is_spent():
    spec, calls = calls_of("register", *[("write", n % 2, n % 2) for n in range(2000)])
    with pytest.raises(BudgetSpentError):
        decide(spec, calls, Budget(work=100))

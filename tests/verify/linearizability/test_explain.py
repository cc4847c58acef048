"""Explanations and orders, checked against a brute force that shares no code with the checker."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsim
from dsim_traces.histories.pairing import history_from_entries
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import Refuted
from dsim_verify.linearizability.choice import spec_for
from dsim_verify.linearizability.explain import explain
from dsim_verify.linearizability.history_check import Request, check_operations
from dsim_verify.linearizability.limits import Limits

REFUSED = object()


def after(state, op):
    seen = op.result if op.status == "ok" else ...
    match op.f:
        case "write":
            return op.value
        case "cas":
            return op.value[1] if state == op.value[0] else REFUSED
        case "read":
            return state if seen in (state, ...) else REFUSED
        case "enqueue":
            return (*state, op.value)
    return state[1:] if seen in (state[0] if state else None, ...) else REFUSED


def orders(ops, states, done=()):
    """Every order, as pairs of an operation and the state that it meets."""
    if all(op.status != "ok" for op in ops):
        yield done
    for op in ops:
        if op.status == "fail" or any(o.status == "ok" and o.completed < op.invoked for o in ops):
            continue
        state = states[op.key]
        if (new := state if op.f == "probe" else after(state, op)) is not REFUSED:
            rest = [other for other in ops if other is not op]
            yield from orders(rest, {**states, op.key: new}, (*done, (op, state)))


def works(ops, start):
    return next(orders(ops, dict.fromkeys((None, "a", "b"), start)), None) is not None


def until(ops, rank):
    """Operations still open at `rank` may have any result, so they only need to be possible."""
    return [
        op if op.status != "ok" or op.completed <= rank else replace(op, completed=10**9)
        for op in ops
        if op.invoked <= rank
    ]


def prefixes(ops, rank):
    """Each choice of which open operations have taken effect."""
    chosen = [[]]
    for op in until(ops, rank):
        with_it = [[*some, op] for some in chosen]
        chosen = with_it + chosen if op.completed == 10**9 else with_it
    return chosen


def register_step(state, op):
    if op.f == "write":
        return op.value
    if op.f == "cas":
        return op.value[1] if state == op.value[0] else dsim.Refuse
    return state if op.result == state else dsim.Refuse(f"it held {state}")


def queue_step(state, op):
    if op.f == "enqueue":
        return [*state, op.value]
    if op.result is None:
        return dsim.Refuse if state else state
    return state[1:] if state and state[0] == op.result else dsim.Refuse


OWN_REGISTER = dsim.Model(None, register_step, key=lambda op: op.key)
OWN_QUEUE = dsim.Model([], queue_step, key=lambda op: op.key)


@st.composite
def histories(draw, functions):
    value = st.integers(1, 3)
    keys = draw(st.sampled_from([[None], ["a", "b"]]))
    entries, running = [], {}
    for process in draw(st.lists(st.integers(0, 2), min_size=4, max_size=14)):
        if entry := running.pop(process, None):
            kind = draw(st.sampled_from(["ok"] * 5 + ["info", "fail"]))
            result = entry["value"] or draw(st.none() | value)
            entries.append({**entry, "type": kind, "value": result})
        else:
            f = draw(st.sampled_from(functions))
            argument = None if f in ("read", "dequeue") else draw(value)
            running[process] = {
                "process": process,
                "type": "invoke",
                "f": f,
                "key": draw(st.sampled_from(keys)),
                "value": [argument, draw(value)] if f == "cas" else argument,
            }
            entries.append(running[process])
    return history_from_entries(entries).operations


@pytest.mark.parametrize(
    ("model", "start", "functions"),
    [
        ("cas-register", None, ["write", "write", "read", "cas"]),
        (OWN_REGISTER, None, ["write", "write", "read", "cas"]),
        ("fifo-queue", (), ["enqueue", "dequeue"]),
        (OWN_QUEUE, (), ["enqueue", "dequeue"]),
    ],
    ids=["register", "own register", "queue", "own queue"],
)
@settings(max_examples=120)
@given(data=st.data())
def test_every_part_of_an_answer_agrees_with_brute_force(model, start, functions, data):
    ops = data.draw(histories(functions))
    outcome = check_operations(ops, Request(model, order=True), Limits())
    observed = any(op.status == "ok" and op.f not in ("write", "enqueue") for op in ops)
    assert outcome.verdict == (
        ("ok" if observed else "unknown") if works(ops, start) else "violated"
    )
    found = outcome.explanation
    end = found.operation.completed if found else 10**9
    states = dict.fromkeys((None, "a", "b"), start)
    for index, op in enumerate(outcome.order):
        states[op.key] = after(states[op.key], op)
        assert states[op.key] is not REFUSED
        assert not any(o.status == "ok" and o.completed < op.invoked for o in outcome.order[index:])
    assert {op for op in ops if op.status == "ok" and op.completed < end} <= set(outcome.order)
    if found:
        assert found.is_first
        assert not any(works(some, start) for some in prefixes(ops, end))
        assert found.operation in found.counterexample
        assert not works(found.counterexample, start)
        own = [op for op in ops if op.key == found.operation.key]
        probed = [replace(op, f="probe") if op is found.operation else op for op in own]
        met = {
            state
            for some in prefixes(probed, end)
            for order in orders(some, {found.operation.key: start})
            for op, state in order
            if op.f == "probe"
        }
        assert found.all_states or len(met) > 20
        assert {tuple(s) if isinstance(s, list) else s for s in found.states} <= met
        assert len(found.states) == min(20, len(met))


def stale_read(noise):
    steps = [(f, n % 5) for n in range(noise) for f in ("write", "read")]
    steps += [("write", 70), ("read", 70), ("write", 71), ("read", 71), ("read", 70), *steps]
    entries = [{"process": 0, "type": t, "f": f, "value": v} for f, v in steps for t in TYPES]
    return history_from_entries(entries).operations


TYPES = ("invoke", "ok")


@pytest.mark.parametrize("model", ["register", OWN_REGISTER], ids=["built in", "own"])
def test_a_stale_read_is_shown_with_the_write_it_saw_and_the_one_that_replaced_it(model):
    found = check_operations(stale_read(500), Request(model), Limits()).explanation
    shown = [(op.f, op.result) for op in found.counterexample]
    assert shown == [("write", 70), ("write", 71), ("read", 70)]
    assert found.states == [71]


@pytest.mark.parametrize("work", [0, 100, 400, 1000])
def test_an_explanation_that_runs_out_of_budget_is_still_true(work):
    spec = spec_for("register")
    found = explain(spec, spec.calls(stale_read(30)), Refuted(), Budget(work))
    assert not works(found.counterexample, None)
    assert found.unfinished or len(found.counterexample) == 3

"""Small random histories of queues and sets, and a slow, obvious judge of them.

The judge works on operations, with models of its own. A model gives each (state, result) that an
operation can lead to.
"""

from functools import cache

from dsim_traces.operations import Operation
from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Linearizable, prefix
from dsim_verify.linearizability.search import search


def fifo(state, f, value):
    if f == "enqueue":
        return [((*state, value), value)]
    return [(state[1:], state[0] if state else None)]


def bag(state, f, value):
    if f == "enqueue" or not state:
        return fifo(state, f, value)
    return [(state[:at] + state[at + 1 :], state[at]) for at in range(len(state))]


def members(state, f, value):
    """An insert or a delete says whether it changed the set; an add or a remove does not."""
    if f in ("read", "contains"):
        return [(state, list(state) if f == "read" else value in state)]
    after = tuple(sorted({*state, value} if f in ("add", "insert") else set(state) - {value}))
    return [(after, value if f in ("add", "remove") else after != state)]


def history(rng, model, initial, draw, lie, most=9):
    """Clients act on one real object. Some time out, some go unheard and some lie."""
    state, operations, running, late = tuple(initial), [], [], []
    left, clients = rng.randint(1, most), rng.randint(1, 5)
    timeouts, lies = rng.choice((0, 0.15, 0.4)), rng.choice((0, 0.15, 0.4))
    applied, rank = set(), 0
    while left or running:
        if left and len(running) < clients and (not running or rng.random() < 0.5):
            f, value = draw()
            operations.append(Operation(rank, f, None, value, None, "info", rank, None, 0, None))
            (late if rng.random() < timeouts else running).append(operations[-1])
            left, rank = left - 1, rank + 1
            continue
        op = rng.choice(running + late)
        if op not in applied:
            applied.add(op)
            after, result = rng.choice(model(state, op.f, op.value))
            state = state if rng.random() < lies / 2 else after
            if op in running:
                op.result = lie(op, result) if rng.random() < lies else result
        elif op in running:
            running.remove(op)
            op.status, op.completed, rank = "ok", rank, rank + 1
    return operations


def written(*rows):
    """From (f, value, result, invoked, completed), with None for a timeout's completion."""
    return [
        Operation(start, f, None, value, result, "info" if end is None else "ok", start, end, 0, 0)
        for f, value, result, start, end in rows
    ]


def _after(model, state, op):
    outcomes = model(state, op.f, op.value)
    return [after for after, result in outcomes if op.status != "ok" or result == op.result]


def brute_force(model, initial, calls):
    @cache
    def fits(state, left):
        due = min((call.returned for call in left), default=NEVER)
        return due == NEVER or any(
            fits(after, left - {call})
            for call in left
            if call.invoked < due
            for after in _after(model, state, call.operation)
        )

    return fits(tuple(initial), frozenset(calls))


def check_order(model, initial, calls, order):
    assert len(set(order)) == len(order)
    assert {call for call in calls if call.returned != NEVER} <= set(order) <= set(calls)
    states, now = {tuple(initial)}, -1
    for call in order:
        now = max(now, call.invoked)
        assert now < call.returned
        states = {after for state in states for after in _after(model, state, call.operation)}
        assert states


def check_decision(model, initial, calls, decision):
    if isinstance(decision, Linearizable):
        check_order(model, initial, calls, decision.order())
    else:
        assert not brute_force(model, initial, prefix(calls, decision.latest))
        assert brute_force(model, initial, prefix(calls, decision.earliest - 1))


def check_shortcut(spec, model, initial, operations):
    """On the history and each of its prefixes. Says whether all of them were decided."""
    calls = spec.calls(operations)
    parts = [calls, *(prefix(calls, call.returned) for call in calls if call.returned != NEVER)]
    decisions = [spec.shortcut(part, Budget()) for part in parts]
    for part, decision in zip(parts, decisions, strict=True):
        if decision is not None:
            check_decision(model, initial, part, decision)
    return None not in decisions


def check_search(rng, spec, model, initial, operations):
    whole = spec.calls(operations)
    for calls in whole, prefix(whole, rng.randint(0, 2 * len(whole))):
        check_decision(model, initial, calls, search(spec.machine(calls), Budget()))
        decisions = [search(one.machine(part), Budget()) for one, part in spec.split(calls)]
        accepted = all(isinstance(decision, Linearizable) for decision in decisions)
        assert accepted == brute_force(model, initial, calls)


def check_closure(rng, spec, model, initial, operations):
    whole = spec.calls(operations)
    for calls in whole, prefix(whole, rng.randint(0, 2 * len(whole))):
        chosen = [call for call in calls if rng.random() < 0.3]
        closed = spec.closure(chosen, calls)
        assert set(chosen) <= set(closed)
        assert closed == [call for call in calls if call in closed]
        assert brute_force(model, initial, closed) or not brute_force(model, initial, calls)
        for call in chosen:
            assert set(spec.related(call, calls)) <= set(calls) - {call}

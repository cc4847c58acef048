"""The live checker against a brute force that keeps every possibility and forgets nothing."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsim_traces.steps import Event
from dsim_verify.checker import EventError, Report
from dsim_verify.linearizability.choice import spec_for
from dsim_verify.linearizability.live import LiveLinearizability
from dsim_verify.linearizability.user_model import Model, Refuse


def register(state, f, value):
    """Each (next state, result). Results that say nothing repeat the value."""
    if f == "cas":
        return [(value[1], value)] if state == value[0] else []
    return [(state, state)] if f == "read" else [(value, value)]


def kv(state, f, value):
    if f == "get":
        return [(state, state)]
    return [(value if f == "put" else state + value, value)]


def mutex(held, f, value):
    return [(not held, None)] if held == (f == "release") else []


def members(state, f, value):
    return [(state, sorted(state))] if f == "read" else [(state | {value}, value)]


def fifo(state, f, value):
    if f == "enqueue":
        return [((*state, value), value)]
    return [(state[1:], state[0] if state else None)]


def bag(state, f, value):
    if f == "enqueue":
        return [(tuple(sorted((*state, value))), value)]
    return [(state[:at] + state[at + 1 :], item) for at, item in enumerate(state)] or [((), None)]


def pair(state, f, value):
    ((_, name, item),) = value
    at = "xy".index(name)
    if value[0][0] == "read":
        return [(state, [["read", name, state[at]]])]
    return [((*state[:at], item, *state[at + 1 :]), value)]


def sloppy(state, f, value):
    return [(state, state)] if f == "read" else [(state + 1, None), (state + 2, None)]


def sloppy_step(state, op):
    if op.f == "add":
        yield from (state + 1, state + 2)
    else:
        yield state if op.result == state else Refuse()


WRITES = [("read", None), ("read", None), ("write", 1), ("write", 2)]
QUEUED = [("enqueue", 1), ("enqueue", 2), *[("dequeue", None)] * 3]
TRANSACTIONS = [("txn", [[f, name, value]]) for f, value in WRITES for name in "xy"]
MODELS = {
    "register": (register, None, WRITES),
    "cas-register": (register, None, [*WRITES, ("cas", [1, 2]), ("cas", [2, 1])]),
    "multi-register": (pair, (None, None), TRANSACTIONS),
    "kv": (kv, "", [("get", None), ("put", "a"), ("put", "b"), ("append", "a")]),
    "mutex": (mutex, False, [("acquire", None), ("release", None)]),
    "set": (members, frozenset(), [("add", 1), ("add", 2), ("add", 3), ("read", None)]),
    "fifo-queue": (fifo, (), QUEUED),
    "unordered-queue": (bag, (), QUEUED),
    "own": (sloppy, 0, [("add", None), ("read", None)]),
}


def history(model, rng, length, *, clients=3, lies=0.06, timeouts=0.15, overlap=0.3):
    """Of an object that is right, except that it now and then repeats or forgets a step."""
    step, state, menu = MODELS[model]
    entries, running, lost, past = [], {}, [], [state]

    def perform(f, value):
        nonlocal state
        if rng.random() < lies:
            state = rng.choice(past[-4:])
        if outcomes := step(state, f, value):
            state, result = rng.choice(outcomes)
            past.append(state)
            return "ok", result
        return "fail", value

    while len(entries) < length:
        if lost and rng.random() < 0.2:
            late = lost.pop(rng.randrange(len(lost)))
            perform(*late)
            if rng.random() < 5 * lies:
                lost.append(late)
        eager = not running or rng.random() < overlap
        process = rng.randrange(clients) if eager else rng.choice(list(running))
        if process not in running:
            running[process] = (*rng.choice(menu), None)
            entries.append((process, "invoke", *running[process][:2]))
            continue
        f, value, outcome = running.pop(process)
        if outcome is not None:
            entries.append((process, "fail" if rng.random() < lies else outcome[0], f, outcome[1]))
        elif rng.random() < timeouts:
            lost.append((f, value))
            entries.append((process, "info", f, value))
        else:
            running[process] = f, value, perform(f, value)
    return entries


def first_impossible(model, entries):
    step, initial, _ = MODELS[model]
    # A state, and the result of each unfinished operation that has taken effect.
    worlds, unfinished, latest = {(initial, frozenset())}, {}, {}
    for position, (process, kind, f, value) in enumerate(entries, 1):
        if kind == "invoke":
            unfinished[position], latest[process] = (f, value), position
        elif kind != "info":
            number = latest[process]
            del unfinished[number]
            wanted = repr(value) if kind == "ok" else None
            worlds = {
                (state, done - {(number, wanted)})
                for state, done in worlds
                if dict(done).get(number) == wanted
            }
        if not worlds:
            return position
        unexplored = list(worlds)
        while unexplored:
            state, done = unexplored.pop()
            for number in unfinished.keys() - dict(done).keys():
                for after, result in step(state, *unfinished[number]):
                    if (world := (after, done | {(number, repr(result))})) not in worlds:
                        worlds.add(world)
                        unexplored.append(world)
    return None


def check(model, entries, **limits):
    report = Report()
    spec = spec_for(Model(0, sloppy_step, reads=["read"]) if model == "own" else model)
    checker = LiveLinearizability(spec, report, **limits)
    for position, (process, kind, f, value, *key) in enumerate(entries, 1):
        fields = {"process": process, "f": f, "value": value, "key": next(iter(key), None)}
        checker.handlers()[kind](Event(kind, None, position, 0, fields))
    return next((violation.step for violation in report.violations), None), checker


def alone(*operations):
    return [
        entry
        for f, value, kind in operations
        for entry in [(0, "invoke", f, None if f == "read" else value), (0, kind, f, value)]
    ]


@pytest.mark.parametrize("model", MODELS)
@settings(max_examples=50)
@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 0.2]), st.sampled_from([0.1, 0.6]))
def test_the_violation_is_where_brute_force_finds_it(model, seed, timeouts, overlap):
    entries = history(model, random.Random(seed), 26, timeouts=timeouts, overlap=overlap)
    step, checker = check(model, entries, stride=1)
    assert step == first_impossible(model, entries)
    assert not checker.finish().undecided


@pytest.mark.parametrize(
    ("model", "seed", "overlap"),
    [("own", 105, 0.6), ("fifo-queue", 2, 0.1), ("fifo-queue", 47, 0.6)],
)
def test_rare_histories_agree_with_brute_force(model, seed, overlap):
    """Each needs a part of the checker which few others do, and was found by breaking that part."""
    entries = history(model, random.Random(seed), 40, timeouts=0.1, overlap=overlap)
    assert check(model, entries, stride=1)[0] == first_impossible(model, entries)


@pytest.mark.parametrize("model", ["cas-register", "mutex", "set"])
@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_forgetting_changes_no_verdict_of_a_longer_history(model, seed):
    entries = history(model, random.Random(seed), 200, lies=0.04, timeouts=0.08, overlap=0.05)
    assert check(model, entries, stride=1)[0] == check(model, entries, stride=1000)[0]


def test_a_past_with_several_possible_ends_is_kept():
    for total in 8, 16:
        entries = alone(*[("add", None, "ok")] * 8, ("read", total, "ok"))
        assert check("own", entries, stride=1)[0] is None


@pytest.mark.parametrize("model", ["cas-register", "multi-register", "kv", "mutex", "fifo-queue"])
def test_a_long_history_is_forgotten_as_it_goes(model):
    entries = history(model, random.Random(1), 6000, lies=0, timeouts=0, overlap=0.15)
    step, checker = check(model, entries)
    assert step is None
    assert checker.calls_held() < 300


FILLER = [("write", 0, "ok")] * 100
SEEN = [*FILLER, ("read", 7, "ok")]


@pytest.mark.parametrize("writes", [1, 2, 3])
def test_each_timed_out_write_takes_effect_once_however_late(writes):
    entries = alone(*[("write", 7, "info")] * writes, *SEEN * (writes + 1))
    step, checker = check("register", entries[:-1])
    assert step is None
    assert checker.calls_held() < 100
    assert check("register", entries)[0] == len(entries)


@pytest.mark.parametrize("later", [[("read", 7, "ok")], [("write", 1, "ok"), ("read", 7, "ok")]])
def test_either_of_two_timed_out_operations_may_be_the_one_left(later):
    start = [("write", 7, "info"), ("cas", [0, 7], "info"), *SEEN, *FILLER, *later]
    step, checker = check("cas-register", alone(*start, *FILLER * 10))
    assert step is None
    assert checker.calls_held() < 300
    entries = alone(*start, *SEEN)
    assert check("cas-register", entries)[0] == len(entries)


@pytest.mark.parametrize("left", [0, 1])
def test_a_stretch_that_used_one_of_two_timed_out_operations_is_kept(left):
    entries = []
    for seen in 8, 7:  # The first doubt keeps the past, so that only later stretches can go.
        entries += alone(("cas", [0, seen], "info"), ("cas", [1, seen], "info"), *FILLER[:3])
        entries += (1, "invoke", "read", None), *alone(("write", 1, "ok")), (1, "ok", "read", seen)
    entries += alone(*FILLER[:6], ("write", left, "ok"), ("read", 7, "ok"))
    assert check("cas-register", entries, stride=1)[0] is None


def test_a_write_that_was_read_cannot_fail():
    entries = [(1, "invoke", "write", 5), *alone(("read", 5, "ok")), (1, "fail", "write", 5)]
    assert check("register", entries)[0] == 4


def test_keys_are_separate_objects():
    write = [(*entry, 1) for entry in alone(("write", 5, "ok"))]
    for key, step in (1, None), (True, 4), ("1", 4):
        read = [(*entry, key) for entry in alone(("read", 5, "ok"))]
        assert check("register", write + read)[0] == step


def test_out_of_work_is_undecided():
    entries = alone(("write", 1, "ok"), ("write", 2, "ok"), ("read", 1, "ok"))
    step, checker = check("register", entries, work=1)
    assert (step, checker.finish().verdict) == (None, "unknown")


def test_a_completion_needs_an_invocation():
    with pytest.raises(EventError, match=r"step 1: .*no open invocation"):
        check("register", [(0, "ok", "write", 1)])

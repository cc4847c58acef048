"""A history or a run is `ok` only if some operation that completed could have shown a fault."""

import pytest

import dsim


def history(*steps):
    """Each step is a function, its value, and its result or how else it ended."""
    entries = []
    for process, (f, value, result) in enumerate(steps):
        type = result if result in ("fail", "info") else "ok"
        entries += [
            {"process": process, "type": "invoke", "f": f, "value": value},
            {"process": process, "type": type, "f": f, "value": result},
        ]
    return entries


def run(steps, model):
    def scenario(sim):
        sim.check(model)

        def client():
            for process, (f, value, result) in enumerate(steps):
                operation = sim.invoke(process, f, value)
                yield sim.timeout(1)
                getattr(operation, result)() if result in ("fail", "info") else operation.ok(result)

        sim.process(client())

    return dsim.run(scenario)


def register(state, op):
    f, value, result = op.f, op.value, op.result
    return value if f == "write" else state if result == state else dsim.Refuse


def semaphore(free, op):
    return dsim.Refuse if op.f == "down" and not free else free - (op.f == "down")


def door(state, op):
    assert op.f != state
    return op.f


def bank(state, op):
    if op.f == "deposit":
        return state + op.value
    return state if op.timed_out or sum(op.result.values()) == state else dsim.Refuse


W, R = [["w", "x", 1]], [["r", "x", 1]]
# A model, a step that observes nothing, and one that does.
CASES = [
    ("register", ("write", 1, 1), ("read", None, 1)),
    ("cas-register", ("write", 1, 1), ("cas", [1, 2], [1, 2])),
    ("kv", ("append", "a", "a"), ("get", None, "a")),
    ("multi-register", ("txn", W, W), ("txn", R, R)),
    ("multi-register", ("txn", W, W), ("txn", W + R, W + R)),
    ("mutex", ("release", None, "fail"), ("acquire", None, None)),
    ("set", ("add", 1, 1), ("read", None, [1])),
    ("set", ("remove", 1, 1), ("add", 1, True)),
    ("fifo-queue", ("enqueue", 1, 1), ("dequeue", None, 1)),
    ("unordered-queue", ("enqueue", 1, 1), ("dequeue", None, 1)),
    (dsim.Model(None, register), ("write", 1, 1), ("read", None, 1)),
    (dsim.Model(3, semaphore), ("wait", None, None), ("down", None, None)),
    (dsim.Model("shut", door), ("shut", None, "fail"), ("open", None, None)),
    (dsim.Model(0, bank), ("deposit", 0, 0), ("read", None, {"a": 0})),
]


@pytest.mark.parametrize(("model", "blind", "observing"), CASES)
def test_only_an_observation_that_succeeded_makes_it_ok(model, blind, observing):
    for steps, verdict in [
        ([], "unknown"),
        ([blind], "unknown"),
        ([blind, (*observing[:2], "fail")], "unknown"),
        ([blind, (*observing[:2], "info")], "unknown"),
        ([blind, observing], "ok"),
    ]:
        assert dsim.check_history(history(*steps), model).verdict == verdict, steps
        assert run(steps, model).verdict == verdict, steps


def test_a_model_that_can_refuse_nothing_checks_nothing():
    lenient = dsim.Model(0, lambda state, op: state, reads={"read"})
    result = dsim.check_history(history(("read", None, 7)), lenient)
    assert (result.verdict, "dsim.Refuse" in result.explanation) == ("unknown", True)


def test_a_late_observation_counts_under_a_name_that_was_blind_before():
    def step(state, op):
        return op.value if op.value is not None else state if op.result == state else dsim.Refuse

    steps = [("call", n, n) for n in range(50)]
    assert dsim.check_history(history(*steps), dsim.Model(0, step)).verdict == "unknown"
    assert dsim.check_history(history(*steps, ("call", None, 49)), dsim.Model(0, step))


def test_reads_that_match_anything_observe_nothing():
    entries = history(("write", 1, 1), ("read", None, None))
    assert dsim.check_history(entries, nil_matches_any=True).verdict == "unknown"


def test_a_system_that_never_came_back_from_a_fault_gets_a_warning():
    def warnings(f, *later):
        nemesis = {"process": "nemesis", "type": "info", "f": f}
        entries = [
            *history(("read", None, None)),
            nemesis,
            *history(("read", None, "fail"), *later),
        ]
        return dsim.check_history(entries, "register").warnings

    (warning,) = warnings("kill")
    assert "nothing succeeded after the fault began" in warning
    assert "at entry 3" in warning
    assert not warnings("kill", ("read", None, None))
    assert not warnings("stop")


def test_a_fault_during_which_nothing_succeeded_gets_a_warning():
    start, stop = ({"process": "nemesis", "type": "info", "f": f} for f in ("start", "stop"))
    entries = [start, *history(("read", None, "fail")), stop, *history(("read", None, None))]
    result = dsim.check_history(entries, "register")
    assert result.verdict == "ok"
    assert 'until its "stop" at entry 4: 0 of 1 operations' in result.warnings[0]

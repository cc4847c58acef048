from dataclasses import dataclass

import pytest

import dsim


def history(*steps):
    """One operation after another. A result of ... is a time-out."""
    for process, (f, value, result) in enumerate(steps):
        yield {"process": process, "type": "invoke", "f": f, "value": value}
        kind, result = ("info", value) if result is ... else ("ok", result)
        yield {"process": process, "type": kind, "f": f, "value": result}


def counter(state, op):
    if op.result != state + 1:
        raise dsim.Refuse(f"the next number was {state + 1}")
    return state + 1


def test_a_counterexample_is_a_history_that_fails_too():
    result = dsim.check_history(history(("write", 1, 1), ("write", 2, 2), ("read", None, 1)))
    assert (result.verdict, result.model, bool(result)) == ("violated", "register", False)
    assert "the register held 2, not 1" in result.explanation
    assert dsim.check_history(result.counterexample).verdict == "violated"


def test_a_model_that_ignores_time_outs_is_still_right():
    model = dsim.Model(0, counter)
    assert dsim.check_history(history(("next", None, ...), ("next", None, 2)), model)
    result = dsim.check_history(history(("next", None, ...), ("next", None, 3)), model)
    assert "the next number was 2" in result.explanation


@pytest.mark.parametrize("took", [lambda r: r, lambda r: not r, lambda r: r is True])
def test_an_unknown_result_takes_both_branches(took):
    def step(state, op):
        if op.f == "try":
            return state + 1 if took(op.result) else state
        return state if op.result == state else dsim.Refuse

    assert dsim.check_history(history(("try", None, ...), ("get", None, 1)), dsim.Model(0, step))


def test_a_step_may_yield_several_states():
    def step(state, op):
        if op.f == "flip":
            yield from ({"side": "heads"}, {"side": "tails"})
        elif op.result == state["side"]:
            yield state

    model = dsim.Model({"side": None}, step)
    steps = [("flip", None, None), ("look", None, "tails")]
    assert dsim.check_history(history(*steps), model, order=True).order[1]["result"] == "tails"
    assert not dsim.check_history(history(*steps, ("look", None, "heads")), model)


@pytest.mark.parametrize("last", [1, True])
def test_states_that_hold_1_and_true_differ(last):
    @dataclass
    class Box:
        items: list

    def step(state, op):
        if op.f == "pick":
            yield from (Box([1]), Box([True]))
        elif state.items[0] is op.result:
            yield state

    steps = history(("pick", None, None), ("get", None, last))
    assert dsim.check_history(steps, dsim.Model(Box([]), step))


@pytest.mark.parametrize("owner", [0, 1])
def test_a_model_can_tell_processes_apart(owner):
    def step(state, op):
        if op.f == "grab":
            return op.process
        return state if op.result == state else dsim.Refuse

    steps = history(("grab", None, ...), ("grab", None, ...), ("who", None, owner))
    assert dsim.check_history(steps, dsim.Model(None, step))


@pytest.mark.parametrize(
    ("step", "result", "cause"),
    [
        (lambda state, op: state.append(1) or state, 1, "changed the state"),
        (lambda state, op: state[5], 1, "raised IndexError"),
        (
            lambda state, op: [op.result + 1] if state or op.timed_out else dsim.Refuse,
            ...,
            "Test op.timed_out first",
        ),
    ],
)
def test_a_mistake_in_a_model_names_its_line(step, result, cause):
    with pytest.raises(dsim.UsageError, match=f"line {step.__code__.co_firstlineno}: .*{cause}"):
        dsim.check_history(history(("a", None, result), ("a", None, 1)), dsim.Model([], step))


def hard_entries(key):
    """Sixty overlapping operations, each order of which leaves another state."""
    calls = [{"process": f"{key}{n}", "f": "add", "key": key, "value": n} for n in range(60)]
    calls.append({"process": key, "f": "never", "key": key})
    return [{**call, "type": kind} for kind in ("invoke", "ok") for call in calls]


HARD = dsim.Model(
    0,
    lambda state, op: hash((state, op.value)) if op.f == "add" else dsim.Refuse,
    key=lambda op: op.key,
)


def test_a_check_past_its_time_is_unknown_and_says_why():
    result = dsim.check_history(hard_entries("a"), HARD, timeout="50ms")
    assert result.verdict == "unknown"
    assert "time limit of 0.05 s" in result.explanation
    assert "up to 61 operations overlap" in result.explanation


def test_a_hard_key_does_not_hide_a_violation_in_another(monkeypatch):
    monkeypatch.setattr("dsim_verify.linearizability.parts._FIRST_WORK", 0)
    easy = [{"process": 0, "f": "never", "key": "b", "type": kind} for kind in ("invoke", "ok")]
    result = dsim.check_history(hard_entries("a") + easy, HARD)
    assert result.counterexample[0]["key"] == "b"
    assert "An earlier operation may be at fault too" in result.explanation


def test_independent_keys_are_detected_but_a_register_may_hold_pairs():
    writes = [("write", ["x", 1], ["x", 1]), ("write", ["y", 2], ["y", 2])]
    assert dsim.check_history(history(*writes, ("read", ["x", None], ["x", 1])))
    assert not dsim.check_history(history(*writes, ("read", ["x", None], ["x", 2])))
    doubtful = list(history(*writes, ("read", None, ["x", 1])))
    assert "--independent" in dsim.check_history(doubtful).warnings[0]
    assert dsim.check_history(doubtful, independent=True)


def test_a_cas_may_name_its_values_only_on_completion():
    assert dsim.check_history(history(("cas", None, [1, 2]))).verdict == "violated"


def test_a_completion_cannot_hide_a_transaction_s_writes():
    with pytest.raises(dsim.UsageError, match=r"entry 1: .*all 2 steps"):
        dsim.check_history(history(("txn", [["w", "x", 1], ["r", "y", None]], [["r", "y", 1]])))
    steps = ("write", {"x": 1}, {"done": True}), ("read", ["x"], {"x": None})
    assert dsim.check_history(history(*steps), "multi-register").verdict == "violated"


def test_a_store_that_starts_as_nil_gets_a_hint():
    steps = list(history(("get", None, None)))
    assert "--initial null" in dsim.check_history(steps, "kv").warnings[0]
    assert dsim.check_history(steps, "kv", initial=None)


@pytest.mark.parametrize(
    ("timed_out", "why"),
    [
        (0, "Whatever the order, the register held nil, not 9.\n"),
        (1, "order:\n  the register held nil, not 9\n  or the register held 0, not 9\n"),
        (6, "not 9\n  or 4 other reasons\n"),
        (30, "In the orders tried"),
    ],
)
def test_an_explanation_says_whether_it_covers_every_order(timed_out, why):
    writes = [("write", n + 10 * (n > 0), ...) for n in range(timed_out)]
    assert why in dsim.check_history(history(*writes, ("read", None, 9)), "register").explanation

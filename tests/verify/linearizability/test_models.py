"""How each model reads a history's values, checked whole and as in a run."""

from dataclasses import dataclass

import pytest

import dsim
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.catalogue import suite_for
from dsim_verify.monitor import Monitor


def history(*steps):
    """Of (f, value, result, key?), one after another. A result of ... is a time-out."""
    entries = []
    for process, (f, value, result, *key) in enumerate(steps):
        call = {"process": process, "f": f, "key": next(iter(key), None)}
        kind, result = ("info", value) if result is ... else ("ok", result)
        entries += (
            {**call, "type": "invoke", "value": value},
            {**call, "type": kind, "value": result},
        )
    return entries


def in_a_run(entries, model, **settings):
    own = model if isinstance(model, dsim.Model) else None
    monitor = Monitor(
        [Check("own" if own else model, settings)], given=[suite_for(own)] if own else []
    )
    for position, entry in enumerate(entries, 1):
        monitor.feed(Event(entry["type"], None, position, 0, entry))
    return monitor.finish()


def holder(state, op):
    if op.f == "write":
        return op.value
    return state if op.result == state else dsim.Refuse


KEYED = dsim.Model(0, holder, key=lambda op: op.key)
# A model, its initial state, steps, and a last step with a right result and then a wrong one.
CASES = [
    ("register", 0, [("write", True, None)], ("read", None, True, False)),
    ("register", 0, [("write", 1.5, None)], ("read", None, 1.5, 2.5)),
    ("register", 0, [("write", {"a": 1}, None)], ("read", None, {"a": 1.0}, {"a": True})),
    ("register", float("nan"), [], ("read", None, float("nan"), 0.5)),
    ("kv", {"a": "x"}, [], ("get", None, "x", "", "a")),
    ("kv", {"a": "x"}, [], ("get", None, "", "x", "b")),
    ("kv", {"1": "x"}, [], ("get", None, "x", "", 1)),
    ("kv", {1: "x"}, [], ("get", None, "x", "", 1)),
    ("kv", {1: "x"}, [], ("get", None, "", "x", True)),
    ("kv", "", [("append", "a", None), ("put", 5, None)], ("get", None, 5, "a")),
    ("kv", None, [("append", "a", ...)], ("get", None, None, "")),
    ("mutex", True, [], ("acquire", None, False, None)),
    ("mutex", "held", [], ("release", None, None, False)),
    *[("mutex", free, [], ("acquire", None, None, False)) for free in ("free", False, None)],
    ("multi-register", {1: 5}, [], ("txn", None, [["r", "1", 5]], [["r", 1, None]])),
    ("multi-register", {}, [("txn", [["w", 1, 5]], True)], ("read", None, {"1": 5}, {"1": 6})),
    ("multi-register", {}, [("write", [["w", 1, 5]], None)], ("read", None, {1: 5}, {1: 6})),
    ("multi-register", {"x": 1}, [("read", None, ...)], ("read", None, {"x": 1}, {"x": 2})),
    ("set", [1], [("read", None, ...), ("remove", 1, 1)], ("read", None, [], [1])),
    ("set", [], [("add", [1, None], None)], ("read", None, [[1, None]], [1])),
    (KEYED, 7, [("write", 1, None, "a")], ("read", None, 7, 1, "b")),
    (dsim.Model(0, holder), 0, [("write", 1, None, "a")], ("read", None, 1, 0, "b")),
    (KEYED, 0, [("write", 1.5, ...), ("write", 2.5, ...)], ("read", None, 2.5, 3.5)),
]


@pytest.mark.parametrize(("model", "initial", "steps", "last"), CASES)
def test_a_right_result_passes_and_a_wrong_one_does_not(model, initial, steps, last):
    f, value, right, wrong, *key = last
    for result, verdict in (right, "ok"), (wrong, "violated"):
        entries = history(*steps, (f, value, result, *key))
        assert dsim.check_history(entries, model, initial=initial).verdict == verdict
        if value is not None or f != "txn":
            findings = in_a_run(entries, model, initial=initial)
            assert (findings.verdict, findings.checked) == (verdict, ("linearizability",))
            assert not findings.warnings


def test_a_run_says_if_it_had_nothing_to_check():
    note = {"type": "info", "text": "the scenario's own"}
    nemesis = {"type": "info", "process": "nemesis", "f": "kill"}
    findings = in_a_run([note, nemesis], "register")
    assert (findings.verdict, findings.checked) == ("unknown", ())
    ((_, reason),) = in_a_run(history(("write", 1, ...)), "register").unexercised
    assert "no operation completed" in reason


@pytest.mark.parametrize(
    ("tagged", "plain"),
    [([{"$tuple": [1]}], [[1]]), ({"$int": "-5"}, -5), ({"a": {"$dict": [[1, 2]]}}, {"a": {1: 2}})],
)
def test_a_trace_s_spelling_of_a_value_does_not_count(tagged, plain):
    entries = history(("write", tagged, None), ("read", None, plain))
    assert in_a_run(entries, "register").verdict == "ok"


@pytest.mark.parametrize(
    ("model", "step", "cause"),
    [
        ("multi-register", ("txn", [["w", "x", 1], ["r", "x", None]], None), "what was read"),
        ("multi-register", ("txn", [["w", "x", 1], ["add", "x", 1]], None), "a txn takes"),
        ("multi-register", ("txn", None, None), "a txn takes"),
        (None, ("read", ["x"], {"x": 1}), "do not settle the model"),
        (dsim.Model(0, lambda n, op: n + 1, reads="get"), ("get", None, 0), "among its reads"),
        (dsim.Model(0, lambda n, op: op.value.pop()), ("a", [1], 0), "changed the operation"),
    ],
)
def test_what_cannot_be_judged_is_refused(model, step, cause):
    with pytest.raises(dsim.UsageError, match=cause):
        dsim.check_history(history(("write", 0, 0), step)[2 * bool(model) :], model)


@pytest.mark.parametrize(
    "steps",
    [
        [("write", ["x", 1], ["x", 1]), ("read", ["x", None], ["y", 1])],
        [("write", ["x", 1], ["x", 1]), ("read", ["x", None], 1)],
        [("write", ["x", 1], ["x", 1]), ("write", 2, ...)],
        [("write", ["x", 1, 2], None)],
    ],
)
def test_independent_keys_need_every_value_to_name_its_own(steps):
    with pytest.raises(dsim.UsageError, match=r"\[key value\]|completed with"):
        dsim.check_history(history(*steps), independent=True)


def test_independent_keys_are_found_whichever_operation_shows_them():
    x, y = (["x", [["w", 0, 1]]], ["y", [["r", 0, None]]])
    assert dsim.check_history(history(("txn", x, x), ("txn", y, y)), "multi-register")
    writes = ("write", ["x", 1], ["x", 1]), ("write", ["y", 2], ["y", 2])
    steps = *writes, ("read", ["x", None], ["x", 1]), ("write", ["z", 3], ...)
    assert dsim.check_history(history(*steps))
    assert dsim.check_history(history(*steps, ("read", None, ...)), independent=True)
    keyed = [(*step, key) for key in "ab" for step in (("read", ["x", None], ["x", None]), *writes)]
    assert dsim.check_history(history(*keyed), independent=True)


class Plain:
    def __init__(self, item):
        self.item = item


@dataclass(slots=True)
class Slotted:
    item: object


@pytest.mark.parametrize("box", [Plain, Slotted])
@pytest.mark.parametrize("items", [(1, True), (1, 2), (0.5, 1.5)])
def test_a_user_s_states_that_differ_are_all_followed(box, items):
    def step(state, op):
        if op.f == "pick":
            yield from map(box, items)
        elif state.item is op.result:
            yield state

    for item in items:
        steps = history(("pick", None, ...), ("get", None, item))
        assert dsim.check_history(steps, dsim.Model(box(None), step))


def test_an_unknown_result_is_one_value_throughout_a_step():
    def step(state, op):
        if op.f == "roll":
            return [op.result == n for n in (1, 2, 1)]
        return state if op.result == state else dsim.Refuse

    def fits(*answers):
        steps = history(("roll", None, ...), ("get", None, [bool(n) for n in answers]))
        return bool(dsim.check_history(steps, dsim.Model(None, step)))

    assert [fits(1, 0, 1), fits(0, 1, 0), fits(0, 0, 0)] == [True] * 3
    assert [fits(1, 1, 1), fits(0, 0, 1), fits(1, 0, 0)] == [False] * 3


def test_a_part_that_needs_more_than_its_first_share_is_still_decided(monkeypatch):
    monkeypatch.setattr("dsim_verify.linearizability.parts._FIRST_WORK", 1)
    monkeypatch.setattr("dsim_verify.linearizability.parts._FIRST_WORK_PER_CALL", 0)
    steps = [("enqueue", n, n, key) for key in "ab" for n in range(5)]
    result = dsim.check_history(history(*steps, ("dequeue", None, 1, "a")), "fifo-queue")
    assert result.verdict == "violated"


def test_timed_out_calls_of_two_processes_are_not_the_same_to_a_model_that_asks():
    def step(state, op):
        if op.f == "sign":
            return [*state, op.process]
        return state if op.result == state else dsim.Refuse

    entries = history(("sign", None, ...), ("sign", None, ...), ("get", None, [1]))
    assert dsim.check_history(entries, dsim.Model([], step))


def test_a_run_keeps_the_past_in_which_a_timed_out_call_may_have_acted():
    def step(state, op):
        after = {"add": state + 1, "double": state * 2}
        return after.get(op.f, state if op.result == state else dsim.Refuse)

    entries = history(("add", None, ...), *[("double", None, None)] * 70, ("get", None, 2**71))
    assert in_a_run(entries, dsim.Model(1, step)).verdict == "ok"

"""What a history says is read as it was meant, or refused."""

import json

import pytest

import dsim


def history(*steps):
    return [
        {"process": 0, "type": type, "f": f, "value": value}
        for f, asked, answer in steps
        for type, value in [("invoke", asked), ("ok", answer)]
    ]


def renamed(entries, name):
    return [{name if k == "value" else k: v for k, v in entry.items()} for entry in entries]


def edn(entries):
    lines = (" ".join(f":{k} {json.dumps(v)}" for k, v in entry.items()) for entry in entries)
    return "\n".join(f"{{{line}}}".replace("null", "nil") for line in lines)


def csv(rows):
    cells = [rows[0], *(row.values() for row in rows)]
    return "\n".join(",".join("" if c is None else str(c) for c in row) for row in cells)


STALE = history(("write", 1, 1), ("read", None, 99))


@pytest.mark.parametrize("name", ["data", "payload", "wert"])
@pytest.mark.parametrize("spell", [json.dumps, edn, csv])
@pytest.mark.parametrize("layout", ["entries", "reads only", "rows", "rows with an input"])
def test_values_under_an_unknown_name_are_refused(tmp_path, layout, spell, name):
    write, read = {"f": "write", "call": 1, "return": 2}, {"f": "read", "call": 3, "return": 4}
    maps = {
        "entries": renamed(STALE, name),
        "reads only": [{**entry, name: None} for entry in STALE[:3]]
        + [{**STALE[3], "value": None, name: 99}],
        "rows": [{**write, name: 1}, {**read, name: 99}],
        "rows with an input": [{**write, "input": 1, name: "ok"}, {**read, "input": None, name: 9}],
    }[layout]
    (tmp_path / "h").write_text(spell(maps))
    with pytest.raises(dsim.UsageError, match=rf"h, line \d: .*{name}"):
        dsim.check_history(tmp_path / "h")


def test_an_unknown_name_inside_a_row_s_input_is_refused():
    with pytest.raises(dsim.UsageError, match="Data"):
        dsim.check_history([{"Input": {"Op": "put", "Data": "a"}, "Call": 1, "Return": 2}])


def test_a_run_s_event_with_a_misnamed_value_is_refused():
    def scenario(sim):
        sim.check("register")
        sim.emit("invoke", process=0, f="read")
        sim.emit("ok", process=0, f="read", val=99)

    with pytest.raises(dsim.UsageError, match='not "val"'):
        dsim.run(scenario)


def test_remarks_are_passed_over_and_other_members_are_named():
    entries = history(("read", None, None), ("write", 1, 1), ("read", None, 1))
    assert not dsim.check_history([{**each, "node": "n1", "index": 3} for each in entries]).warnings
    result = dsim.check_history([{**each, "shard": 3} for each in entries])
    assert (result.verdict, "'shard'" in result.warnings[0]) == ("ok", True)


@pytest.mark.parametrize(
    ("model", "f", "asked", "answer"),
    [
        (None, "txn", [["w", 1, 5]], [["w", 1, 6]]),
        (None, "txn", [["w", 1, 5]], [["w", 2, 5]]),
        (None, "txn", [["r", 1, None]], [["w", 1, None]]),
        (None, "txn", [["r", 1, None]], [["r", 2, None]]),
        (None, "txn", [["r", 1, None]], [["r", 1, None], ["w", 1, 2]]),
        (None, "txn", [["r", 1, None], ["w", 1, 2]], [["w", 1, 2], ["r", 1, 2]]),
        ("multi-register", "write", {"x": 1}, {"x": 2}),
        ("multi-register", "read", {"x": None}, {"y": None}),
        ("register", "read", [1, None], [2, None]),
        ("kv", "append", "a", "b"),
        ("set", "remove", 1, 2),
        ("set", "add", 1, [2, True]),
    ],
)
def test_a_completion_of_something_else_is_refused(model, f, asked, answer):
    with pytest.raises(dsim.UsageError, match=r"entry 1: .*complet"):
        dsim.check_history(history((f, asked, answer)), model)


@pytest.mark.parametrize(
    ("model", "write", "read", "seen"),
    [
        ("register", "write", "read", lambda value: value),
        ("set", "add", "read", lambda value: [value]),
        ("fifo-queue", "enqueue", "dequeue", lambda value: value),
    ],
)
def test_the_completion_says_what_was_written_only_if_the_invocation_does_not(
    model, write, read, seen
):
    def check(asked, answer, found):
        return dsim.check_history(history((write, asked, answer), (read, None, seen(found))), model)

    assert (check(None, 2, 2).verdict, check(None, 2, 2).warnings) == ("ok", ())
    for found in (1, 2):
        with pytest.raises(dsim.UsageError, match=r"entry \d: .* of 1 completes with 2"):
            check(1, 2, found)
    assert "completes with" in check(1, "2", 1).warnings[0]
    for acknowledgement in (None, True, "OK", {"revision": 2}):
        assert check(1, acknowledgement, 1)


def test_a_row_s_output_is_not_what_was_written():
    rows = [
        {"f": "write", "input": 1, "output": 7, "call": 1, "return": 2},
        {"f": "read", "input": None, "output": 1, "call": 3, "return": 4},
    ]
    result = dsim.check_history(rows)
    assert (result.verdict, "the input counts" in result.warnings[0]) == ("ok", True)


@pytest.mark.parametrize(("seen", "verdict"), [(1, "ok"), (7, "violated")])
def test_in_a_run_a_write_may_complete_with_its_revision(tmp_path, seen, verdict):
    def scenario(sim):
        sim.check("register")
        sim.invoke("c", "write", 1).ok(7)
        sim.invoke("c", "read").ok(seen)

    result = dsim.run(scenario, trace=tmp_path / "t.jsonl")
    assert result.verdict == dsim.verify(tmp_path / "t.jsonl").verdict == verdict
    assert "write of 1 completes with 7" in result.warnings[0]


def writes_answered(answers, seen=30):
    writes = [("write", *pair) for pair in zip((10, 20, 30), answers, strict=True)]
    return dsim.check_history(history(*writes, ("read", None, seen)), "register")


@pytest.mark.parametrize("answers", [(1, 1, 1), (4, 5, 9), (9, 20, 21)])
def test_counts_and_revisions_only_acknowledge(answers):
    assert "the input counts" in writes_answered(answers).warnings[0]
    assert writes_answered(answers)
    assert writes_answered(answers, seen=answers[-1]).verdict == "violated"


@pytest.mark.parametrize("answers", [(10, 20, 31), (20, 30, 10), (5, 5, 5), (1.5, 2.5, 3.5)])
def test_other_answers_are_refused(answers):
    with pytest.raises(dsim.UsageError, match="completes with"):
        writes_answered(answers)


def test_a_history_with_no_values_says_so():
    result = dsim.check_history(history(("write", None, None), ("read", None, None)))
    assert "only nil was written" in result.warnings[0]


def test_a_null_applied_beside_a_value_of_another_name_is_refused(tmp_path):
    event = {"node": 1, "event": "apply", "index": 1, "value": None, "data": "a"}
    (log := tmp_path / "log.jsonl").write_text(json.dumps(event) + "\n")
    with pytest.raises(dsim.UsageError, match='"data" is not read'):
        dsim.verify(log, "raft")


def test_independent_keys_are_found_although_writes_only_acknowledge():
    steps = ("write", ["x", 1], None), ("write", ["y", 2], "ok"), ("read", ["x", None], ["x", 1])
    assert dsim.check_history(history(*steps), "register")


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([("add", 4, 4), ("remove", None, 4)], "queue"),
        ([("append", "a", "a"), ("read", None, ["a"])], "list"),
    ],
)
def test_familiar_functions_on_another_kind_of_object_infer_no_model(steps, kind):
    with pytest.raises(dsim.UsageError, match=f"looks like a {kind}"):
        dsim.check_history(history(*steps))

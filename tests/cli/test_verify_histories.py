import json
from pathlib import Path

import pytest

STALE = [("write", 1), ("write", 2), ("read", 1)]
OWN = """
import dsim

def step(state, op):
    print("noise")
    if op.f == "write":
        return op.value
    return state if op.result == state else dsim.Refuse(f"mine held {state}")

model = dsim.Model(None, step)

@dsim.scenario
def stale(sim):
    sim.check("cas-register")
    def client():
        for f, value in [("write", 1), ("write", 2), ("read", 1)]:
            operation = sim.invoke(0, f, value if f == "write" else None)
            yield sim.timeout(5)
            operation.ok(value)
    sim.process(client())
"""


def saved(steps, ending="ok"):
    entries = [
        {"process": 0, "type": kind, "f": f, "value": None if (f, kind) == UNKNOWN else value}
        for f, value in steps
        for kind in ("invoke", ending)
    ]
    Path("h.jsonl").write_text("\n".join(map(json.dumps, entries)))
    return "h.jsonl"


UNKNOWN = ("read", "invoke")


def test_a_violation_is_explained_and_can_be_saved(cli):
    done = cli("verify", saved([("write", 0), *STALE]), "--counterexample", "small.edn")
    assert done.status == 1
    assert "model register, inferred" in done.out
    assert "Whatever the order, the register held 2, not 1." in done.out
    again = cli("verify", "small.edn", "--json").json
    assert (again["verdict"], again["operations"]) == ("violated", 3)
    assert again["explanation"]["states"] == [2]


def test_an_order_is_shown_on_request(cli):
    file = saved(STALE[:2])
    assert "line 3  write 2" in cli("verify", file, "--order").out
    assert [op["value"] for op in cli("verify", file, "--order", "--json").json["order"]] == [1, 2]


@pytest.mark.parametrize(
    ("steps", "flags"),
    [
        ([("read", 0), ("write", 1)], "--initial 0"),
        ([*STALE[:2], ("read", None), ("read", 2)], "--nil-matches-any"),
    ],
)
def test_a_likely_false_alarm_names_the_flag_that_ends_it(cli, steps, flags):
    done = cli("verify", saved(steps))
    assert done.status == 1
    assert flags in done.err
    assert cli("verify", "h.jsonl", *flags.split()).status == 0


def test_reading_a_failed_write_suggests_that_it_was_a_time_out(cli):
    failed = Path(saved(STALE[:1], "fail")).read_text()
    Path("both").write_text(failed + "\n" + Path(saved(STALE[1:])).read_text())
    assert "write 1 by process 0 failed" in cli("verify", "both").err


def test_a_history_in_which_nothing_completed_is_unknown_and_counted(cli):
    done = cli("verify", saved(STALE, "info"))
    assert done.status == 3
    assert "no operation completed" in done.out
    assert "write: 0 ok, 0 fail, 2 info" in done.out
    assert "no read ever succeeded" in done.err
    answer = cli("verify", "h.jsonl", "--json").json
    assert answer["functions"]["read"] == {"ok": 0, "fail": 0, "info": 1}
    assert list(answer["unexercised"]) == ["linearizability"]


@pytest.mark.parametrize(
    ("steps", "flags", "cause"),
    [
        ([("enqueue", 1)], [], "fifo-queue or unordered-queue"),
        ([("fly", 1)], [], "no built-in model"),
        ([("write", 1), ("fly", 1)], ["--model", "register"], "h.jsonl, line 3: register has no"),
        (STALE, ["--model", "regster"], "Did you mean register?"),
        (STALE, ["--initial", "{x"], "--initial takes JSON"),
        (STALE, ["--timeout", "-1"], "more than 0"),
        (STALE, ["--memory", "lots"], "500MB"),
        (STALE, ["--independent"], "line 1: independent keys need"),
        (STALE, ["--counterexample", "h.jsonl"], "would replace"),
    ],
)
def test_what_cannot_be_checked_is_refused_with_its_cause(cli, steps, flags, cause):
    done = cli("verify", saved(steps), *flags)
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_a_trace_is_checked_on_its_operations_against_any_model(cli):
    Path("own_register.py").write_text(OWN)
    assert cli("run", "own_register.py:stale", "-o", "t.jsonl").status == 1
    done = cli("verify", "t.jsonl", "--model", "register", "--counterexample", "small.jsonl")
    assert done.status == 1
    assert "VIOLATED  linearizability, at step" in done.out
    for file in ("t.jsonl", "small.jsonl"):
        found = cli("verify", file, "--model", "own_register.py:model", "--json").json
        assert found["explanation"]["reasons"] == ["mine held 2"]


def entries(*rows):
    names = ("process", "type", "f", "value", "time")
    return "".join(json.dumps(dict(zip(names, row, strict=False))) + "\n" for row in rows)


WRITE = entries((0, "invoke", "write", 1, 10), (0, "ok", "write", 1, 90))


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (WRITE + entries((1, "invoke", "read", None, 20), (1, "ok", "read", 1, 30)), 0, "far back"),
        ('{"event": "leader", "node": "a", "term": 1}\n' + WRITE, 3, "not the events ['leader']"),
        (
            entries((0, "invoke", "read")) + '{"process":0, "type":"ok", "f":"read", "result":9}',
            2,
            'line 2: what an operation returned goes under "value"',
        ),
        ("f,value,start_ms,end_us\nwrite,1,1,2000\n", 2, "different units"),
        ("peer,frame,proof,inputs\na,1,aa,3\nb,1,ab,3\n", 0, "only inputs were compared"),
    ],
)
def test_what_a_file_holds_is_not_passed_over_in_silence(cli, text, status, words):
    Path("file").write_text(text)
    done = cli("verify", "file")
    assert (done.status, words in done.out + done.err) == (status, True)


@pytest.mark.parametrize("refusal", ["None", "False", "(False, state)"])
def test_a_model_that_refuses_in_another_way_gets_a_warning(cli, refusal):
    Path("file").write_text(WRITE)
    Path("m.py").write_text(f"import dsim\nmodel = dsim.Model(0, lambda state, op: {refusal})")
    assert "raise dsim.Refuse" in cli("verify", "file", "--model", "m.py:model").err


def table(*rows):
    """Of operations that do not overlap."""
    lines = [f"{row},{2 * at},{2 * at + 1}" for at, row in enumerate(rows)]
    Path("t.csv").write_text("\n".join(["op,key,value,result,start,end", *lines]))
    return "t.csv"


@pytest.mark.parametrize(("absent", "model"), [("", "register"), ('""""""', "kv")])
def test_a_store_with_deletes_is_checked_however_it_says_absent(cli, absent, model):
    rows = [f"GET,x,,{absent}", "PUT,x,a,OK", "GET,x,,a", "DELETE,x,,1"]
    found = cli("verify", table(*rows, f"GET,x,,{absent}"), "--json").json
    assert (found["verdict"], found["models"]) == ("ok", [model])
    assert cli("verify", table(*rows, "GET,x,,a")).status == 1
    assert cli("verify", table(*rows[:3], f"GET,x,,{absent}")).status == 1


def test_a_delete_with_an_argument_is_refused(cli):
    done = cli("verify", table("put,,a,", "delete,,x,", "get,,,a"))
    assert done.status == 2
    assert 'Put its key under "key"' in done.err


def test_a_read_is_not_blamed_for_seeing_an_add_that_timed_out(cli):
    Path("t.csv").write_text("f,input,output,call,return\nadd,1,,0,1\nadd,2,,2,\nread,,[2],3,4")
    assert "the set held 1, which the read missed.\n" in cli("verify", "t.csv").out


def test_two_lists_are_shown_with_the_place_where_they_part(cli):
    steps = [["append", "x", 1], ["append", "x", 2], ["r", "x", [1, 2]], ["r", "x", [2]]]
    done = cli("verify", saved([("txn", [step]) for step in steps]))
    assert "T1 has 2 where T2 has 1." in done.out

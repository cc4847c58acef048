import gzip
import json

import pytest

import dsim
from dsim_traces.errors import UsageError

COUNTER = """
import dsim

def step(total, op):
    if op.f == "add":
        return total + op.value
    return total if op.result == total else dsim.Refuse(f"the total was {total}")

counter = dsim.Model(0, step, reads=["read"])

def tally(sim, seen: int = 12):
    sim.check(counter, initial=10)
    sim.invoke("c1", "add", 2).ok()
    sim.timer(5, lambda: sim.invoke("c1", "read").ok(seen))
"""


def run(body, model="register", **initial):
    def scenario(sim):
        if model:
            sim.check(model, **initial)
        sim.timer(1, lambda: body(sim))

    return dsim.run(scenario)


def read(value):
    return lambda sim: sim.invoke("c1", "read").ok(value)


def test_a_register_starts_as_the_scenario_says():
    assert run(read(5), initial=5).verdict == "ok"
    assert run(read(None), initial=5).verdict == "violated"
    assert run(read([1, [2]]), initial=(1, (2,))).verdict == "ok"


def test_operations_without_a_model_are_not_ok():
    result = run(read(5), model=None)
    assert result.verdict == "unknown"
    assert "sim.check" in result.warnings[0]


def twice(sim):
    operation = sim.invoke("c1", "write", 1)
    operation.info()
    operation.ok()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (twice, "write of c1 is completed twice"),
        (lambda sim: [sim.invoke("c1", "read") for _ in "ab"], "while its read is open"),
        (lambda sim: sim.invoke("c1", "swap"), 'step 2: register has no function "swap"'),
        (lambda sim: sim.invoke(None, "read"), "name the process"),
        (lambda sim: sim.check("kv"), "while the scenario sets the run up"),
    ],
)
def test_misuse_is_an_error_and_no_verdict(body, message):
    with pytest.raises(UsageError, match=message):
        run(body)


@pytest.mark.parametrize(
    ("models", "message"),
    [(["regster"], "Did you mean register"), ([len], "dsim.Model"), (["kv", "set"], "one model")],
)
def test_a_wrong_model_is_refused(models, message):
    def scenario(sim):
        for model in models:
            sim.check(model)

    with pytest.raises(UsageError, match=message):
        dsim.run(scenario)


def test_an_operation_that_a_crash_cut_off_may_have_happened():
    def scenario(sim):
        def client(host):
            if sim.now:
                sim.invoke(host.name, "read").ok(1)
            else:
                sim.invoke(host.name, "write", 1)
            yield host.receive()

        sim.check("register")
        host = dsim.Network(sim).host("c1", client)
        sim.timer(5, host.crash)
        sim.timer(9, host.restart)

    result = dsim.run(scenario)
    assert (result.verdict, result.checked) == ("ok", ("linearizability",))


def test_a_model_s_key_splits_the_operations():
    def step(held, op):
        return dsim.Refuse() if held else True

    def body(sim):
        for name in "aba":
            sim.invoke("c1", "claim", name).ok()

    def fewer(sim):
        for name in "ab":
            sim.invoke("c1", "claim", name).ok()

    model = dsim.Model(False, step, key=lambda op: op.value)
    assert (run(fewer, model).verdict, run(body, model).verdict) == ("ok", "violated")


def test_the_user_s_own_model_stays_out_of_the_trace(cli, tmp_path):
    code, trace = tmp_path / "tallies.py", tmp_path / "run.jsonl.gz"
    code.write_text(COUNTER)
    (live,) = cli("run", f"{code}:tally", "--seen", 2, "-o", trace, "--json").json["violations"]
    header = json.loads(gzip.decompress(trace.read_bytes()).splitlines()[0])
    assert header["checks"] == [{"model": "own", "settings": {"initial": 10}}]
    assert "the total was 12" in json.dumps(live)
    (recorded,) = cli("verify", trace, "--json").json["violations"]
    (again,) = cli("verify", trace, "--model", f"{code}:counter", "--json").json["violations"]
    assert recorded["recorded"]
    assert not again.get("recorded")
    assert live["step"] == recorded["step"] == again["step"] == 2

    cli("run", f"{code}:tally", "-o", trace)
    assert cli("verify", trace, "--model", f"{code}:counter", "--json").json["verdict"] == "ok"
    assert "Not checked: linearizability" in cli("verify", trace).out


def test_a_violation_comes_without_a_note_that_nothing_was_checked(cli, tmp_path):
    def broken(sim):
        sim.check("register")
        sim.invoke("a", "read")
        sim.always("never", lambda: False)

    result = dsim.run(broken, trace=tmp_path / "t.jsonl")
    assert (result.verdict, result.warnings) == ("violated", ())
    assert "nothing to check" not in cli("view", tmp_path / "t.jsonl", "-o", "-").out

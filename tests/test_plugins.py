"""A package outside dsim adds checkers, a format and a scenario."""

import importlib
import logging
import subprocess
import sys
from pathlib import Path

import pytest

import dsim
from dsim.consensus import cluster
from dsim_verify import catalogue
from dsim_verify.findings import Findings
from dsim_verify.suite import Judgement, Suite

PACKAGE = '''
import dsim

class Solvent(dsim.EventChecker):
    """No account goes below its floor."""
    events = ["withdraw"]
    settings = ["floor"]

    def __init__(self, floor=0):
        self.left = 10 - floor

    def observe(self, event):
        self.left -= event.fields.pop("amount")
        if self.left < 0:
            raise dsim.Refuse("The account is overdrawn.")

class Tickets(dsim.HistoryChecker):
    @staticmethod
    def recognizes(operations):
        return all(op.f == "ticket" for op in operations)

    def check(self, operations):
        first = {}
        for op in operations:
            if op.status == "ok" and first.setdefault(op.result, op) is not op:
                raise dsim.Refuse(f"{op.result} was sold twice.", first[op.result], op)
        return True

def entries(lines):
    for line in lines:
        if line != "TILL":
            process, number = line.split(">")
            yield {"process": int(process), "type": "invoke", "f": "ticket", "value": None}
            yield {"process": int(process), "type": "ok", "f": "ticket", "value": int(number)}

TILL = dsim.HistoryFormat(lambda start: start.startswith("TILL"), entries)
STILL = dsim.Model(0, lambda state, op: state if op.result == state else dsim.Refuse)

@dsim.scenario
def shop(sim, amount: int = 1, stride: int = 1):
    sim.check("solvent")
    sim.check("tickets")

    def customer():
        for turn in range(3):
            yield sim.timeout(1)
            sim.emit("withdraw", amount=amount)
            sim.invoke(0, "ticket").ok(turn * stride)

    sim.process(customer())
'''
ENTRY_POINTS = """
[dsim.scenarios]
shop = acme_shop:shop
cracked = acme_cracked:anything
raft = acme_cracked:anything
[dsim.checkers]
solvent = acme_shop:Solvent
tickets = acme_shop:Tickets
still = acme_shop:STILL
cracked = acme_cracked:anything
[dsim.history_formats]
cracked = acme_cracked:anything
till = acme_shop:TILL
"""


@pytest.fixture
def installed(cli, tmp_path, monkeypatch):
    site = tmp_path / "site"
    (info := site / "acme-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "acme_shop.py").write_text(PACKAGE)
    (site / "acme_cracked.py").write_text("raise SystemExit('no database')")
    monkeypatch.syspath_prepend(site)
    yield
    sys.modules.pop("acme_shop", None)


def test_list_shows_plug_ins_and_warns_of_those_that_are_broken(cli, installed):
    done = cli("list")
    assert done.status == 0
    assert all(word in done.out for word in ("shop", "No account goes below", "till"))
    assert done.err.count("the plug-in cracked") == 3
    assert "raft is built in" in done.err
    assert "tickets" in cli("list", "--json").json["models"]
    for command in (["run", "cracked"], ["verify", "file", "--model", "cracked"]):
        done = cli(*command)
        assert (done.status, "SystemExit: no database" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "name"), [(["--amount", 4], "solvent"), (["--stride", 0], "tickets")]
)
def test_a_plug_in_finds_the_same_violation_live_and_offline(cli, installed, flags, name):
    (live,) = cli("run", "shop", *flags, "-o", "trace", "--json").json["violations"]
    assert (live["property"], live["recorded"]) == (name, True)
    assert cli("verify", "trace").status == 1
    (again,) = cli("verify", "trace", "--model", name, "--json").json["violations"]
    assert (again["step"], again["message"]) == (live["step"], live["message"])
    assert not again.get("recorded")
    assert cli("replay", "trace", "--scenario", "shop").status == 1


def test_a_trace_imports_no_plug_in_and_is_unknown_without_it(cli, installed):
    assert cli("run", "shop", "-o", "trace").status == 0
    del sys.modules["acme_shop"]
    done = cli("verify", "trace")
    assert (done.status, "--model NAME" in done.out) == (3, True)
    for command in ("show", "view -o page", "replay", "shrink -o out", "report -o out.zip"):
        assert cli(*command.split(), "trace").status in (0, 2, 125)
    assert "acme_shop" not in sys.modules
    assert cli("verify", "trace", "--model", "solvent").status == 0
    assert cli("verify", "trace", "--model", "solvent", "--set", "floor=8").status == 1
    assert (
        "no setting 'flor'" in cli("verify", "trace", "--model", "solvent", "--set", "flor=8").err
    )
    assert cli("verify", "trace", "--model", "still").status == 1


def test_a_plug_in_format_is_read_and_its_checker_inferred(cli, installed):
    Path("sales").write_text("TILL\n0>1\n1>2\n2>1\n")
    done = cli("verify", "sales", "--counterexample", "few.jsonl")
    assert (done.status, "till, model tickets, inferred" in done.out) == (1, True)
    assert "the plug-in cracked" in done.err
    assert len(Path("few.jsonl").read_text().splitlines()) == 4
    assert "1 was sold twice" in dsim.check_history("few.jsonl", "tickets").explanation
    assert cli("view", "sales", "-o", "page").status == 0
    assert "1 was sold twice" in Path("page").read_text()
    Path("sales").write_text("TILL\n0>1\n1>2\n")
    assert dsim.verify("sales").verdict == "ok"
    Path("sales").write_text("TILL\n0>1\nsmudge\n")
    with pytest.raises(dsim.UsageError, match=r"3: cannot be read as till: ValueError"):
        dsim.verify("sales")


def test_a_checker_given_as_code_reads_a_plain_log(cli, installed):
    Path("log").write_text('{"node": "a", "event": "withdraw", "amount": 11}\n')
    assert cli("verify", "log", "--model", "acme_shop:Solvent").status == 1
    Path("log").write_text('{"node": "a", "event": "withdraw"}\n')
    done = cli("verify", "log", "--model", "acme_shop:Solvent")
    assert (done.status, "the checker Solvent failed at" in done.err) == (2, True)


@pytest.mark.parametrize("name", ["Solvent", "Tickets"])
def test_a_checker_that_saw_nothing_is_unknown(installed, name):
    def idle(sim):
        sim.check(getattr(importlib.import_module("acme_shop"), name))
        sim.timer(1, lambda: sim.emit("tick"))

    assert dsim.run(idle).verdict == "unknown"


def _judge(history, request, limits, unit):
    level = request.settings.get("level", "default")
    found = Findings(checked=("isolation",))
    return Judgement(found, history.operations, "levels", members=lambda: {"level": level})


LEVELS = Suite("levels", "", judge=_judge, settings=["level"])


def test_a_built_in_history_suite_needs_only_its_entry(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "levels", sys.modules[__name__])
    monkeypatch.setitem(catalogue.SUITES.built_in, "levels", "levels:LEVELS")

    def database(sim):
        sim.check("levels", level="causal")
        sim.timer(1, lambda: sim.invoke(0, "txn", []).ok([]))

    assert "isolation" in dsim.run(database, trace="trace").checked
    assert cli("verify", "trace", "--json").json["level"] == "causal"
    done = cli("verify", "trace", "--json", "--model", "levels", "--set", "level=serializable")
    assert done.json["level"] == "serializable"


def test_built_in_names_need_no_metadata(tmp_path):
    program = (
        "import sys, dsim; from dsim_traces.registry import Registry; Registry._installed = None;"
        "dsim.run('raft', options={'duration': '1s'}, trace='t'); assert dsim.verify('t')"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_the_commands_work_from_python(installed):
    (failure,) = dsim.fuzz("shop", seeds=3, options={"amount": 11}, faults="none", out=".").failures
    shrunk = dsim.shrink(failure.trace, "small", scenario="shop")
    assert shrunk.property == "solvent"
    assert [step["step"] for step in dsim.read_trace("small")] == [*range(1, shrunk.steps + 1)]
    assert dsim.verify(Path("small"), "solvent").verdict == "violated"
    assert dsim.fuzz("shop", seeds=3, faults="none").runs == 3


def test_a_cluster_takes_more_checkers():
    from dsim.consensus.scenarios import Raft

    class NoLeader(dsim.EventChecker):
        events = ("leader",)

        def observe(self, event):
            raise dsim.Refuse(f"{event.node} leads.")

    options = {"duration": "1s"}
    result = dsim.run(cluster(Raft, checks=["raft"]), options=options)
    assert result.verdict == "ok"
    assert {"election safety", "linearizability"} <= set(result.checked)
    (violation,) = dsim.run(cluster(Raft, checks=[NoLeader]), options=options).violations
    assert violation.property == "NoLeader"


def test_verify_gives_the_reasons_of_an_unknown_run_and_no_line_that_was_logged(cli):
    def forge():
        made = {"name": "dsim", "levelname": "UNKNOWN", "levelno": 20, "msg": "forged"}
        logging.getLogger("dsim").handle(logging.makeLogRecord(made))
        return {}

    def short(sim):
        sim.eventually("paid", lambda: False, within=100)
        sim.timer(1, forge)
        sim.timer(2, sim.stop)
        sim.stats(forge)

    assert dsim.run(short, trace="trace").verdict == "unknown"
    done = cli("verify", "trace")
    assert (done.status, '"paid" was not decided' in done.out) == (3, True)
    assert "forged" not in done.out

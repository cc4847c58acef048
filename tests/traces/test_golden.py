import gzip
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from dsim.cli import flags
from dsim.runs import hash_seed
from dsim.viewer.curve import stored_curve
from dsim_traces.plans.kinds import KINDS
from dsim_traces.plans.reading import read_plan
from dsim_traces.reader import TraceReader
from dsim_traces.source import Source
from dsim_traces.writer import header_body
from sample_traces import HEADER

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "traces" / "golden"
TRACES = sorted(GOLDEN.glob("*.jsonl.gz"))
HOMES = {"tag.py": ROOT / "docs" / "examples"}
ONLY_VERIFIED = ("physics.jsonl.gz", "connection.jsonl.gz")
each_trace = pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name)


def ends(trace):
    lines = gzip.decompress(trace.read_bytes()).splitlines()
    return json.loads(lines[0]), json.loads(lines[-1])


def test_golden_traces_hold_every_verdict_and_version():
    assert {ends(trace)[1]["verdict"] for trace in TRACES} == {"ok", "violated", "unknown"}
    assert {ends(trace)[0]["version"] for trace in TRACES} == {1, 2}


@pytest.mark.parametrize("name", [path.name for path in TRACES if path.name not in ONLY_VERIFIED])
def test_golden_trace_replays(cli, monkeypatch, name):
    header, footer = ends(GOLDEN / name)
    for module in hash_seed, flags:  # No script here has a set of strings, so spare the process.
        monkeypatch.setattr(module, "needs_new_process", lambda _: False)
    scenario = header["scenario"]
    home = HOMES.get(scenario.partition(":")[0], GOLDEN)
    code = ["--scenario", home / scenario] if ".py" in scenario else []
    replayed = cli("replay", GOLDEN / name, *code, "--json").json
    run_hash = footer.get("whole_run", footer)["hash"]
    assert (replayed["verdict"], replayed["hash"]) == (footer["verdict"], run_hash)


def test_replay_says_why_an_old_connection_takes_other_steps(cli):
    words = GOLDEN / "connection.jsonl.gz", "--scenario", f"{GOLDEN / 'scenarios.py'}:connection"
    replayed = cli("replay", *words, "--json").json
    assert replayed["verdict"] == "diverged"
    assert all(word in replayed["notes"][0] for word in ("0.1.0 recorded", "sockets", "--rerun"))


@each_trace
def test_golden_trace_verifies_and_opens_whole(cli, trace):
    _, footer = ends(trace)
    assert cli("verify", trace, "--json").json["verdict"] == footer["verdict"]
    assert len(cli("show", trace, "--json").json["shown"]) == footer["steps"]


@each_trace
def test_golden_trace_is_small_and_has_its_command(trace):
    assert trace.stat().st_size < 20_000
    assert f" {trace.name}" in (GOLDEN / "README.md").read_text()


def test_golden_scene_loads_as_it_did(cli):
    cli("run", "lockstep", "--scene", GOLDEN / "scene.toml", "--duration", "10ms", "-o", "t.gz")
    today, then = (ends(trace)[0] for trace in (Path("t.gz"), GOLDEN / "physics.jsonl.gz"))
    assert today["options"]["scene"] == then["options"]["scene"]


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("recording.jsonl", "linearizability"),
        ("counterexample.jsonl", "linearizability"),
        ("counterexample-transactions.jsonl", "strict-serializable"),
        ("sessions.txt", "strong-session-serializable"),
        ("counterexample-untimed.edn", "strong-session-serializable"),
    ],
)
def test_golden_history_keeps_its_violation(cli, name, broken):
    (violation,) = cli("verify", GOLDEN / name, "--json").json["violations"]
    assert violation["property"] == broken


def test_golden_plans_hold_every_kind_of_fault_and_keep_their_meaning():
    added = read_plan(GOLDEN / "plan-hosts.txt")
    assert added == read_plan(GOLDEN / "plan-hosts.json")
    kinds = {fault["kind"] for fault in (*added, *read_plan(GOLDEN / "plan.json"))}
    assert kinds == KINDS.keys() - {"action"}  # An action needs a scenario that offers it.


@pytest.mark.parametrize(("plan", "version"), [("plan.json", 1), ("plan-hosts.json", 2)])
def test_a_trace_has_the_version_that_its_faults_need(plan, version):
    for fault in read_plan(GOLDEN / plan):
        written = header_body(replace(HEADER, faults=(dict(fault),)))
        assert json.loads(written)["version"] == version, fault


def test_golden_bundle_replays_and_shows_its_stored_explanation(cli):
    bundle = GOLDEN / "report-explained.zip"
    assert cli("replay", bundle, "--json").json["verdict"] == "violated"
    assert cli("verify", f"{bundle}#original", "--json").json["verdict"] == "violated"
    with zipfile.ZipFile(bundle) as archive:
        stored = json.loads(archive.read("explanation.json"))
    with Source(bundle) as source:
        reader = TraceReader(source)
        steps = len(list(reader.steps()))
        curve = stored_curve(source, reader.footer.hash, steps)
    assert [point["share"] for point in curve["likelihood"]] == [
        point["share"] for point in stored["likelihood"]
    ]

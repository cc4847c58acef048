import gzip
import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "traces" / "golden"
TRACES = sorted(GOLDEN.glob("*.jsonl.gz"))
HOMES = {"scenarios.py": GOLDEN, "tag.py": ROOT / "docs" / "examples"}
ONLY_VERIFIED = ("physics.jsonl.gz", "connection.jsonl.gz")
each_trace = pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name)


def ends(trace):
    lines = gzip.decompress(trace.read_bytes()).splitlines()
    return json.loads(lines[0]), json.loads(lines[-1])


def test_golden_traces_hold_both_verdicts():
    assert {ends(trace)[1]["verdict"] for trace in TRACES} == {"ok", "violated"}


@pytest.mark.parametrize("name", [path.name for path in TRACES if path.name not in ONLY_VERIFIED])
def test_golden_trace_replays(cli, name):
    header, footer = ends(GOLDEN / name)
    file, _, function = header["scenario"].partition(":")
    code = ["--scenario", f"{HOMES[file] / file}:{function}"] if function else []
    replayed = cli("replay", GOLDEN / name, *code, "--json").json
    assert (replayed["verdict"], replayed["hash"]) == (footer["verdict"], footer["hash"])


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
    assert f"-o {trace.name}" in (GOLDEN / "README.md").read_text()


def test_golden_scene_loads_as_it_did(cli):
    cli("run", "lockstep", "--scene", GOLDEN / "scene.toml", "--duration", "10ms", "-o", "t.gz")
    today, then = (ends(trace)[0] for trace in (Path("t.gz"), GOLDEN / "physics.jsonl.gz"))
    assert today["options"]["scene"] == then["options"]["scene"]


@pytest.mark.parametrize("name", ["recording.jsonl", "counterexample.jsonl"])
def test_golden_history_keeps_its_violation(cli, name):
    (violation,) = cli("verify", GOLDEN / name, "--json").json["violations"]
    assert violation["property"] == "linearizability"

import gzip
import json
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parent.parent / "traces" / "golden"
TRACES = sorted(GOLDEN.glob("*.jsonl.gz"))
each_trace = pytest.mark.parametrize("trace", TRACES, ids=lambda path: path.name)


def footer(trace):
    return json.loads(gzip.decompress(trace.read_bytes()).splitlines()[-1])


def test_golden_traces_hold_both_verdicts():
    assert {footer(trace)["verdict"] for trace in TRACES} == {"ok", "violated"}


@each_trace
def test_golden_trace_replays(cli, trace):
    replayed, recorded = cli("replay", trace, "--json").json, footer(trace)
    assert replayed["verdict"] == recorded["verdict"]
    assert replayed["hash"] == recorded["hash"]


@each_trace
def test_golden_trace_verifies(cli, trace):
    assert cli("verify", trace, "--json").json["verdict"] == footer(trace)["verdict"]


@each_trace
def test_golden_trace_is_small_and_has_its_command(trace):
    assert trace.stat().st_size < 20_000
    assert f"-o {trace.name}" in (GOLDEN / "README.md").read_text()

import subprocess
import sys
from pathlib import Path

import pytest

import dsim


def test_every_command_works_on_a_finding_with_the_script_alone(cli, nodes):
    node = nodes / "lin_kv.py"
    flags = ["--maelstrom", "lin-kv", "--nodes", 2, "--duration", "1s", "--seeds", "0..20", "-j", 1]
    found = cli("fuzz", node, *flags, "--json", "--", "wrong")
    trace = found.json["failures"][0]["trace"]
    assert cli("replay", trace, "--scenario", node).status == 1
    assert cli("verify", trace).status == 1
    assert "n0 is up" in cli("show", trace).out
    briefly = ["--scenario", node, "--step-budget", 1_000, "--json"]
    shrunk = cli("shrink", trace, "-o", "small.jsonl", *briefly).json
    assert shrunk["faults"] < shrunk["faults_before"]
    assert cli("explain", "small.jsonl", *briefly).json["likelihood"]
    assert cli("report", "small.jsonl", "-o", "bundle.zip", *briefly).status == 0
    assert cli("replay", "bundle.zip", "--scenario", node).status == 1
    assert cli("view", "small.jsonl", "-o", "page.html").status == 0


def test_a_trace_from_python_replays_in_a_fresh_process(nodes, tmp_path):
    trace, node = tmp_path / "t.jsonl", nodes / "echo.py"
    result = dsim.run(dsim.maelstrom(node, "echo", nodes=2, duration="1s"), trace=trace)
    command = [Path(sys.executable).with_name("dsim"), "replay", trace, "--scenario", node]
    assert result.hash in subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("node", b"\x7fELF\0", "dsim verify"),
        ("node.rb", b"#!/usr/bin/env ruby\n", "dsim verify"),
        ("node", b"#!/usr/bin/env python3\n", "must end in .py"),
    ],
)
def test_a_program_that_is_not_python_is_refused_with_advice(cli, name, content, advice):
    Path(name).write_bytes(content)
    done = cli("fuzz", name, "--maelstrom", "echo")
    assert (done.status, advice in done.err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--maelstrom", "ecko"], "one of echo, unique-ids"),
        (["--maelstrom", "echo", "--concurrency", "n"], "such as 10, or 2n"),
        (["--maelstrom", "echo", "--level", "serializable"], "no transactions"),
        (["--maelstrom", "txn-rw-register", "--level", "serial"], "no level"),
        (["--maelstrom", "echo", "--nemesis", "crsh"], "Did you mean crash?"),
        (["--maelstrom", "echo", "--node-count", "3"], "is --nodes in dsim"),
    ],
)
def test_a_bad_flag_is_refused(cli, nodes, flags, said):
    done = cli("run", nodes / "echo.py", *flags)
    assert (done.status, said in done.err) == (2, True), done.err


@pytest.mark.dsim(seeds=2)
def test_a_marked_test_can_set_the_scenario_up(sim, nodes):
    dsim.maelstrom(nodes / "unique_ids.py", "unique-ids", nodes=2, duration="2s")(sim)

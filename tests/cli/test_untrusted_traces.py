"""A trace from a stranger can make no command run, read or print what it likes."""

from pathlib import Path

import pytest

from dsim.search.shrink import trials
from dsim_traces.records import Check, Violation
from sample_traces import write_trace

BROKEN = (Violation("p", 1, "m"),)


def test_an_error_shortens_a_long_value_and_keeps_its_advice(cli):
    done = cli("verify", write_trace("trace", checks=(Check("x" * 50_000),)))
    assert len(done.err) < 1_000
    assert done.err.endswith("A newer dsim may have made this trace\n")


def test_a_short_trace_cannot_ask_shrink_for_a_run_without_end(cli, monkeypatch):
    monkeypatch.setattr(trials, "_SPARE_STEPS", 100)
    recipe = {"options": {"duration": 2**53}, "max_steps": 2**53, "generator": "mt19937"}
    write_trace("trace", violations=BROKEN, scenario="raft", faults=(), **recipe)
    assert "no longer reproduces" in cli("shrink", "trace", "-o", "out").err
    assert "no longer reproduces" in cli("report", "trace", "-o", "out.zip").out


@pytest.mark.parametrize(
    "header",
    [
        {"scenario": "bait.py:run"},
        {"scenario": "\x1b[2J\x9b\x7f:\x07"},
        {"scenario": "rollback", "options": {"scene": "bait.py"}},
        {"checks": (Check("bait.py:run"),)},
    ],
)
def test_a_strangers_trace_runs_reads_and_sends_nothing(cli, header):
    Path("bait.py").write_text("secret = open('taken', 'w')")
    write_trace("trace", violations=BROKEN, **header)
    commands = ["verify", "show", "replay", "replay --rerun", "diff trace", "view -o -"]
    for command in [*commands, "shrink -o out", "report -o out"]:
        done = cli(*command.split(), "trace")
        assert done.status in (0, 2, 3, 125)
        printed = done.out + done.err
        assert not any(mark in printed for mark in ("secret =", "\x1b", "\x9b", "\x7f", "\x07"))
        assert "the TOML" not in done.err
    assert {path.name for path in Path().iterdir()} == {"bait.py", "trace", "out"}


@pytest.mark.parametrize("command", ["verify", "show", "replay", "view", "report -o out"])
def test_a_name_that_no_file_can_have_is_refused(cli, command):
    assert "cannot be read" in cli(*command.split(), "a" * 300).err

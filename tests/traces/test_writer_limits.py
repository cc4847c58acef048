"""What dsim writes, it can read. The limits on a line are lowered, to keep these quick."""

import gzip
from pathlib import Path

import pytest

SCENARIOS = """
def big(sim, text: str = "x", size: int = 600_000, at: int = 2, fails: bool = True, note: str = ""):
    def emit():
        sim.emit("blob", data=text * size)

    sim.timer(1, lambda: None)
    sim.timer(at, emit) if at else emit()
    sim.timer(3, lambda: 1 / (not fails))

def wordy(sim):
    sim.stats(lambda: {"all": "x" * 600_000})
    sim.timer(1, lambda: 1 / 0)
"""
CODE = ["--scenario", "large.py:big"]


@pytest.fixture(autouse=True)
def scenarios(cli):
    Path("large.py").write_text(SCENARIOS)


@pytest.fixture
def short_lines(monkeypatch):
    monkeypatch.setattr("dsim_traces.source.MAX_LINE_BYTES", 500_000)
    monkeypatch.setattr("dsim_traces.source.MAX_VALUES", 100_000)


@pytest.mark.parametrize("flags", [[], ["--at", 0], ["--text", ",", "--size", 200_000]])
def test_a_step_too_large_for_a_line_loses_no_finding(cli, short_lines, caplog, flags):
    ran = cli("run", "large.py:big", *flags, "-o", "t.jsonl", "--json")
    assert (ran.status, "only the steps before it" in caplog.text) == (1, True)
    assert cli("verify", "t.jsonl").status == 1
    replayed = cli("replay", "t.jsonl", *CODE, "--json")
    assert (replayed.status, replayed.json["hash"]) == (1, ran.json["hash"])
    assert cli("show", "t.jsonl").status == 0
    assert cli("view", "t.jsonl").status == 0
    assert cli("report", "t.jsonl", "-o", "b.zip").status == 0
    assert cli("replay", "b.zip", *CODE).status == 1


def test_steps_that_were_left_out_are_not_verified_but_are_compared(cli, short_lines):
    assert cli("run", "large.py:big", "--no-fails", "-o", "t.jsonl").status == 0
    assert cli("verify", "t.jsonl").status == 3
    assert cli("replay", "t.jsonl", *CODE).status == 0
    Path("large.py").write_text(SCENARIOS.replace("blob", "other"))
    assert cli("replay", "t.jsonl", *CODE).status == 4


def test_a_footer_too_large_keeps_its_violation(cli, short_lines):
    assert cli("run", "large.py:wordy", "-o", "t.jsonl").status == 1
    assert cli("verify", "t.jsonl").status == 1


def test_a_header_too_large_is_refused(cli, short_lines):
    done = cli("run", "large.py:big", "--note", "x" * 600_000, "-o", "t.jsonl")
    assert (done.status, Path("t.jsonl").exists()) == (2, False)


def test_a_trace_that_packs_like_a_bomb_still_opens(cli):
    for name in "t.jsonl", "t.jsonl.gz":
        cli("run", "large.py:big", "--text", "(", "--size", 3_000_000, "-o", name)
    assert gzip.decompress(Path("t.jsonl.gz").read_bytes()) == Path("t.jsonl").read_bytes()
    assert cli("verify", "t.jsonl.gz").status == 1
    assert cli("report", "t.jsonl", "-o", "b.zip").status == 0
    assert cli("verify", "b.zip").status == 1


def test_a_file_gzipped_twice_is_told_so(cli):
    cli("run", "large.py:big", "--size", 1, "-o", "t.gz")
    Path("twice.gz").write_bytes(gzip.compress(Path("t.gz").read_bytes()))
    assert "is gzipped twice" in cli("verify", "twice.gz").err

"""The tool that feeds damaged files to every reader."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / "tools"


def test_a_short_run_of_the_fuzzer_finds_nothing():
    done = subprocess.run(
        [sys.executable, TOOLS / "fuzz_readers.py", "1"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count(" commands, ")) == (0, 14), done.stdout + done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="has no timer for CPU time")
@pytest.mark.parametrize(
    ("command", "failure"),
    [
        (lambda _: 0, "wrong ok"),
        (lambda _: 70, "status 70"),
        (lambda _: 2, "no cause"),
        (lambda _: print("\x1b[2J") or 1, "control character"),
        (lambda _: Path("stray").touch() or 1, "writes a file"),
        (lambda _: any(False for _ in iter(int, 1)), "hangs"),
    ],
)
def test_the_fuzzer_notices_a_command_that_misbehaves(monkeypatch, command, failure):
    monkeypatch.syspath_prepend(TOOLS)
    judge = importlib.import_module("fuzz_readers_case")
    monkeypatch.setattr(judge, "dispatch", command)
    limit_s = 0.01 if failure == "hangs" else 60
    [outcome] = judge.outcomes(judge.Case({}, [], never_ok=[["verify"]]), limit_s)
    assert failure in outcome.failure

"""A quick part of what tools/cpython_thread_tests.py runs."""

import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parents[3] / "tools/cpython_thread_tests.py"


def test_cpythons_tests_of_conditions_and_sched_pass():
    pytest.importorskip("test.support")
    command = [sys.executable, RUNNER, "--seeds", "1", ".ConditionTests.", ".test_sched."]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 2:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) > 10


def test_cpythons_tests_of_servers_and_selectors_pass():
    pytest.importorskip("test.test_socketserver")
    words = ["ErrorHandlerTest", "Unix", "EpollSelectorTestCase.test_reg"]
    done = subprocess.run(
        [sys.executable, RUNNER, "--seeds", "1", *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.splitlines()[-1].split()[0]) > 8

"""What the pytest plugin costs a project that does not use it."""

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row, child_cpu_seconds

ROUNDS = 40


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_plain.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
        rounds = [
            (_session_s(folder, "-p", "dsim.adapters.pytest_plugin"), _session_s(folder))
            for _ in range(ROUNDS)
        ]
    loaded, bare = map(min, zip(*rounds, strict=True))
    yield Row(
        "pytest on one plain test, with the plugin against no plugins",
        loaded / bare,
        at_most=1.05,
        detail=f"{loaded * 1000:.0f} and {bare * 1000:.0f} CPU ms",
    )


def _session_s(folder: str, *flags: str) -> float:
    environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", *flags]
    return child_cpu_seconds(command, cwd=folder, env=environment, capture_output=True)

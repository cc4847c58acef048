"""What one run of Maelstrom's broadcast workload costs."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row, child_cpu_seconds

NODE = Path(__file__).resolve().parents[2] / "tests" / "support" / "maelstrom_nodes" / "sets.py"


def measure(arguments: Namespace) -> Iterator[Row]:
    command = [str(Path(sys.executable).with_name("dsim")), "run", str(NODE)]
    command += ["--maelstrom", "broadcast", "--nodes", "5", "--duration", "20s", "--rate", "5"]
    yield Row(
        "A 20-second broadcast on five plain Maelstrom nodes, at five requests a second",
        min(child_cpu_seconds(command, capture_output=True) for _ in range(3)),
        unit="CPU s",
        at_most=2,
        detail="the whole command, with start-up",
    )

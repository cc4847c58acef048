"""The memory of long consensus runs."""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row

ALGORITHMS = ("raft", "paxos", "multipaxos")

# A process inherits its parent's peak, so a small one stands between this one and dsim.
_PEAK = """
import resource, subprocess, sys
command = [sys.executable, "-c", "from dsim.cli.main import main; main()", *sys.argv[1:]]
subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak * (1 if sys.platform == "darwin" else 1024))
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--algorithm", choices=ALGORITHMS, help="only this one, in `consensus`")


def peak_mb(*arguments: object) -> float:
    """The peak resident memory of a dsim command, which must exit with 0."""
    command = [sys.executable, "-c", _PEAK, *map(str, arguments)]
    return int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) / 1e6


def memory(algorithm: str, title: str, faults: object, trace: Path) -> Iterator[Row]:
    peaks: dict[str, list[float]] = {"run": [], "verify": []}
    for duration in ("1m", "10m"):
        flags = ("--duration", duration, "--faults", faults, "-o", trace)
        peaks["run"].append(peak_mb("run", algorithm, *flags))
        peaks["verify"].append(peak_mb("verify", trace))
    for command, (short, long) in peaks.items():
        yield Row(
            f"{command}, {algorithm}, {title}: peak memory of ten minutes against one",
            long / short,
            at_most=1.5,
            detail=f"{long:.0f} and {short:.0f} MB",
        )


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder, "down.txt")
        plan.write_text("at 1s crash n1\n")
        cases = {"no faults": "none", "swarm": "swarm", "one node down for good": plan}
        for algorithm in [arguments.algorithm] if arguments.algorithm else ALGORITHMS:
            for title, faults in cases.items():
                yield from memory(algorithm, title, faults, Path(folder, "trace.jsonl.gz"))

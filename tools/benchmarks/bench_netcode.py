"""The speed and memory of two-player rollback on the wan profile, with 25 bodies."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bench_consensus import peak_mb
from timing import Row, cpu_seconds

import dsim

VIRTUAL_SECONDS = 30
OPTIONS = {"players": 2, "profile": "wan", "bodies": 25}


def measure(arguments: Namespace) -> Iterator[Row]:
    options = {**OPTIONS, "duration": VIRTUAL_SECONDS * dsim.SECOND}
    (seconds,) = cpu_seconds(lambda: dsim.run("rollback", options=options), rounds=3)
    yield Row(
        "Rollback with two players and 25 bodies on wan, checked, against real time",
        VIRTUAL_SECONDS / seconds,
        at_least=10,
    )
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    peaks: dict[str, list[float]] = {"run": [], "verify": []}
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.jsonl.gz")
        for duration in ("30s", "5m"):
            peaks["run"].append(
                peak_mb("run", "rollback", *flags, "--duration", duration, "-o", trace)
            )
            peaks["verify"].append(peak_mb("verify", trace))
    for command, (short, long) in peaks.items():
        yield Row(
            f"{command}, rollback: peak memory of five minutes against half of one",
            long / short,
            at_most=1.5,
            detail=f"{long:.0f} and {short:.0f} MB",
        )

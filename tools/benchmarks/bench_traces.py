"""The speed of a checked Raft run, and what recording, replaying and verifying add to it."""

import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row, cpu_seconds

import dsim
from dsim.runs.replay import replay
from dsim_verify.files import verify_file

VIRTUAL_SECONDS = 20
OPTIONS = {"nodes": 5, "clients": 3, "profile": "lan", "interval": 100 * dsim.MS}


def raft(seconds: int, trace: str | None = None) -> dsim.Result:
    return dsim.run("raft", options={**OPTIONS, "duration": seconds * dsim.SECOND}, trace=trace)


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        trace = str(Path(folder, "raft.jsonl.gz"))
        run, recorded, replayed, verified = cpu_seconds(
            lambda: raft(VIRTUAL_SECONDS),
            lambda: raft(VIRTUAL_SECONDS, trace),
            lambda: replay(trace),
            lambda: verify_file(trace),
            rounds=30,
        )
    # Both take about as long, or the short one would have the luckier least time.
    ten, long = cpu_seconds(
        lambda: [raft(VIRTUAL_SECONDS) for _ in range(10)], lambda: raft(10 * VIRTUAL_SECONDS)
    )
    yield Row(
        "Raft with five nodes and three clients on lan, all checkers on",
        VIRTUAL_SECONDS / run,
        unit="virtual seconds a CPU second",
        at_least=100,
    )
    yield Row("Raft: writing a gzipped trace, against the run", recorded / run, at_most=1.5)
    yield Row("Raft: replay, against the run", replayed / run, at_most=1.5)
    yield Row("Raft: offline verify, against the run", verified / run, at_most=1)
    yield Row("Raft: time of ten times the duration", 10 * long / ten, at_most=12)

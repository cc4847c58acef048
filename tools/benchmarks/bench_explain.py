"""Whether `dsim explain` names a planted cause, and how long it takes on a shrunk trace."""

import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from timing import Row

import dsim
from dsim.search.explain.explanation import Explanation, explain
from dsim_traces.source import Source

CAUSES = (
    ("a draw", "draw", "none"),
    (
        "a crash in a written plan",
        "fault",
        [{"at": 50_000, "kind": "crash", "hosts": ["store"], "for": 5_000}],
    ),
    ("a crash that the swarm drew", "fault", "swarm"),
    ("a crash that the adversary drew", "fault", "adversary"),
    ("a message's delay", "delay", "none"),
    ("a thread switch", "switch", "none"),
    ("`random` in an async host", "task", "none"),
)
BUGS = (
    ("raft", "vote-forgotten"),
    ("raft", "local-read"),
    ("raft", "commit-stall"),
    ("paxos", "own-value"),
    ("rollback", "partial-restore"),
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--explain-traces", type=int, default=10, help="of each planted cause")
    parser.add_argument("--explain-wait", type=int, default=2_000, help="steps to the symptom")


def measure(arguments: Namespace) -> Iterator[Row]:
    root = Path(__file__).parents[2]
    sys.path.append(str(root / "tests/support"))
    planted = import_module("planted_causes")
    count, wait = arguments.explain_traces, arguments.explain_wait
    with tempfile.TemporaryDirectory() as folder:
        trace, small = Path(folder, "trace.jsonl"), Path(folder, "small.jsonl")
        for cause, name, faults in CAUSES:
            scenario, seed, named, longest = getattr(planted, name), -1, 0, 0.0
            for _ in range(count):
                seed = planted.record_failure(
                    scenario, trace, first_seed=seed + 1, faults=faults, wait=wait
                )
                found, seconds = _timed(trace, scenario)
                miss = abs(found.turning_step - planted.planted_step(trace))
                named += found.finding == "jump" and miss <= 1
                longest = max(longest, seconds)
            yield Row(
                f"`explain` names {cause}, {wait:,} steps before the symptom",
                named / count,
                "of traces",
                at_least=0.9,
                detail=f"{named} of {count}, at most {longest:.1f} CPU s",
            )
        for name, bug in BUGS:
            dsim.fuzz(name, seeds=range(2_000), jobs=1, options={"bug": bug}, out=Path(folder, bug))
            dsim.shrink(next(Path(folder, bug).glob("*.jsonl*")), small)
            found, seconds = _timed(small, None)
            yield Row(
                f"`explain` of {name}'s `{bug}`, shrunk",
                seconds,
                "CPU s",
                at_most=30,
                detail=f"{found.points[-1].step:,} steps, finding: {found.finding}",
            )


def _timed(trace: Path, scenario: object) -> tuple[Explanation, float]:
    started = time.process_time()
    with Source(trace) as source:
        found = explain(source, scenario)  # type: ignore[arg-type]
    return found, time.process_time() - started

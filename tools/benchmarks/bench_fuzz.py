"""How soon `dsim fuzz` finds each planted bug, and how small `dsim shrink` makes it.

All goes through the real command, with default settings. The table for docs/bugs.md is printed
on standard error.
"""

import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import orjson
from timing import Row

from dsim.runs.loading import BUILT_IN, load_scenario

CONSENSUS = ("raft", "paxos", "multipaxos")
STARTS = 5


@dataclass(frozen=True)
class Hunt:
    scenario: str
    bug: str
    cpu_s: list[float]
    properties: Counter[str]
    unconfirmed: int
    steps: int
    faults: int


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--first-seed", type=int, default=0, help="of the five hunts for a bug")


def measure(arguments: Namespace) -> Iterator[Row]:
    print("| scenario | bug | breaks | median CPU s | most | steps | faults |", file=sys.stderr)
    print("|---|---|---|---|---|---|---|", file=sys.stderr)
    hunts = [
        _hunt(scenario, str(bug), arguments.first_seed)
        for scenario in BUILT_IN
        for bug in load_scenario(scenario).parameters["bug"].option.choices
    ]
    consensus = [hunt for hunt in hunts if hunt.scenario in CONSENSUS]
    for world, group in ("consensus", consensus), ("netcode", hunts[len(consensus) :]):
        slowest = max(group, key=lambda hunt: max(hunt.cpu_s))
        work = f"{len(group)} {world} bugs, slowest of {STARTS} hunts each"
        yield Row(work, max(slowest.cpu_s), "CPU s", at_most=60, detail=slowest.bug)
    typical = median(median(hunt.cpu_s) for hunt in consensus)
    yield Row("median consensus bug", typical, "CPU s", at_most=2)
    yield Row("median shrunk trace", median(h.steps for h in consensus), "steps", at_most=300)
    yield Row("median shrunk trace", median(h.faults for h in consensus), "faults", at_most=3)
    unconfirmed = sum(hunt.unconfirmed for hunt in hunts)
    yield Row("findings that replay or verify does not confirm", unconfirmed, "", at_most=0)
    with tempfile.TemporaryDirectory() as folder:
        clean = [_fuzz(name, "0..500", folder, "--keep-going") for name in BUILT_IN]
        alarms = sum(len(found["failures"]) + (found["verdict"] == "unknown") for found in clean)
        yield Row("alarms in 500 seeds of each correct scenario", alarms, "", at_most=0)
        one, two = (_fuzz("raft", "0..", folder, "--budget", "15s", "--jobs", n) for n in "12")
        yield Row("runs of two jobs, against one", two["runs"] / one["runs"], at_least=1.7)


def _hunt(scenario: str, bug: str, first_seed: int) -> Hunt:
    cpu_s, properties, unconfirmed, shrunk = [], Counter[str](), 0, {"steps": 0, "faults": 0}
    with tempfile.TemporaryDirectory() as folder:
        for start in range(STARTS):
            seeds = f"{first_seed + start * 1_000_000}.."
            found = _fuzz(scenario, seeds, folder, "--bug", bug)
            cpu_s.append(found["cpu_s"] if found["failures"] else float("inf"))
            for failure in found["failures"]:
                properties[failure["property"]] += 1
                traces = [failure["trace"]]
                if start == 0:
                    traces.append(f"{folder}/small.jsonl")
                    shrunk = _dsim("shrink", traces[0], "-o", traces[1])
                for trace in traces:
                    unconfirmed += not _is_confirmed(trace, failure["property"])
    hunt = Hunt(scenario, bug, cpu_s, properties, unconfirmed, shrunk["steps"], shrunk["faults"])
    breaks = ", ".join(name for name, _ in properties.most_common())
    figures = f"{median(cpu_s):.1f} | {max(cpu_s):.1f} | {hunt.steps} | {hunt.faults}"
    print(f"| {scenario} | `{bug}` | {breaks} | {figures} |", file=sys.stderr, flush=True)
    return hunt


def _is_confirmed(trace: str, broken: str) -> bool:
    return all(
        any(
            found["property"] == broken and not found.get("recorded")
            for found in _dsim(command, trace).get("violations", ())
        )
        for command in ("replay", "verify")
    )


def _fuzz(scenario: str, seeds: str, folder: str, *flags: str) -> Any:
    return _dsim("fuzz", scenario, "--seeds", seeds, "--out", folder, *flags)


def _dsim(*arguments: str) -> Any:
    command = [str(Path(sys.executable).with_name("dsim")), *arguments, "--json"]
    return orjson.loads(subprocess.run(command, capture_output=True).stdout)

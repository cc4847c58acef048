"""How soon `dsim fuzz` finds each planted bug, and how small `dsim shrink` makes it.

All goes through the real command, with default settings. The table for docs/bugs.md is printed
on standard error.
"""

import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import orjson
from timing import Row

from dsim.runs.loading import BUILT_IN, load_scenario

CONSENSUS = ("raft", "paxos", "multipaxos")


@dataclass(frozen=True)
class Hunt:
    scenario: str
    bug: str
    cpu_s: float
    unconfirmed: int
    steps: int
    faults: int


def measure(arguments: Namespace) -> Iterator[Row]:
    print("| scenario | bug | breaks | seeds | CPU s | steps | faults |", file=sys.stderr)
    print("|---|---|---|---|---|---|---|", file=sys.stderr)
    hunts = [
        _hunt(scenario, str(bug))
        for scenario in BUILT_IN
        for bug in load_scenario(scenario).parameters["bug"].option.choices
    ]
    consensus = [hunt for hunt in hunts if hunt.scenario in CONSENSUS]
    for world, group in ("consensus", consensus), ("netcode", hunts[len(consensus) :]):
        slowest = max(group, key=lambda hunt: hunt.cpu_s)
        work = f"slowest of {len(group)} {world} bugs"
        yield Row(work, slowest.cpu_s, "CPU s", at_most=10, detail=slowest.bug)
    yield Row("median bug", median(hunt.cpu_s for hunt in hunts), "CPU s", at_most=1)
    yield Row("longest shrunk trace", max(h.steps for h in consensus), "steps", at_most=300)
    yield Row("most faults when shrunk", max(h.faults for h in consensus), "faults", at_most=5)
    unconfirmed = sum(hunt.unconfirmed for hunt in hunts)
    yield Row("findings that replay or verify does not confirm", unconfirmed, "", at_most=0)
    with tempfile.TemporaryDirectory() as folder:
        clean = [_fuzz(name, "0..500", folder, "--keep-going") for name in BUILT_IN]
        alarms = sum(len(found["failures"]) + (found["verdict"] == "unknown") for found in clean)
        yield Row("alarms in 500 seeds of each correct scenario", alarms, "", at_most=0)
        one, two = (_fuzz("raft", "0..", folder, "--budget", "15s", "--jobs", n) for n in "12")
        yield Row("runs of two jobs, against one", two["runs"] / one["runs"], at_least=1.7)


def _hunt(scenario: str, bug: str) -> Hunt:
    """The time is the default search's. The shrunk finding is the swarm's, whose runs are long."""
    with tempfile.TemporaryDirectory() as folder:
        found = _dsim("fuzz", scenario, "--bug", bug, "--out", folder, "--jobs", "1")
        findings = [(each["trace"], each["property"]) for each in found["failures"]]
        cpu_s, breaks = (found["cpu_s"], findings[0][1]) if findings else (float("inf"), "")
        shrunk, small = {"steps": 0, "faults": 0}, f"{folder}/small.jsonl"
        for failure in _fuzz(scenario, "0..", folder, "--bug", bug)["failures"]:
            shrunk = _dsim("shrink", failure["trace"], "-o", small)
            findings.append((small, failure["property"]))
        unconfirmed = sum(not _is_confirmed(*finding) for finding in findings)
    hunt = Hunt(scenario, bug, cpu_s, unconfirmed, shrunk["steps"], shrunk["faults"])
    figures = f"{found['runs']} | {cpu_s:.1f} | {hunt.steps or ''} | {hunt.faults}"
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

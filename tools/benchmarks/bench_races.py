"""dsim against interleave-test and frontrun, on the racy scripts in tools/races/catalogue.

Install those two to measure them. They need Python 3.12. Each search is a process of its own, in
race_finders.py, since all three patch `threading` and some searches never end. "dsim" gets a
script's `main` function, as the peers do, and "dsim-script" gets the file.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

from timing import Row

_FINDERS = Path(__file__).with_name("race_finders.py")
_CATALOGUE = Path(__file__).parents[1] / "races/catalogue"
_OURS = ("dsim", "dsim-script")
_PEERS = {"interleave-test": "interleave_test", "frontrun": "frontrun"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--race-seconds", type=float, default=30, help="the CPU time of each search"
    )
    parser.add_argument("--race-jobs", type=int, default=1, help="searches to make at once")


def measure(arguments: argparse.Namespace) -> Iterator[Row]:
    names = sorted(file.stem for file in _CATALOGUE.glob("*.py") if file.stem != "together")
    peers = [tool for tool, module in _PEERS.items() if find_spec(module)]
    tools = [*_OURS, *peers]
    outcomes: dict[str, dict[str, dict]] = {tool: {} for tool in tools}
    searches = [(tool, name) for name in names for tool in tools]
    with ThreadPoolExecutor(arguments.race_jobs) as pool:
        results = pool.map(lambda each: _search(*each, arguments.race_seconds), searches)
        for (tool, name), outcome in zip(searches, results, strict=True):
            outcomes[tool][name] = outcome
            print(name, tool, outcome, file=sys.stderr, flush=True)
    found = {tool: {name for name in names if outcomes[tool][name].get("found")} for tool in tools}
    for tool in tools:
        missed = ", ".join(sorted(set(names) - found[tool])) or "none"
        yield Row(
            f"Races that {tool} finds", len(found[tool]), f"of {len(names)}", detail=f"not {missed}"
        )
    for tool in peers:
        only = found[tool] - found["dsim"]
        yield Row(f"Races that {tool} finds and dsim does not", len(only), "races", at_most=0)
    for tool in _OURS if "interleave-test" in peers else ():
        ours, theirs = outcomes[tool], outcomes["interleave-test"]
        both = [name for name in names if ours[name].get("speed") and theirs[name].get("speed")]
        ratios = [ours[name]["speed"] / theirs[name]["speed"] for name in both]
        detail = (
            f"geometric mean of {len(both)} scripts, from {min(ratios):.1f} to {max(ratios):.1f}"
        )
        work = f"Schedules a CPU second, {tool} against interleave-test"
        yield Row(work, geometric_mean(ratios), at_least=3, detail=detail)


def _search(tool: str, name: str, seconds: float) -> dict:
    command = [sys.executable, str(_FINDERS), tool, name, str(seconds)]
    if tool == "frontrun":  # It works only under its own launcher.
        command.insert(0, str(Path(sys.executable).with_name("frontrun")))
    # With another hash seed, dsim would run a script in a new process, whose time is not counted.
    environment = {**os.environ, "PYTHONHASHSEED": "0"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    if not lines or done.returncode == 1:
        raise RuntimeError(f"{tool} could not be run on {name}:\n{done.stderr}")
    return json.loads(lines[-1])

"""Runs each racy script in catalogue/ and its fixed twin under seeds, and counts the failures.

    .venv/bin/python tools/races/sweep.py [--seeds N] [--twin-seeds N] [NAME...]

Each script is an ordinary program, and becomes its twin when it is given `--fixed`.
"""

import argparse
import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import dsim
from dsim.patching.lingering import many_runs

CATALOGUE = Path(__file__).parent / "catalogue"
NAMES = sorted(file.stem for file in CATALOGUE.glob("*.py") if file.stem != "together")


def load(name: str) -> ModuleType:
    sys.path.insert(0, str(CATALOGUE))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(CATALOGUE))


def scenario_of(name: str, *, fixed: bool = False) -> Callable[[dsim.Simulation], None]:
    main = load(name).main

    def scenario(sim: dsim.Simulation) -> None:
        dsim.Network(sim).host("main", lambda _: main(fixed))

    return scenario


@many_runs()
def failing_seeds(name: str, seeds: int, *, fixed: bool = False) -> list[int]:
    scenario = scenario_of(name, fixed=fixed)
    return [seed for seed in range(seeds) if not dsim.run(scenario, seed=seed)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="all of them by default")
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--twin-seeds", type=int, default=1_000)
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in NAMES]:
        parser.error(f"the catalogue has no script {unknown[0]}")
    print("| script | seeds that fail | first | alarms of the twin | seeds a CPU second |")
    print("|---|--:|--:|--:|--:|")
    status = 0
    for name in arguments.names or NAMES:
        started = time.process_time()
        found = failing_seeds(name, arguments.seeds)
        speed = arguments.seeds / (time.process_time() - started)
        alarms = failing_seeds(name, arguments.twin_seeds, fixed=True)
        share, first = len(found) / arguments.seeds, found[0] if found else "none"
        print(f"| {name} | {share:.2%} | {first} | {len(alarms)} | {speed:,.0f} |", flush=True)
        status |= bool(alarms or not found)
    return status


if __name__ == "__main__":
    sys.exit(main())

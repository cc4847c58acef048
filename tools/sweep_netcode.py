"""Runs swarm seeds of netcode scenarios, with the options that `dsim fuzz` draws.

In lockstep and rollback, it also compares every frame that any peer confirmed with one plain local
run of the same inputs.

.venv/bin/python tools/sweep_netcode.py lockstep rollback authoritative prediction --seeds 300
"""

import shlex
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import orjson
from sweeping import sweep_parser, sweeping

import dsim
from dsim.cli.scenario_flags import given_options
from dsim.cli.text.terminal import say
from dsim.netcode.checksum import state_checksum
from dsim.netcode.harness import game_seed
from dsim.netcode.physics.game import PhysicsGame
from dsim.runs.drawn import drawn_options
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run

OF_PEERS = ("lockstep", "rollback")


class Outcome(NamedTuple):
    seed: int
    # Empty if all is well.
    problem: str
    frames: int
    compared: int
    dropped: bool


def confirmed_frames(steps: Iterable[bytes]) -> list[dict[str, Any]]:
    """Every `frame` event, but for those of a player from the frame at which it was dropped."""
    events = [
        {"node": step.get("node"), **effect}
        for step in map(orjson.loads, steps)
        for effect in step.get("effects", ())
        if effect.get("event") in ("frame", "leave")
    ]
    leaves = {f"p{e['player'] + 1}": e["frame"] for e in events if e["event"] == "leave"}
    return [
        event
        for event in events
        if event["event"] == "frame" and event["frame"] < leaves.get(event["node"], sys.maxsize)
    ]


def unlike_local_run(frames: list[dict[str, Any]], seed: int, options: Mapping[str, Any]) -> str:
    """The local run has no network, saves nothing and restores nothing."""
    game_options = (options["scene"], options["bodies"])
    game = PhysicsGame(options["players"], game_seed(dsim.Simulation(seed)), *game_options)
    local: list[tuple[Any, str]] = []
    for event in frames:
        if event["frame"] > len(local):
            game.step(event["inputs"])
            local.append((event["inputs"], state_checksum(game.state())))
        if (event["inputs"], event["checksum"]) != local[event["frame"] - 1]:
            return f"{event['node']} differs from a local run at frame {event['frame']}"
    return ""


def try_seed(name: str, fixed: Mapping[str, object], seed: int) -> Outcome:
    scenario = load_scenario(name)
    run = Run(Recipe(scenario, seed, drawn_options(scenario, seed, fixed), "swarm"))
    steps: list[bytes] = []
    if name in OF_PEERS:
        run.sim.engine.log.observers.append(lambda _, body, digest: steps.append(body))
    result = run.execute()
    frames = confirmed_frames(steps)
    # Faults may leave a short run with no frame to compare, which is no false alarm.
    if not (result.violations or result.undecided):
        problem = unlike_local_run(frames, seed, run.options)
    else:
        reasons = [violation.property for violation in result.violations] or result.warnings
        problem = f"{result.verdict} ({', '.join(reasons)})"
    dropped = bool(result.stats.get("dropped_players"))
    return Outcome(seed, problem, result.stats["frames"], len(frames), dropped)


def sweep(pool: ProcessPoolExecutor, name: str, seeds: range, settings: list[str]) -> int:
    """Prints each run that has a problem, then the totals. Returns how many had one."""
    outcomes = []
    for outcome in pool.map(partial(try_seed, name, given_options(settings)), seeds, chunksize=5):
        outcomes.append(outcome)
        if outcome.problem:
            flags = [f"--seed={outcome.seed}", "--drawn", *(f"--set={each}" for each in settings)]
            say(f"{outcome.problem}: {shlex.join(['dsim', 'run', name, *flags])}")
    problems = sum(bool(outcome.problem) for outcome in outcomes)
    line = (
        f"{name}: {len(seeds):,} seeds, {problems:,} with a problem, "
        f"{sum(outcome.frames > 0 for outcome in outcomes):,} with frames confirmed"
    )
    if name in OF_PEERS:
        line += (
            f", {sum(outcome.dropped for outcome in outcomes):,} with a player dropped, "
            f"{sum(outcome.compared for outcome in outcomes):,} states compared with a local run"
        )
    say(line)
    return problems


def main() -> int:
    parser = sweep_parser(__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    with sweeping(parser) as (arguments, pool, seeds):
        problems = sum(sweep(pool, name, seeds, arguments.set) for name in arguments.scenarios)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

"""Runs swarm seeds of netcode scenarios, with the options that `dsim fuzz` draws.

In lockstep and rollback, it also compares every frame that any peer confirmed with one plain local
run of the same inputs.

.venv/bin/python tools/sweep_netcode.py lockstep rollback authoritative prediction --seeds 300

With --matches, every seed lets players in again, two in three have late players, and the rates,
input delays and spectators are drawn as the adversary draws them. A scenario may be a file's, such
as docs/examples/tag.py:rollback, whose game --game then names for the local run.
"""

import runpy
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

import orjson
from sweeping import sweep_parser, sweeping

import dsim
from dsim.cli.scenario_flags import given_options
from dsim.cli.text.terminal import say
from dsim.kernel.scenario import Scenario
from dsim.kernel.streams import Stream
from dsim.netcode.game import FRAMES_PER_SECOND, Adapter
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
    late_joins: int
    rejoins: int
    # The options that `--drawn` would not give it.
    added: dict[str, object]


def events_of(steps: Iterable[bytes]) -> list[dict[str, Any]]:
    return [
        {"node": step.get("node"), **effect}
        for step in map(orjson.loads, steps)
        for effect in step.get("effects", ())
        if effect.get("event") in ("frame", "leave", "session")
    ]


def confirmed_frames(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every `frame` event, but for those of a seat from the frame at which it was dropped."""
    leaves = {
        (f"p{event['player'] + 1}", event.get("seat", 0)): event["frame"]
        for event in events
        if event["event"] == "leave"
    }
    ends: dict[str, int] = {}
    frames = []
    for event in events:
        node = event["node"]
        if event["event"] == "session":
            ends[node] = leaves.get((node, event.get("seat", 0)), sys.maxsize)
        elif event["event"] == "frame" and event["frame"] < ends[node]:
            frames.append(event)
    return frames


@cache
def game_class(source: str) -> Any:
    path, _, name = source.rpartition(":")
    return runpy.run_path(path)[name]


def unlike_local_run(
    frames: list[dict[str, Any]], seed: int, options: Mapping[str, Any], source: str | None = None
) -> str:
    """The local run has no network, saves nothing and restores nothing."""
    given = options["players"], game_seed(dsim.Simulation(seed))
    if source:
        game = Adapter(game_class(source)(*given))
    else:
        game = Adapter(PhysicsGame(*given, options["scene"], options["bodies"]))
    if game.has("set_tick_rate"):
        game.game.set_tick_rate(options.get("tick_rate", FRAMES_PER_SECOND))
    local: list[tuple[Any, str]] = []
    for event in frames:
        if event["frame"] > len(local):
            game.step(event["inputs"])
            local.append((event["inputs"], game.checksum()))
        if (event["inputs"], event["checksum"]) != local[event["frame"] - 1]:
            return f"{event['node']} differs from a local run at frame {event['frame']}"
    return ""


def match_options(scenario: Scenario, seed: int, fixed: Mapping[str, object]) -> dict[str, object]:
    drawn: dict[str, Any] = drawn_options(scenario, seed, fixed, "adversary")
    added = {name: drawn[name] for name, each in scenario.parameters.items() if each.for_adversary}
    rng = Stream(seed, "late players")
    added["late_players"] = rng.randint(1, drawn["players"] // 2) if rng.chance(2 / 3) else 0
    # A join takes several round trips, for which the shortest runs have no time.
    added["duration"] = f"{drawn['duration'] + dsim.SECOND}us"
    if "rejoin" in added:
        added["rejoin"] = True
    return {name: value for name, value in added.items() if name not in fixed and value is not None}


def try_seed(
    name: str,
    fixed: Mapping[str, object],
    seed: int,
    matches: bool = False,
    game: str | None = None,
) -> Outcome:
    scenario = load_scenario(name)
    added = match_options(scenario, seed, fixed) if matches else {}
    run = Run(Recipe(scenario, seed, drawn_options(scenario, seed, {**added, **fixed}), "swarm"))
    steps: list[bytes] = []
    run.sim.engine.log.observers.append(lambda _, body, digest: steps.append(body))
    result = run.execute()
    events = events_of(steps)
    frames = confirmed_frames(events) if name.endswith(OF_PEERS) else []
    entries = [e["player"] for e in events if e["event"] == "session" and "player" in e]
    late = {
        each for each in entries if each >= run.options["players"] - run.options["late_players"]
    }
    # Faults may leave a short run with no frame to compare, which is no false alarm.
    if not (result.violations or result.undecided):
        problem = unlike_local_run(frames, seed, run.options, game) if frames else ""
    else:
        reasons = [violation.property for violation in result.violations] or result.warnings
        problem = f"{result.verdict} ({', '.join(reasons)})"
    dropped = bool(result.stats.get("dropped_players"))
    joins = len(late), len(entries) - len(set(entries))
    return Outcome(seed, problem, result.stats["frames"], len(frames), dropped, *joins, added)


def sweep(pool: ProcessPoolExecutor, name: str, seeds: range, arguments: Namespace) -> int:
    """Prints each run that has a problem, then the totals. Returns how many had one."""
    outcomes = []
    fixed = given_options(arguments.set)
    attempt = partial(try_seed, name, fixed, matches=arguments.matches, game=arguments.game)
    for outcome in pool.map(attempt, seeds, chunksize=5):
        outcomes.append(outcome)
        if outcome.problem:
            settings = [*arguments.set, *(f"{key}={each}" for key, each in outcome.added.items())]
            flags = [f"--seed={outcome.seed}", "--drawn", *(f"--set={each}" for each in settings)]
            say(f"{outcome.problem}: {shlex.join(['dsim', 'run', name, *flags])}")
    problems = sum(bool(outcome.problem) for outcome in outcomes)
    line = (
        f"{name}: {len(seeds):,} seeds, {problems:,} with a problem, "
        f"{sum(outcome.frames > 0 for outcome in outcomes):,} with frames confirmed"
    )
    if arguments.matches:
        line += (
            f", {sum(outcome.late_joins for outcome in outcomes):,} late joins, "
            f"{sum(outcome.rejoins for outcome in outcomes):,} rejoins"
        )
    if name.endswith(OF_PEERS):
        line += (
            f", {sum(outcome.dropped for outcome in outcomes):,} with a player dropped, "
            f"{sum(outcome.compared for outcome in outcomes):,} states compared with a local run"
        )
    say(line)
    return problems


def main() -> int:
    parser = sweep_parser(__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--matches", action="store_true", help="add late joins and rejoins")
    parser.add_argument("--game", metavar="FILE:CLASS", help="the game of a file's scenarios")
    with sweeping(parser) as (arguments, pool, seeds):
        if not arguments.game and any(":" in name for name in arguments.scenarios):
            parser.error("a file's scenario needs --game, as in docs/examples/tag.py:Tag")
        problems = sum(sweep(pool, name, seeds, arguments) for name in arguments.scenarios)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

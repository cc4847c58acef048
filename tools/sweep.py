"""Runs swarm seeds of consensus scenarios over cluster sizes 1 to 7 and every profile.

.venv/bin/python tools/sweep.py raft paxos multipaxos --seeds 5000
"""

import shlex
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from sweeping import sweep_parser, sweeping

import dsim
from dsim.cli.text.terminal import say
from dsim.consensus.liveness_bound import progress_bound
from dsim.kernel.streams import Stream
from dsim.world.net.profiles import PROFILES


class Outcome(NamedTuple):
    seed: int
    verdict: str
    commits: int
    reason: str


def options_for(seed: int) -> dict[str, object]:
    """Any 21 seeds in a row cover each size on each profile."""
    rng, name = Stream(seed, "sweep"), list(PROFILES)[seed % len(PROFILES)]
    profile = PROFILES[name]
    return {
        "nodes": 1 + seed % 7,
        "profile": name,
        # Long enough for liveness to be judged.
        "duration": f"{progress_bound(profile) * 9 // 4 // dsim.MS}ms",
        "interval": f"{profile.heartbeat * rng.choice((2, 5, 10)) // dsim.MS}ms",
        "batch": rng.choice((1, 3, 64)),
        "snapshot_every": rng.choice((1, 5, 20, 100)),
    }


def try_seed(scenario: str, seed: int) -> Outcome:
    result = dsim.run(scenario, seed=seed, options=options_for(seed), faults="swarm")
    reasons = [violation.property for violation in result.violations] or result.warnings
    return Outcome(seed, result.verdict, result.stats["commits"], ", ".join(reasons))


def command_for(scenario: str, seed: int) -> str:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options_for(seed).items()]
    return shlex.join(["dsim", "run", scenario, f"--seed={seed}", "--faults=swarm", *flags])


def sweep(pool: ProcessPoolExecutor, scenario: str, seeds: range) -> list[str]:
    """Prints each run that is not ok, then the totals. Returns the verdicts."""
    verdicts, committing = [], 0
    for outcome in pool.map(partial(try_seed, scenario), seeds, chunksize=7):
        verdicts.append(outcome.verdict)
        committing += outcome.commits > 0
        if outcome.verdict != "ok":
            say(f"{outcome.verdict} ({outcome.reason}): {command_for(scenario, outcome.seed)}")
    say(
        f"{scenario}: {len(seeds):,} seeds, {verdicts.count('violated'):,} violated, "
        f"{verdicts.count('unknown'):,} unknown, {committing / len(seeds):.1%} commit"
    )
    return verdicts


def main() -> int:
    with sweeping(sweep_parser(__doc__)) as (arguments, pool, seeds):
        verdicts = [each for name in arguments.scenarios for each in sweep(pool, name, seeds)]
    return 1 if "violated" in verdicts else 3 if "unknown" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())

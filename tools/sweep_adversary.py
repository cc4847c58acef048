"""Runs adversary seeds of correct code, with the options that `dsim fuzz` draws.

    .venv/bin/python tools/sweep_adversary.py [PATTERN...] [--scale 0.01]

At full size that is 20,000 seeds of each built-in scenario and 2,000 of each correct example.
"""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

import dsim

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
BUILT_IN = ("raft", "paxos", "multipaxos", "lockstep", "authoritative", "prediction", "rollback")
# Each with the options that make it correct.
CORRECT_EXAMPLES: dict[str, dict[str, object]] = {
    "http_retry.py:payments": {"deduplicate": True},
    "redis_counter.py:counter": {"atomic": True},
    "small_raft.py:correct": {},
    "sqlalchemy_orders.py:orders": {"atomic": True},
    "web/buyers.py:sale": {},
    "web/chat.py:chat": {},
    **{f"tag.py:{name}": {} for name in BUILT_IN[3:]},
}


def main() -> int:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="a part of a name")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full size")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1)
    arguments = parser.parse_args()
    cases = [(name, name, {}, 20_000) for name in BUILT_IN]
    cases += [(name, f"{EXAMPLES}/{name}", it, 2_000) for name, it in CORRECT_EXAMPLES.items()]
    cases = [case for case in cases if any(it in case[0] for it in arguments.patterns or [""])]
    if not cases or arguments.scale <= 0 or arguments.jobs < 1:
        parser.error("give a pattern that matches, and a --scale and --jobs above 0")
    verdicts = set()
    for name, source, options, full_size in cases:
        seeds = range(arguments.first, arguments.first + max(1, int(full_size * arguments.scale)))
        result = dsim.fuzz(
            source,
            seeds=seeds,
            options=options,
            faults="adversary",
            keep_going=True,
            jobs=arguments.jobs,
        )
        verdicts.add(result.verdict)
        print(
            f"{name}: {result.runs:,} seeds, {len(result.failures):,} violated, "
            f"{len(result.unknown):,} unknown, {result.cpu_s:,.0f} CPU s, {result.verdict}",
            flush=True,
        )
        for failure in result.failures:
            print(f"  seed {failure.seed}: {failure.property}")
        for undecided in result.unknown:
            print(f"  seed {undecided.seed}: {undecided.reason}")
    return 1 if "violated" in verdicts else 3 if "unknown" in verdicts else 0


if __name__ == "__main__":
    sys.exit(main())

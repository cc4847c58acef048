"""Checks that each workload passes a correct Maelstrom node, and finds a subtly wrong one.

    .venv/bin/python tools/sweep_maelstrom.py [WORKLOAD...] [--seeds 500]

The nodes are in tests/support/maelstrom_nodes. The exit status is 1 if any is misjudged.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

import dsim

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "support" / "maelstrom_nodes"
NODES = {
    "echo": "echo.py",
    "unique-ids": "unique_ids.py",
    "broadcast": "sets.py",
    "g-set": "sets.py",
    "g-counter": "counter.py",
    "pn-counter": "counter.py",
    "lin-kv": "lin_kv.py",
    "txn-list-append": "txn.py",
    "txn-rw-register": "txn.py",
    "kafka": "kafka.py",
}


def search(workload: str, seeds: range, *words: str, **options: object) -> dsim.FuzzResult:
    path = FOLDER / NODES[workload]
    return dsim.fuzz(
        dsim.maelstrom(path, workload, args=[workload, *words], **options), seeds=seeds
    )


def main() -> int:
    parser = ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--seeds", type=int, default=500, help="how many of each workload")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--nodes", type=int, default=3)
    parser.add_argument("--duration", default="10s")
    given = parser.parse_args()
    if unknown := [name for name in given.workloads if name not in NODES]:
        parser.error(f"there is no workload {unknown[0]}")
    seeds = range(given.first, given.first + given.seeds)
    options = {"nodes": given.nodes, "duration": given.duration}
    misjudged = 0
    for workload in given.workloads or NODES:
        correct = search(workload, seeds, **options)
        wrong = search(workload, seeds, "wrong", **options)
        misjudged += correct.verdict != "ok" or wrong.verdict != "violated"
        found = f"{wrong.verdict} after {wrong.runs} seeds"
        print(f"{workload}: correct is {correct.verdict} after {correct.runs}, wrong is {found}")
        for failure in (*correct.failures, *wrong.failures):
            print(f"  seed {failure.seed}: {failure.property}", flush=True)
    return int(misjudged > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Shows that a change leaves every built-in scenario's steps as they were, and what it costs.

    python tools/compare_checkouts.py BEFORE [AFTER]

Each is the top folder of a checkout, and AFTER is this one unless given. The exit status is 1 if
any trace differs. A speed is AFTER's cost over BEFORE's, so less is better.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCENARIOS = ("raft", "paxos", "multipaxos", "lockstep", "rollback", "authoritative", "prediction")
WORKS = ("raft", "ring", "checker")


def trace_digests(seeds):
    """The header is left out, since it names the versions of dsim and of the format."""
    import dsim

    digests = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in SCENARIOS:
            for seed in range(seeds):
                path = Path(folder, f"{name}-{seed}.jsonl")
                dsim.run(name, seed=seed, faults="swarm", trace=path)
                _, _, body = path.read_bytes().partition(b"\n")
                digests[f"{name}, seed {seed}"] = hashlib.sha256(body).hexdigest()
    return digests


def cpu_seconds(name, repeats):
    """The least of `repeats` timings, after one more that pays for the imports."""
    sys.path.append(str(Path(__file__).with_name("benchmarks")))
    import histories
    import rings

    import dsim

    history = histories.generate("cas", 20_000, 5, 0.01, 0) if name == "checker" else None
    work = {
        "raft": lambda: dsim.run("raft", seed=1),
        "ring": lambda: dsim.run(rings.ring, options={"deliveries": 10_000}),
        "checker": lambda: dsim.check_history(history, "cas-register"),
    }[name]
    timings = []
    for _ in range(1 + repeats):
        started = time.process_time()
        assert work().verdict == "ok"
        timings.append(time.process_time() - started)
    return min(timings)


def call_in(checkout, function, *arguments, under=()):
    """Calls a function of this file in a process that imports dsim from `checkout`."""
    folders = os.pathsep.join(str(checkout / part) for part in ("", "traces", "verify"))
    code = (
        f"import dsim, json, runpy; assert dsim.__file__.startswith({str(checkout)!r}); "
        f"print(json.dumps(runpy.run_path({__file__!r})[{function.__name__!r}](*{arguments!r})))"
    )
    environment = {**os.environ, "PYTHONPATH": folders, "PYTHONHASHSEED": "0"}
    command = [*under, sys.executable, "-P", "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"It failed in {checkout}:\n{done.stderr}")
    return json.loads(done.stdout), done.stderr


def instructions(checkout, name):
    """Two counts are taken, and their difference leaves out the imports."""
    valgrind = (
        "valgrind",
        "--tool=cachegrind",
        "--cache-sim=no",
        "--cachegrind-out-file=/dev/null",
    )
    counts = []
    for repeats in (0, 1):
        _, report = call_in(checkout, cpu_seconds, name, repeats, under=valgrind)
        counts.append(int(re.search(r"I\s+refs:\s+([\d,]+)", report)[1].replace(",", "")))
    return counts[1] - counts[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path, nargs="?", default=Path(__file__).parent.parent)
    parser.add_argument("--seeds", type=int, default=3, help="swarm seeds of each scenario")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each checkout is timed")
    parser.add_argument("--work", nargs="*", choices=WORKS, default=WORKS, help="what to time")
    parser.add_argument("--instructions", action="store_true", help="count them, with Valgrind")
    flags = parser.parse_args()
    checkouts = flags.before.resolve(), flags.after.resolve()

    before, after = (call_in(each, trace_digests, flags.seeds)[0] for each in checkouts)
    differing = [run for run in before if before[run] != after[run]]
    print(f"{len(before) - len(differing)} of {len(before)} traces have the same bytes")
    for run in differing:
        print(f"  {run} differs")
    for name in flags.work:
        if flags.instructions:
            old, new = (instructions(each, name) for each in checkouts)
        else:  # They take turns, so that a busy machine slows both alike.
            turns = [
                [call_in(each, cpu_seconds, name, 5)[0] for each in checkouts]
                for _ in range(flags.rounds)
            ]
            old, new = map(min, zip(*turns, strict=True))
        print(f"{name}: {new / old:.3f} times the cost ({old:.4g} before, {new:.4g} after)")
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())

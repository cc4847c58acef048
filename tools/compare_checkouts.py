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
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

SCENARIOS = ("raft", "paxos", "multipaxos", "lockstep", "rollback", "authoritative", "prediction")
COMMAND = "from dsim.cli.main import main; main()"
# The words after `python` of each start-up, which runs in a folder that has FILES.
STARTS = {
    "import": ("-c", "import dsim"),
    "help": ("-c", COMMAND, "--help"),
    "verify": ("-c", COMMAND, "verify", "history.jsonl", "--model", "register"),
    "pytest": ("-m", "pytest", "-q", "-p", "dsim.adapters.pytest_plugin"),
}
FILES = {
    "test_plain.py": "def test_sum():\n    assert 1 + 1 == 2\n",
    "history.jsonl": "".join(
        json.dumps({"process": n % 3, "type": kind, "f": ("write", "read")[n % 2], "value": n // 2})
        + "\n"
        for n in range(20)
        for kind in ("invoke", "ok")
    ),
}
WORKS = ("raft", "ring", "checker", *STARTS)
VALGRIND = ("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null")


def trace_digests(seeds):
    """The header names the version of dsim, so it is left out, as are the footer's seals of it."""
    import dsim

    digests = {}
    with tempfile.TemporaryDirectory() as folder:
        for name in SCENARIOS:
            for seed in range(seeds):
                path = Path(folder, f"{name}-{seed}.jsonl")
                dsim.run(name, seed=seed, faults="swarm", trace=path)
                _, *steps, footer = path.read_bytes().splitlines()
                body = b"\n".join([*steps, re.sub(rb'"(seal|header)":"\w+",', b"", footer)])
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


def python_in(checkout, words, *, under=(), cwd=None, **variables):
    """Runs a Python that imports dsim from `checkout`."""
    folders = os.pathsep.join(str(checkout / part) for part in ("", "traces", "verify"))
    environment = {**os.environ, "PYTHONPATH": folders, "PYTHONHASHSEED": "0", **variables}
    command = [*under, sys.executable, "-P", *words]
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"It failed in {checkout}:\n{done.stdout}{done.stderr}")
    return done


def call_in(checkout, function, *arguments, under=()):
    """Calls a function of this file there."""
    code = (
        f"import dsim, json, runpy; assert dsim.__file__.startswith({str(checkout)!r}); "
        f"print(json.dumps(runpy.run_path({__file__!r})[{function.__name__!r}](*{arguments!r})))"
    )
    done = python_in(checkout, ("-c", code), under=under)
    return json.loads(done.stdout), done.stderr


def instructions_in(report):
    return int(re.search(r"I\s+refs:\s+([\d,]+)", report)[1].replace(",", ""))


def cost_of_work(checkout, name, counts_instructions):
    if not counts_instructions:
        return call_in(checkout, cpu_seconds, name, 5)[0]
    # The difference of two counts leaves out the imports.
    once, twice = (call_in(checkout, cpu_seconds, name, n, under=VALGRIND)[1] for n in (0, 1))
    return instructions_in(twice) - instructions_in(once)


def cost_of_start(checkout, name, counts_instructions, folder):
    """An installed program has its bytecode, so a first start leaves that for the second."""
    start = partial(
        python_in,
        checkout,
        STARTS[name],
        cwd=folder,
        PYTHONDONTWRITEBYTECODE="",
        PYTHONPYCACHEPREFIX=str(folder / ".bytecode"),
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    start()
    if counts_instructions:
        return instructions_in(start(under=VALGRIND).stderr)
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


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
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        for name in flags.work:
            cost = partial(cost_of_start, folder=Path(folder)) if name in STARTS else cost_of_work
            # They take turns, so that a busy machine slows both alike.
            turns = [
                [cost(each, name, flags.instructions) for each in checkouts]
                for _ in range(1 if flags.instructions else flags.rounds)
            ]
            old, new = map(min, zip(*turns, strict=True))
            costs = f"{old:.4g} before, {new:.4g} after"
            print(f"{name}: {new / old:.3f} times the cost ({costs})", flush=True)
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())

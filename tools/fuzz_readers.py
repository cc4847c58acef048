"""Feeds changed files to every command that reads one. Exits 1 if any of them mishandles one.

.venv/bin/python tools/fuzz_readers.py 1000
.venv/bin/python tools/fuzz_readers.py 1 --seed 417 --kind plan --keep /tmp/cases

A command fails by a traceback, a status other than 0 to 4, a hang, a wrong ok, a control
character in its output, or by touching a file that only its input names.
"""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path
from random import Random

import fuzz_readers_frames as frames
import fuzz_readers_texts as texts
import fuzz_readers_traces as traces
import fuzz_readers_workloads as workloads
from fuzz_readers_case import outcomes, watch_for_baits

from dsim.cli.text.terminal import say

KINDS = {
    "forged-trace": traces.forged_trace,
    "damaged-trace": traces.damaged_trace,
    "program-trace": traces.forged_program_trace,
    "bundle": traces.changed_bundle,
    "explanation": traces.changed_explanation,
    "history": texts.history,
    "transactions": workloads.transactions,
    "plume": workloads.plume,
    "workload": workloads.workload,
    "store": workloads.store,
    "frame-logs": frames.frame_logs,
    "event-log": texts.event_log,
    "plan": texts.plan,
    "scene": texts.scene,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", type=int, help="files of each kind")
    parser.add_argument("--seed", type=int, default=0, help="that of the first file")
    parser.add_argument("--kind", choices=KINDS, action="append", help="default: all")
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    parser.add_argument("--hang", type=float, default=20, help="CPU seconds for one command")
    arguments = parser.parse_args()
    watch_for_baits()
    failures: Counter[str] = Counter()
    for kind in arguments.kind or KINDS:
        statuses: Counter[int | None] = Counter()
        for seed in range(arguments.seed, arguments.seed + arguments.count):
            case = KINDS[kind](Random(f"{kind} {seed}"))
            for outcome in outcomes(case, arguments.hang):
                statuses[outcome.status] += 1
                if not outcome.failure:
                    continue
                failures[outcome.failure] += 1
                if failures[outcome.failure] == 1:
                    say(f"FAILED  {kind}, seed {seed}: {outcome.failure}")
                    say(f"  dsim {shlex.join(outcome.command)}")
                    say(*(f"  | {line[:200]}" for line in outcome.errors.split("\n")[-9:-1]))
                    sys.stdout.flush()
                if arguments.keep:
                    _keep(case.files, arguments.keep / f"{kind}-{seed}")
        counts = (f"{statuses[status]:,} of status {status}" for status in range(5))
        say(f"{kind}: {statuses.total():,} commands, {', '.join(counts)}")
        sys.stdout.flush()
    say(*(f"{count:,} times: {failure}" for failure, count in failures.items()))
    return 1 if failures else 0


def _keep(files: dict[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


if __name__ == "__main__":
    sys.exit(main())

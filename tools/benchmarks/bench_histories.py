"""The linearizability checker, through the real command.

`--histories DIR` is a folder with an expected.tsv, whose columns are file, model, verdict and
flags. Its subfolders hard/, jepsen-etcd/ and recorded/ get rows of their own.

`--porcupine PROGRAM` is run as `PROGRAM FILE`. FILE is a cas-register history in JSON Lines, with
process, type, f, value and perhaps key. The program drops what failed, lets what timed out return
at infinity, and prints `ok`, `violated` or `unknown` and then the CPU seconds of the check alone.
"""

import csv
import gzip
import re
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
from histories import SHAPES, Entry, generate
from timing import Row

# Shape, operations, clients and the share that time out.
HARD = (
    ("cas", 1_000, 20, 0.02),
    ("cas", 10_000, 10, 0.01),
    ("cas", 100_000, 5, 0.001),
    ("distinct", 5_000, 50, 0.01),
    ("kv", 2_000, 20, 0.01),
    ("queue", 2_000, 10, 0.0),
    ("queue", 2_000, 10, 0.01),
)
SEED = 1
TIMEOUT_S = 10
_ROUNDS = 3
_LOG_LINE = re.compile(r"- (\d+)\s+:(\w+)\s+:(\w+)\s+(.*)")
# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    model: str
    verdict: str
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: str
    check_s: float
    cpu_s: float
    megabytes: float


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--histories", type=Path, metavar="DIR", help="a folder with expected.tsv")
    parser.add_argument("--porcupine", metavar="PROGRAM", help="see bench_histories.py")


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "history.jsonl"
        if arguments.histories is None:
            _note("skipped the rows that need --histories")
        else:
            yield from _listed(arguments.histories, arguments.porcupine, scratch)
        yield from _limits("generated hard histories", _planted(scratch))
        yield from _growth(scratch)


def _listed(folder: Path, porcupine: str | None, scratch: Path) -> Iterator[Row]:
    with (folder / "expected.tsv").open(newline="") as table:
        rows = list(csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    cases = [
        Case(name, folder / name, model, verdict, " ".join(flags).split(maxsplit=1))
        for name, model, verdict, *flags in rows
    ]

    def under(subfolder: str) -> list[Case]:
        return [case for case in cases if case.path.parent.name == subfolder]

    hard = under("hard")
    yield _verdicts("listed histories", [_verify(case) for case in cases if case not in hard])
    yield from _limits("listed hard histories", hard)
    if porcupine is None:
        _note("skipped the rows that need --porcupine")
    else:
        yield _race("Jepsen's etcd logs", under("jepsen-etcd"), porcupine, scratch, 0.2)
        yield _race("recorded etcd histories", under("recorded"), porcupine, scratch, 2)


def _planted(scratch: Path) -> Iterator[Case]:
    for shape, operations, clients, timeouts in HARD:
        model, faults = SHAPES[shape]
        for fault in (None, *faults):
            _save(generate(shape, operations, clients, timeouts, SEED, fault), scratch)
            name = f"{shape} {operations:,} x {clients}, {timeouts:.1%} timed out, {fault or 'ok'}"
            yield Case(name, scratch, model, "violated" if fault else "ok")


def _limits(work: str, cases: Iterable[Case]) -> Iterator[Row]:
    outcomes = []
    for case in cases:
        outcomes.append(found := _verify(case))
        _note(
            f"{case.name}: {found.verdict}, {found.cpu_s:.2f} s "
            f"({found.check_s:.2f} s checking), {found.megabytes:.0f} MB"
        )
    yield _verdicts(work, outcomes)
    slowest = max(outcomes, key=lambda found: found.cpu_s)
    yield Row(f"{work}, slowest", slowest.cpu_s, "s", at_most=5, detail=slowest.case.name)
    largest = max(outcomes, key=lambda found: found.megabytes)
    yield Row(f"{work}, largest", largest.megabytes, "MB", at_most=500, detail=largest.case.name)


def _verdicts(work: str, outcomes: list[Outcome]) -> Row:
    missed = [
        f"{found.case.name}: {found.verdict}"
        for found in outcomes
        if found.verdict != found.case.verdict
    ]
    detail = "; ".join([f"of {len(outcomes)}", *missed])
    return Row(f"{work}, verdicts missed", len(missed), "files", at_most=0, detail=detail)


def _race(work: str, cases: list[Case], porcupine: str, scratch: Path, target: float) -> Row:
    ours = theirs = 0.0
    for case in cases:
        _save(_entries(case.path), scratch)
        rounds = [(_verify(case).check_s, _ask(porcupine, scratch, case)) for _ in range(_ROUNDS)]
        ours += min(seconds for seconds, _ in rounds)
        theirs += min(seconds for _, seconds in rounds)
    detail = f"{ours:.3f} s and {theirs:.3f} s"
    return Row(f"{work}, check_s against Porcupine", ours / theirs, at_most=target, detail=detail)


def _growth(scratch: Path) -> Iterator[Row]:
    outcomes = []
    for operations in 100_000, 1_000_000:
        _save(generate("cas", operations, 5, 0.001, SEED), scratch)
        outcomes.append(_verify(Case(f"{operations:,}", scratch, "cas-register", "ok"), 120))
    small, large = outcomes
    work = "from 100,000 to 1,000,000 operations"
    yield _verdicts(work, outcomes)
    detail = f"{small.cpu_s:.1f} s and {large.cpu_s:.1f} s"
    yield Row(f"{work}, time", large.cpu_s / small.cpu_s, at_most=12, detail=detail)
    detail = f"{small.megabytes:.0f} MB and {large.megabytes:.0f} MB"
    yield Row(f"{work}, memory", large.megabytes / small.megabytes, at_most=13, detail=detail)


def _verify(case: Case, timeout_s: int = TIMEOUT_S) -> Outcome:
    command = [str(Path(sys.executable).with_name("dsim")), "verify", str(case.path), "--json"]
    command += ["--model", case.model, "--timeout", str(timeout_s), *case.flags]
    metered = [sys.executable, "-S", "-c", _METER, *command]
    *printed, used = subprocess.run(metered, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    answer = orjson.loads(printed[0]) if printed else {}
    cpu_s, peak = map(float, used.split())
    verdict = answer.get("verdict") or "error"
    return Outcome(case, verdict, answer.get("check_s", 0.0), cpu_s, peak / 1e6)


def _ask(porcupine: str, path: Path, case: Case) -> float:
    verdict, seconds = subprocess.check_output([porcupine, path], text=True).split()
    if verdict != case.verdict:
        _note(f"{case.name}: Porcupine says {verdict}, not {case.verdict}")
    return float(seconds)


def _entries(path: Path) -> Iterator[Entry]:
    """Read without dsim, so that Porcupine's verdict is a second opinion."""
    data = path.read_bytes()
    for line in (gzip.decompress(data) if path.suffix == ".gz" else data).decode().splitlines():
        if line.startswith("{"):
            if (entry := orjson.loads(line))["process"] != "nemesis":
                yield entry
        elif match := _LOG_LINE.search(line):
            process, kind, f, text = match.groups()
            numbers = [int(number) for number in re.findall(r"\d+", text)]
            value = numbers if f == "cas" else next(iter(numbers), None)
            yield {"process": int(process), "type": kind, "f": f, "value": value}


def _save(entries: Iterable[Entry], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(entry) + b"\n" for entry in entries)


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

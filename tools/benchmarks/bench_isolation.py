"""The isolation checker, through the real command.

`--transactions DIR` is a folder of recorded histories, whose names start with their model.
`--million` adds a history of a million transactions, which takes a minute and 2 GB.
"""

import os
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import orjson
from timing import Row, cpu_seconds
from transactions import generate

COUNT = 100_000
LEVELS = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--transactions", type=Path, metavar="DIR", help="for isolation")
    parser.add_argument("--million", action="store_true", help="for isolation")


def measure(arguments: Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.jsonl")
        for level in ("read-committed", "snapshot-isolation", "serializable"):
            _write(path, COUNT, level)
            check_s = min(_verify(path, "list-append", level)[0] for _ in range(2))
            parse_s, bare_s = _parse_seconds(path)
            work = f"{COUNT:,} list-append transactions at {level}: every level, over orjson"
            detail = f"{check_s:.2f} s over {parse_s:.2f} s, or {bare_s:.2f} s if it keeps nothing"
            yield Row(work, check_s / parse_s, at_most=3, detail=detail)
        if arguments.million:
            _write(path, 10 * COUNT, "serializable")
            million_s, _, peak_gb = _verify(path, "list-append", "serializable")
            detail = f"{million_s:.1f} s"
            yield Row("A million, over 100,000", million_s / check_s, at_most=12, detail=detail)
            yield Row("A million: peak memory", peak_gb, "GB", at_most=3)
    for path in sorted(
        arguments.transactions.glob("rw-register*") if arguments.transactions else ()
    ):
        whole_s = _verify(path, "rw-register", "strict-serializable")[1]
        yield Row(f"{path.name}: every level, whole command", whole_s, "CPU s", at_most=5)


def _write(path: Path, count: int, level: str) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(entry) + b"\n" for entry in generate(count, level))


def _parse_seconds(path: Path) -> list[float]:
    """Keeping the entries, which is mostly the work of Python's collector, and dropping them."""
    lines = path.read_bytes().splitlines()
    return cpu_seconds(
        lambda: list(map(orjson.loads, lines)), lambda: deque(map(orjson.loads, lines), 0), rounds=2
    )


def _verify(path: Path, model: str, level: str) -> tuple[float, float, float]:
    """The CPU seconds of the check and of the whole command, and its peak memory in GB."""
    command = [
        sys.executable,
        "-c",
        "from dsim.cli.main import main; main()",
        "verify",
        str(path),
        "--json",
    ]
    with subprocess.Popen(
        [*command, "--model", model, "--level", level], stdout=subprocess.PIPE
    ) as child:
        assert child.stdout
        result = orjson.loads(child.stdout.read())
        usage = os.wait4(child.pid, 0)[2]
    assert len(result["levels"]) == LEVELS, result
    return result["check_s"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6

"""How long a command takes to start, against a Typer program that does nothing."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row, child_cpu_seconds

OPERATIONS = 20
ROUNDS = 40
DSIM = "from dsim.cli.main import main; main()"
BARE = """
import typer
def bare(file: str, model: str = ""): pass
app = typer.Typer(add_completion=False, rich_markup_mode=None)
app.command()(bare)
app()
"""


def measure(arguments: Namespace) -> Iterator[Row]:
    if sys.platform == "win32":
        print("Start-up is not measured: Windows gives no CPU time of a child.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        history = Path(folder, "history.jsonl")
        history.write_text("".join(f"{json.dumps(event)}\n" for event in _events()))
        small = [str(history), "--model", "register"]
        for work, ours, bare in (
            ("`dsim --help`", ["--help"], ["--help"]),
            (f"`dsim verify` of {OPERATIONS} operations", ["verify", *small], small),
        ):
            rounds = [
                (_cpu_seconds(DSIM, ours, folder), _cpu_seconds(BARE, bare, folder))
                for _ in range(ROUNDS)
            ]
            ours_s, bare_s = map(min, zip(*rounds, strict=True))
            yield Row(
                f"{work}, against a bare Typer program",
                ours_s / bare_s,
                at_most=1.5,
                detail=f"{ours_s * 1000:,.0f} and {bare_s * 1000:,.0f} CPU ms",
            )


def _events() -> Iterator[dict[str, object]]:
    for number in range(OPERATIONS):
        for kind in "invoke", "ok":
            f = "read" if number % 2 else "write"
            yield {"process": number % 3, "type": kind, "f": f, "value": number // 2}


def _cpu_seconds(code: str, arguments: list[str], folder: str) -> float:
    # An installed program has its bytecode, so the first round leaves it for the others.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    command = [sys.executable, "-c", code, *arguments]
    return child_cpu_seconds(command, env=variables, stdout=subprocess.DEVNULL)

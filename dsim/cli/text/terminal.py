"""All that the commands print goes through here, so that text from a file stays text."""

import shlex
import sys
from collections.abc import Mapping
from typing import NoReturn

import typer

from dsim_traces.printable import printable_line

EXIT_STATUS = {"ok": 0, "violated": 1, "unknown": 3, "diverged": 4}
BAD_USAGE = 2
INTERRUPTED = 130


def say(*lines: str) -> None:
    """Prints each argument as exactly one line."""
    sys.stdout.write("".join(f"{printable_line(line)}\n" for line in lines))


def warn(*lines: str) -> None:
    """Like `say`, on standard error."""
    sys.stdout.flush()
    sys.stderr.write("".join(f"{printable_line(line)}\n" for line in lines))


def say_json(members: Mapping[str, object]) -> None:
    import json  # Unlike orjson it can keep to ASCII, and takes any file name.

    say(json.dumps(members, separators=(",", ":")).replace("\x7f", "\\u007f"))


def command(*arguments: str) -> str:
    """A dsim command to paste into a shell."""
    return shlex.join(["dsim", *arguments])


def exit_with(verdict: str) -> NoReturn:
    raise typer.Exit(EXIT_STATUS[verdict])

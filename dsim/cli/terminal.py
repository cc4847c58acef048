"""All that the commands print goes through here, so that text from a file stays text."""

import re
import shlex
import sys
from collections.abc import Mapping
from typing import NoReturn

import typer

EXIT_STATUS = {"ok": 0, "violated": 1, "unknown": 3, "diverged": 4}
BAD_USAGE = 2

# Control characters, line separators, the marks that reorder text, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def say(*lines: str) -> None:
    """Prints each argument as exactly one line."""
    sys.stdout.write("".join(f"{_printable(line)}\n" for line in lines))


def warn(*lines: str) -> None:
    """Like `say`, on standard error."""
    sys.stdout.flush()
    sys.stderr.write("".join(f"{_printable(line)}\n" for line in lines))


def say_json(members: Mapping[str, object]) -> None:
    import json  # Unlike orjson it can keep to ASCII, and takes any file name.

    say(json.dumps(members, separators=(",", ":")).replace("\x7f", "\\u007f"))


def command(*arguments: str) -> str:
    """A dsim command to paste into a shell."""
    return shlex.join(["dsim", *arguments])


def exit_with(verdict: str) -> NoReturn:
    raise typer.Exit(EXIT_STATUS[verdict])


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)

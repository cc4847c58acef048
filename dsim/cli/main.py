"""The `dsim` program: its commands, and the exit status of each way to fail.

Only the command that runs is loaded, and it imports what it needs then. That keeps start-up short.
"""

import io
import os
import sys
import traceback
from importlib import import_module
from typing import Annotated

import typer

from dsim.cli.scenario_flags import ScenarioCommand
from dsim.cli.terminal import BAD_USAGE, say, warn
from dsim.version import VERSION
from dsim_traces.errors import UsageError

INTERNAL_FAULT = 70
INTERRUPTED = 130
CLOSED_PIPE = 141

# Each command's file, whose function of the same name runs it, in the order of the help.
COMMANDS = {
    "demo": "demo",
    "list": "listing",
    "run": "run",
    "replay": "replay",
    "verify": "verify",
    "show": "show",
    "diff": "diff",
    "fuzz": "fuzz",
    "shrink": "shrink",
    "audit": "audit",
    "view": "view",
    "play": "play",
    "report": "report",
}
_TAKE_A_SCENARIO = ("run", "fuzz", "audit")


def program(wanted: str | None = None) -> typer.Typer:
    """With only the `wanted` command, if that is one."""
    app = typer.Typer(
        help="Deterministic simulation, replay and trace verification.",
        epilog="Example: dsim demo",
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for name, file in COMMANDS.items():
        if name == wanted or wanted not in COMMANDS:
            function = getattr(import_module(f"dsim.cli.{file}"), file)
            app.command(name, cls=ScenarioCommand if name in _TAKE_A_SCENARIO else None)(function)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        say(f"dsim {VERSION}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(dispatch(sys.argv[1:]))


def dispatch(arguments: list[str]) -> int:
    """Runs one command. Status 1 is kept for violations, which is not what Typer would do."""
    try:
        try:
            program(next(iter(arguments), None))(arguments, prog_name="dsim")
        finally:
            sys.stdout.flush()
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):
            return _closed_pipe()
        if isinstance(leaving.__context__, KeyboardInterrupt | typer.Abort):
            return INTERRUPTED
        return leaving.code if isinstance(leaving.code, int) else INTERNAL_FAULT
    except UsageError as error:
        warn(*f"error: {error}".split("\n"))
        return BAD_USAGE
    except BrokenPipeError:
        return _closed_pipe()
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        warn(*traceback.format_exc().splitlines(), "This is a fault in dsim. Please report it.")
        return INTERNAL_FAULT
    return 0


def _closed_pipe() -> int:
    # Python flushes standard output once more as it exits.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return CLOSED_PIPE

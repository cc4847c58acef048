"""The `dsim` program: its commands, and the exit status of each way to fail.

Only the command that runs is loaded, and it imports what it needs then. That keeps start-up short.
"""

import errno
import io
import os
import sys
import traceback
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Annotated

import typer

from dsim.cli.scenario_flags import ScenarioCommand
from dsim.cli.text.terminal import BAD_USAGE, INTERRUPTED, say, warn
from dsim.runs.hash_seed import WrongHashSeedError, python_with_hash_seed, run_with_hash_seed
from dsim.version import VERSION
from dsim_traces.errors import UsageError

INTERNAL_FAULT = 70
CLOSED_PIPE = 141

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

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
    "explain": "explain",
    "audit": "audit",
    "view": "view",
    "play": "play",
    "report": "report",
}
_SCENARIO_COMMANDS = ("run", "fuzz", "audit", "play")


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
            app.command(name, cls=ScenarioCommand if name in _SCENARIO_COMMANDS else None)(function)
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
    # A stream is None if the program was started without it.
    sys.stdout, sys.stderr = sys.stdout or _nowhere(), sys.stderr or _nowhere()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = dispatch(sys.argv[1:], owns_process=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python flushes once more as it exits, and would change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def dispatch(arguments: list[str], *, owns_process: bool = False) -> int:
    """Runs one command. Status 1 is kept for violations, which is not what Typer would do."""
    try:
        try:
            program(next(iter(arguments), None))(arguments, prog_name="dsim")
        except WrongHashSeedError:
            return _start_again(arguments, owns_process)
        finally:
            sys.stdout.flush()
    except SystemExit as leaving:
        if isinstance(leaving.__context__, BrokenPipeError):
            return CLOSED_PIPE
        if isinstance(leaving.__context__, KeyboardInterrupt | typer.Abort):
            return INTERRUPTED
        return leaving.code if isinstance(leaving.code, int) else INTERNAL_FAULT
    except UsageError as error:
        return _failed(BAD_USAGE, f"error: {error}")
    except BrokenPipeError:
        return CLOSED_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except MemoryError:
        return _failed(BAD_USAGE, "error: there is not enough memory")
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return _failed(BAD_USAGE, f"error: the output cannot be written: {error.strerror}")
        report = f"{traceback.format_exc()}This is a fault in dsim. Please report it."
        return _failed(INTERNAL_FAULT, report)
    return 0


def _start_again(arguments: list[str], owns_process: bool) -> int:
    code = "from dsim.cli.main import main; main()"
    if owns_process and sys.platform != "win32":
        words, environment = python_with_hash_seed(code)
        os.execve(words[0], [*words, *arguments], environment)
    return run_with_hash_seed(code, arguments)


def _failed(status: int, message: str) -> int:
    """The status holds even if the message cannot be shown."""
    with suppress(OSError), redirect_stdout(_nowhere()):
        warn(*message.split("\n"))
    return status


def _nowhere() -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(), "utf-8")

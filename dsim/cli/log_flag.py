"""`--log LEVEL`: prints what simulated code logs, with the virtual time and the host."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from dsim.cli.text.terminal import warn
from dsim.runs.hash_seed import is_script
from dsim_traces.errors import UsageError

LogOption = Annotated[
    str | None,
    typer.Option(
        "--log", metavar="LEVEL", help="Print logging from debug, info, warning or error up."
    ),
]

_LEVELS = ("debug", "info", "warning", "error", "critical")


@contextmanager
def printing_logs(level: str | None, source: str | None = None) -> Iterator[None]:
    """Enter it once the scenario is loaded. With no level, the scenario's own set-up stands."""
    import logging

    from dsim.patching.logging import text_of

    class Printer(logging.Handler):
        # A program has its own root logger, and passes its records on to a handler that asks.
        hears_programs = level is not None

        def emit(self, record: logging.LogRecord) -> None:
            time, host = getattr(record, "sim_time", "-"), getattr(record, "sim_host", "-")
            warn(f"{time:>14}  {host:<8}  {record.levelname} {record.name}: {text_of(record)}")

    if level is not None and level.lower() not in _LEVELS:
        raise UsageError(f"--log takes one of {', '.join(_LEVELS)}, not {level!r}")
    root, printer = logging.root, Printer((level or "notset").upper())
    before, terminal = root.level, (sys.stdout, sys.stderr)
    replaced = [each for each in root.handlers if getattr(each, "stream", None) in terminal]
    # A script sets logging up as it runs, and `basicConfig` does nothing if it finds a handler.
    if level is None and (replaced or is_script(source)):
        yield
        return
    root.handlers = [printer, *(each for each in root.handlers if each not in replaced)]
    root.setLevel(level.upper() if level else before)
    try:
        yield
    finally:
        root.handlers = [*replaced, *(each for each in root.handlers if each is not printer)]
        root.setLevel(before)

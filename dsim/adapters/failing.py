"""How a test fails: the last run's output alone, a description of it, and commands to paste."""

import logging
import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NoReturn

import pytest

from dsim.adapters import REMARK
from dsim.runs.failure_text import nearby_path, printable, rows

_READS_OUTPUT = {"capsys", "capsysbinary", "capfd", "capfdbinary", "caplog"}


def fail(lines: Iterable[str]) -> NoReturn:
    raise pytest.fail.Exception(printable(lines), pytrace=False) from None


def remark(item: pytest.Item, text: str) -> None:
    """Shown at the end of the session, also for a test that passes."""
    item.user_properties.append((REMARK, printable([text])))


def identify(item: pytest.Item, start: Path) -> str:
    """The node id as it is typed in the folder `start`, without what plugins append to it."""
    inner = [node for node in item.listchain() if isinstance(node, pytest.Class | pytest.Item)]
    return "::".join([nearby_path(item.path, start), *(node.name for node in inner)])


def typed(item: pytest.Item, path: Path) -> str:
    return nearby_path(path, item.config.invocation_params.dir)


def pytest_command(item: pytest.Item, *flags: str) -> str:
    return shlex.join(["pytest", identify(item, item.config.invocation_params.dir), *flags])


def trace_rows(item: pytest.Item, trace: Path, code: str | None) -> list[str]:
    """`code` is what `--scenario` takes, if the command line can run this test."""
    path = typed(item, trace)
    replay = [shlex.join(["dsim", "replay", path, "--scenario", code])] if code else []
    view = shlex.join(["dsim", "view", path, "-o", "failure.html"])
    return [*rows("Replay", replay), *rows("View", [view])]


@contextmanager
def quietly(item: pytest.Function) -> Iterator[None]:
    """Drops what thousands of runs print and log, unless the test reads it."""
    with ExitStack() as stack:
        if _READS_OUTPUT.isdisjoint(item.fixturenames):
            nowhere = stack.enter_context(Path(os.devnull).open("w", errors="replace"))
            stack.enter_context(redirect_stdout(nowhere))
            stack.enter_context(redirect_stderr(nowhere))
            stack.callback(logging.disable, logging.root.manager.disable)
            logging.disable()
        yield


def forget_output(item: pytest.Item) -> None:
    """Empties what pytest has captured, so that it shows the next run's output alone."""
    plugins = item.config.pluginmanager
    capture = plugins.get_plugin("capturemanager")
    if capture is not None and capture.is_globally_capturing():
        capture.read_global_capture()
    if (logs := plugins.get_plugin("logging-plugin")) is not None:
        logs.report_handler.reset()

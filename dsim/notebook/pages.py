"""The viewer's page for a result. Where there is none, a UsageError says why."""

import os
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dsim.notebook.summaries import arguments_of, origin_of
from dsim.notebook.verification import CheckedFile, stamp_of
from dsim.runs.display import Call, Displayable
from dsim.runs.runner import FilePath, Result
from dsim.search.fuzz.search import FuzzResult
from dsim.search.shrink.api import ShrinkResult
from dsim.viewer.history import history_page
from dsim.viewer.page import trace_page
from dsim_traces.errors import UsageError
from dsim_traces.histories.store import open_store
from dsim_traces.reader import is_trace, read_whole
from dsim_traces.source import Source
from dsim_verify.catalogue import resolved
from dsim_verify.stores import as_tested

# Showing a result should take a moment, and a notebook's file holds every page that it shows.
MAX_STEPS = 20_000
MAX_FILE_BYTES = 2_000_000
MAX_PAGE_BYTES = 2_000_000

_TOO_LARGE = "it is too large for a notebook. Use dsim view"


def page_of(result: Displayable) -> str | None:
    """None if there is nothing to show, as for a search that found no failure."""
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        page = _page(result)
    if page and len(page) > MAX_PAGE_BYTES:
        raise UsageError(_TOO_LARGE)
    return page


def _page(result: Displayable) -> str | None:
    match result, origin_of(result):
        case Result() as run, Call() as call:
            return _run_page(run, call.function, arguments_of(call))
        case FuzzResult() as search, Call() as call if search.failures:
            return _failure_page(search, call.function, arguments_of(call))
        case ShrinkResult() as shrunk, Call() as call:
            _refuse_if_long(shrunk.steps)
            return _trace_page(arguments_of(call)["out"], shrunk.result.hash)
        case _, CheckedFile() as file:
            return _file_page(file)
    return None


def _run_page(result: Result, run: Callable[..., Any], given: dict[str, Any]) -> str:
    _refuse_if_long(result.steps)
    if given["trace"] is not None:
        return _trace_page(given["trace"], result.hash)
    # A second call would add to what the function collects, such as a list of measurements.
    if result.verdict == "ok" and callable(given["scenario"]):
        raise UsageError('the run was not recorded. Pass trace="run.jsonl" to dsim.run')
    with TemporaryDirectory(prefix="dsim-") as folder:
        trace = Path(folder, "trace.jsonl")
        _check_same(run(**{**given, "trace": trace}).hash, result.hash)
        return trace_page(trace)


def _failure_page(result: FuzzResult, fuzz: Callable[..., Any], given: dict[str, Any]) -> str:
    first = result.failures[0]
    _refuse_if_long(first.violation.step)
    if first.trace is not None:
        return _trace_page(first.trace, first.hash)
    with TemporaryDirectory(prefix="dsim-") as folder:
        again = fuzz(**{**given, "seeds": range(first.seed, first.seed + 1), "out": folder})
        recorded = [each for each in again.failures if each.trace and each.reproduced]
        _check_same(recorded[0].hash if recorded else None, first.hash)
        return trace_page(recorded[0].trace)


def _trace_page(trace: FilePath, run_hash: str) -> str:
    _refuse_if_large(trace)
    footer = read_whole(trace).footer
    if footer is None or footer.run_hash != run_hash:
        raise UsageError(f"{os.fspath(trace)} holds another run")
    return trace_page(trace)


def _file_page(file: CheckedFile) -> str:
    if file.stamp is None or stamp_of(file.path) != file.stamp:
        raise UsageError(f"{file.path} cannot be read again as it was when it was checked")
    path, request = file.path, resolved(file.request)
    if store := open_store(path):
        path, request = store.history, as_tested(store, request)[0]
    _refuse_if_large(path)
    with Source(path) as source:
        return trace_page(path, request) if is_trace(source) else history_page(source, request)


def _check_same(second_hash: str | None, first_hash: str) -> None:
    if second_hash != first_hash:
        raise UsageError(
            "a second run, made to record it, was not the same. "
            "State may be left over from one run to the next"
        )


def _refuse_if_long(steps: int) -> None:
    if steps > MAX_STEPS:
        raise UsageError(f"the run has over {MAX_STEPS:,} steps. Record it, and use dsim view")


def _refuse_if_large(path: FilePath) -> None:
    if (stamp := stamp_of(os.fspath(path))) is None:
        raise UsageError(f"there is no file {os.fspath(path)}")
    if stamp[0] > MAX_FILE_BYTES:
        raise UsageError(_TOO_LARGE)

"""`dsim.regression_tests`"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import MethodType
from typing import Any

import pytest

from dsim.adapters import MARKER, failing
from dsim.adapters.binding import bind, execute, is_outcome
from dsim.runs.exercise import spoils_a_search
from dsim.runs.failure_text import UNSTEADY, FailureObserver, failure_lines, rows, verdict_lines
from dsim.runs.loading import BUILT_IN
from dsim.runs.replay import ScenarioSource, replay_with
from dsim.runs.runner import FilePath, Run
from dsim.search.rerun import rerun
from dsim_traces.errors import UsageError
from dsim_traces.reader import read_whole
from dsim_traces.records import Footer

_SUFFIXES = (".jsonl", ".jsonl.gz", ".zip")


def regression_tests(folder: FilePath, scenario: ScenarioSource = None) -> Callable[..., None]:
    """One test for each trace in `folder`: `test_old_bugs = dsim.regression_tests("bugs", store)`.

    The folder is found from the calling file. `scenario` can be a test with the `dsim` marker,
    whose fixtures are then set up. Without it, only traces of built-in scenarios can pass.
    """
    caller = sys._getframe(1).f_globals
    home = Path(caller.get("__file__", "test.py")).absolute().parent / folder
    traces = sorted(path for path in home.rglob("*") if _is_trace(path))
    marks = getattr(scenario, "pytestmark", [])
    marked: Any = scenario if any(mark.name == MARKER for mark in marks) else None

    def test(*instance: object, dsim_trace: Path | None, **fixtures: Any) -> None:
        __tracebackhide__ = True
        item = fixtures["request"].node
        if dsim_trace is None:
            cause = "holds no .jsonl, .jsonl.gz or .zip" if home.is_dir() else "is not a folder"
            failing.fail([f"There are no traces to test: {failing.typed(item, home)} {cause}."])
        source = scenario
        if marked and "sim" not in inspect.signature(marked).parameters:
            failing.fail(
                [
                    "regression_tests needs a scenario, which takes sim. "
                    "An ordinary test tries the traces in its --dsim-out folder by itself."
                ]
            )
        if marked:
            source = bind(MethodType(marked, *instance) if instance else marked, fixtures)
        try:
            _check(item, dsim_trace, source)
        except UsageError as error:
            if error.__cause__ and is_outcome(error.__cause__):
                raise error.__cause__ from None
            failing.fail(str(error).split("\n"))

    parameters = inspect.signature(marked).parameters.values() if marked else ()
    wanted = [each.name for each in parameters if each.default is each.empty and each.name != "sim"]
    signed: Any = test
    signed.__module__ = caller.get("__name__")
    signed.__signature__ = inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD)
            for name in dict.fromkeys([*wanted, "request", "dsim_trace"])
        ]
    )
    signed.pytestmark = [mark for mark in marks if mark.name != MARKER]
    cases = [pytest.param(path, id=path.relative_to(home).as_posix()) for path in traces]
    pytest.mark.parametrize("dsim_trace", cases or [pytest.param(None, id="none")])(test)
    return test


def _is_trace(path: Path) -> bool:
    # macOS leaves a ._NAME beside each file that it copies.
    return path.name.lower().endswith(_SUFFIXES) and path.name[0] != "." and not path.is_dir()


def _check(item: pytest.Function, trace: Path, scenario: ScenarioSource) -> None:
    __tracebackhide__ = True
    reader = read_whole(trace)
    assert reader.footer is not None
    if scenario is None and reader.header.scenario not in BUILT_IN:
        raise UsageError(
            f"{failing.typed(item, trace)} was recorded from {reader.header.scenario}, and dsim "
            "runs no code that a trace names. Pass it: dsim.regression_tests(folder, scenario)"
        )
    if reader.footer.verdict == "ok":
        _check_unchanged(item, trace, scenario)
    else:
        _check_fixed(item, trace, scenario, reader.header.scenario, reader.footer)


def _check_unchanged(item: pytest.Function, trace: Path, scenario: ScenarioSource) -> None:
    __tracebackhide__ = True
    runs: list[Run] = []
    outcome = replay_with(runs.append, trace, scenario)
    if (error := runs[0].sim.engine.error) and is_outcome(error):
        raise error
    lines = verdict_lines(outcome.result) if outcome.result.violations else []
    if outcome.difference:
        lines += [
            f"DIVERGED  at step {outcome.difference.step:,}, from the trace of a run that was ok",
            *(f"  {note}" for note in outcome.notes),
            "  If the change is meant, record the trace again.",
        ]
    if outcome.verdict != "ok":
        lines = lines or verdict_lines(outcome.result)
        failing.fail([*lines, *_commands(item, trace)])


def _check_fixed(
    item: pytest.Function, trace: Path, scenario: ScenarioSource, recorded: str, footer: Footer
) -> None:
    __tracebackhide__ = True
    with failing.quietly(item):
        outcome = rerun(trace, scenario=scenario)
    result = outcome.result
    if outcome.verdict == "ok":
        today = outcome.recipe.scenario.name
        if recorded.rpartition(":")[2] != today.rpartition(":")[2]:
            failing.remark(item, f"the trace is of {recorded}, and was run on {today}")
        for name in (violation.property for violation in footer.violations):
            if not outcome.exercise.count(name) and not name.startswith("no exception"):
                failing.remark(item, f'the trace broke "{name}", which this run did not check')
        return
    failure_observer = FailureObserver(Run(outcome.recipe))
    if execute(failure_observer.run).hash == result.hash:
        lines = failure_lines(result, failure_observer)
    else:
        lines = [*verdict_lines(result), *rows("Note", [UNSTEADY])]
    if not spoils_a_search(result):
        lines += [f"  {text}" for text in outcome.exercise.remarks("schedule")]
    elif outcome.runs > 1:
        lines += rows("Found", [f"by nearby schedule {outcome.runs - 1}. The recorded one passes"])
    failing.fail([*lines, *_commands(item, trace)])


def _commands(item: pytest.Function, trace: Path) -> list[str]:
    again = rows("Reproduce", [failing.pytest_command(item)])
    return [*again, *failing.trace_rows(item, trace, None)]

"""Runs a test: its saved failures first, and then its seeds."""

import shlex
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import pytest

from dsim.adapters import failing
from dsim.adapters.binding import execute, is_outcome
from dsim.adapters.saved import Saved
from dsim.adapters.settings import Marked, Settings
from dsim.patching.lingering import many_runs
from dsim.runs.exercise import Exercise, spoils_a_search
from dsim.runs.failure_text import UNSTEADY, FailureObserver, failure_lines, rows, verdict_lines
from dsim.runs.replay import recipe_of
from dsim.runs.runner import Recipe, Result, Run, SetUpError
from dsim.search.fuzz.jobs import Batch
from dsim.search.fuzz.target import Target
from dsim.search.rerun import rerun
from dsim.search.shrink import DEFAULT_BUDGET, shrink
from dsim_traces.errors import UsageError
from dsim_traces.reader import read_whole

_WARNINGS_SHOWN = 3


class SeededTest:
    def __init__(self, item: pytest.Function, marked: Marked, target: Target) -> None:
        self._item, self._target = item, target
        self._settings = settings = Settings.of(item.config)
        self._seeds = settings.seeds or marked.seeds or settings.default_seeds
        test_id = failing.identify(item, item.config.rootpath)
        self._saved = Saved(settings.out, test_id, target)
        # Saved failures whose broken checks their rerun did not exercise. The seeds have to.
        self._unchecked: dict[Path, Mapping[str, str]] = {}

    def run(self) -> None:
        __tracebackhide__ = True
        if self._settings.replay:
            self._replay(self._settings.replay)
        elif self._settings.seed is not None:
            self._search(range(self._settings.seed, self._settings.seed + 1))
        else:
            for trace in self._saved.outdated():
                _remove(trace)
            for trace in self._saved.current():
                self._try_saved(trace)
            self._search(self._seeds)

    def _search(self, seeds: range) -> None:
        __tracebackhide__ = True
        batch = Batch(seeds.start)
        with many_runs():
            most_steps = max(self._try_seed(seed, batch).steps for seed in seeds)
        for trace, unchecked in self._unchecked.items():
            where = f" It is {failing.typed(self._item, trace)}"
            if all(batch.exercise.expect(name, why + where) for name, why in unchecked.items()):
                _remove(trace)
        self._judge(batch.exercise, seeds)
        for text in self._remarks_on_length(most_steps):
            failing.remark(self._item, text)
        if unreached := sorted(batch.missed - batch.reached):
            failing.remark(self._item, f"no seed of {batch.runs:,} reached: {', '.join(unreached)}")
        for text in list(batch.warnings)[:_WARNINGS_SHOWN]:
            failing.remark(self._item, f"seed {batch.warnings[text]}: {text}")

    def _judge(self, exercise: Exercise, seeds: range) -> None:
        __tracebackhide__ = True
        if exercise.verdict() != "ok":
            lines = [f"UNKNOWN  no seed exercised {', '.join(exercise.never)}"]
            lines += [f"  {text}" for text in exercise.remarks()]
            failing.fail([*lines, *self._again(f"--dsim-seed={seeds.start}")])
        for text in exercise.remarks():
            failing.remark(self._item, text)

    def _try_seed(self, seed: int, batch: Batch) -> Result:
        __tracebackhide__ = True
        recipe = self._target.recipe(seed)
        failing.forget_output(self._item)
        try:
            result = self._execute(Run(recipe, drawn=True))
        except UsageError as error:
            failing.fail([*str(error).split("\n"), *self._again(f"--dsim-seed={seed}")])
        if spoils_a_search(result):
            self._fail(recipe, result, f"by seed {seed}", f"--dsim-seed={seed}")
        batch.note(seed, result)
        return result

    def _try_saved(self, trace: Path) -> None:
        __tracebackhide__ = True
        name = failing.typed(self._item, trace)
        try:
            footer = read_whole(trace).footer
            with failing.quietly(self._item):
                most = self._most_schedules()
                outcome = rerun(trace, scenario=self._target.source, most_schedules=most)
        except UsageError as error:
            if isinstance(error, SetUpError) and is_outcome(error.__cause__):
                return  # The seeds will meet it too.
            cause = str(error).partition("\n")[0]
            failing.remark(self._item, f"the saved failure {name} was passed over: {cause}")
            return
        if not spoils_a_search(outcome.result):  # The seeds will show what is exercised.
            if outcome.unchecked:
                self._unchecked[trace] = outcome.unchecked
            else:
                _remove(trace)
            return
        is_same = footer is not None and footer.run_hash == outcome.result.hash
        found = "in an earlier session. To forget it, delete its trace"
        flag = f"--dsim-replay={name}"
        self._fail(outcome.recipe, outcome.result, found, flag, trace, shrinks=not is_same)

    def _replay(self, trace: Path) -> None:
        __tracebackhide__ = True
        reader = read_whole(trace)
        name = self._target.scenario.name
        if reader.header.scenario.partition(":")[2] != name.partition(":")[2]:
            raise UsageError(
                f"--dsim-replay has a trace of {reader.header.scenario}, and this is {name}. "
                "Name the one test to run"
            )
        failure_observer = FailureObserver(Run(recipe_of(reader.header, self._target.source)))
        result = self._execute(failure_observer.run)
        if reader.footer and reader.footer.run_hash != result.hash:
            failing.remark(self._item, "today's code gives other steps than the trace has")
        if result.verdict != "ok":
            failing.fail(failure_lines(result, failure_observer))

    def _fail(
        self,
        recipe: Recipe,
        result: Result,
        found: str,
        flag: str,
        replaces: Path | None = None,
        *,
        shrinks: bool = True,
    ) -> NoReturn:
        """`flag` has pytest make this run again, for when there is no trace to name."""
        __tracebackhide__ = True
        small, expected = recipe, result
        if result.violations and shrinks:
            with suppress(UsageError), failing.quietly(self._item):
                budget = self._shrink_budget(result)
                shrunk = shrink(recipe, budget=budget, expected=result.violations[0].property)
                if shrunk.stop == "interrupted":
                    raise KeyboardInterrupt
                small, expected = shrunk.recipe, shrunk.result
        with tempfile.TemporaryDirectory(prefix="dsim-") as scratch:
            draft = Path(scratch, "trace.jsonl.gz") if result.violations else None
            failure_observer, again, unsaved = self._witness(small, draft)
            if again is None or (again.hash, again.verdict) != (expected.hash, expected.verdict):
                notes = [UNSTEADY, *self._causes_of_unsteadiness()]
                lines = [*verdict_lines(result), *rows("Found", [found]), *rows("Note", notes)]
                failing.fail([*lines, *self._again(flag)])
            is_saved = replaces is not None and not shrinks
            trace = replaces if replaces and is_saved else self._saved.path_for(again.hash)
            if draft and not unsaved:
                unsaved = _publish(draft, trace)
        if again.steps < result.steps:
            found += f"; shrunk from {result.steps:,} steps to {again.steps:,}"
        lines = [*failure_lines(again, failure_observer), *rows("Found", [found])]
        if draft is None or unsaved:
            failing.fail([*lines, *rows("Not saved", unsaved), *self._again(flag)])
        original = self._saved.original_of(trace)
        if again.hash != result.hash:
            lines += rows("Not saved", self._keep_original(recipe, original))
        if replaces and replaces not in (trace, original):
            _remove(replaces)
        if original.exists():
            lines += rows("Original", [failing.typed(self._item, original)])
        lines += self._again(f"--dsim-replay={failing.typed(self._item, trace)}")
        failing.fail([*lines, *self._trace_rows(trace, failure_observer.run, flag)])

    def _keep_original(self, recipe: Recipe, trace: Path) -> list[str]:
        """A shrunk run may fail for another reason. Returns what went wrong, if anything."""
        with tempfile.TemporaryDirectory(prefix="dsim-") as scratch, failing.quietly(self._item):
            draft = Path(scratch, "trace.jsonl.gz")
            try:
                execute(Run(recipe), draft)
            except UsageError as error:
                return [str(error)]
            return _publish(draft, trace)

    def _witness(
        self, recipe: Recipe, trace: Path | None
    ) -> tuple[FailureObserver, Result | None, list[str]]:
        """Also returns why the run could not be recorded, if so."""
        __tracebackhide__ = True
        failure_observer, unsaved = FailureObserver(Run(recipe)), []
        try:
            failure_observer.run.header()
        except UsageError as error:
            trace, unsaved = None, [str(error)]
        failing.forget_output(self._item)
        try:
            return failure_observer, self._execute(failure_observer.run, trace), unsaved
        except UsageError:
            return failure_observer, None, unsaved

    def _again(self, flag: str) -> list[str]:
        return rows("Reproduce", [failing.pytest_command(self._item, flag)])

    def _execute(self, run: Run, trace: Path | None = None) -> Result:
        __tracebackhide__ = True
        return execute(run, trace)

    def _most_schedules(self) -> int | None:
        """How many to try near a saved failure, if fewer than usual."""
        return None

    def _shrink_budget(self, result: Result) -> int:
        return DEFAULT_BUDGET

    def _remarks_on_length(self, most_steps: int) -> list[str]:
        return []

    def _causes_of_unsteadiness(self) -> list[str]:
        return []

    def _trace_rows(self, trace: Path, run: Run, flag: str) -> list[str]:
        """The commands for a trace of `run`, which was found with `flag`."""
        return failing.trace_rows(self._item, trace, None)


def _publish(draft: Path, trace: Path) -> list[str]:
    """Returns what went wrong, if anything. Another session never sees half a file."""
    try:
        trace.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".dsim-", dir=trace.parent) as beside:
            Path(shutil.copy(draft, beside)).replace(trace)
    except OSError as error:
        return [f"{shlex.quote(str(trace.parent))} cannot hold traces: {error.strerror}"]
    return []


def _remove(trace: Path) -> None:
    with suppress(OSError):
        trace.unlink()

"""Runs tests that were not written for dsim under seeds. Loaded only if a session has one."""

import inspect
import shlex
import threading
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any, NoReturn

import pytest
from _pytest.skipping import xfailed_key

from dsim.adapters import MARKER, SEEDS, SHARED, failing, selection
from dsim.adapters.binding import execute
from dsim.adapters.hosted import HostedTest
from dsim.adapters.seeded import SeededTest
from dsim.adapters.settings import Marked
from dsim.adapters.sharing import Fixture, Sharing
from dsim.runs.exercise import spoils_a_search
from dsim.runs.failure_text import rows, verdict_lines
from dsim.runs.runner import Recipe, Result, Run
from dsim.search.fuzz.jobs import Batch
from dsim.search.fuzz.target import Target
from dsim_traces.errors import UsageError

# A test that hangs beside a thread that polls ends only here, so this is less than a scenario's.
_MAX_STEPS = 1_000_000
# The steps of threads are slow, and pytest shows nothing of a failure until it is shrunk.
_LEAST_SHRINK_BUDGET = 30_000
_SHRINK_RUNS = 100
# A saved failure is tried under this many schedules, or as many as the test has seeds.
_SCHEDULES = 500

# If set, it is given the test's scenario, and no seeds are run.
BORROWER = pytest.StashKey[Callable[[Callable[..., None]], object]]()


class OrdinaryTests:
    """A plugin. Pytest's own set-up does only what is shared, and its call runs the seeds."""

    def __init__(self) -> None:
        self._sharing = Sharing()
        self._hosted: HostedTest | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        stand_ins = self._stand_ins(item) if selection.is_asked_for(item) else {}
        vars(item).update(stand_ins)
        try:
            return (yield)
        finally:
            self._hosted = None
            for name in stand_ins:
                delattr(item, name)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if self._hosted and (attempt := self._hosted.attempt):
            try:
                return (yield)
            finally:
                attempt.adopt(fixturedef, request)
        if fixturedef.scope == "function":
            return (yield)
        with self._sharing.watching(fixturedef, request):
            return (yield)

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Runs an async test that no other plugin has taken."""
        if self._hosted is None or not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        import asyncio

        names = pyfuncitem._fixtureinfo.argnames
        asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True

    def _stand_ins(self, item: pytest.Item) -> dict[str, Callable[[], object]]:
        if cause := selection.obstacle(item):
            is_marked = any(marker.name == MARKER for marker in item.own_markers)
            if is_marked and hasattr(getattr(item, "obj", None), "hypothesis"):
                return {"runtest": lambda: failing.fail([f"It cannot be simulated: {cause}"])}
            failing.remark(item, f"not simulated, and run as usual: {cause.partition('. ')[0]}")
            return {}
        assert isinstance(item, pytest.Function)
        shared: list[Fixture] = []
        return {
            "setup": lambda: shared.extend(self._sharing.set_up(item)),
            "runtest": lambda: self._run(item, shared),
            "teardown": lambda: None,
        }

    def _run(self, item: pytest.Function, shared: list[Fixture]) -> None:
        __tracebackhide__ = True
        self._hosted = HostedTest(item, self._sharing.review)
        if borrower := item.config.stash.get(BORROWER, None):
            borrower(self._hosted.scenario())
            return
        try:
            _OrdinaryTest(item, self._hosted.scenario(), shared).run()
        except UsageError as error:
            failing.fail(str(error).split("\n"))


class _OrdinaryTest(SeededTest):
    def __init__(
        self, item: pytest.Function, scenario: Callable[..., None], shared: list[Fixture]
    ) -> None:
        marked = Marked.of(item)
        own = [each.kwargs for each in item.own_markers if each.name == MARKER]
        for given in own:
            if given.get("options") or given.get("faults", "none") not in ("none", "adversary"):
                raise UsageError(
                    'options, and faults other than "adversary", are for a test with a parameter '
                    "named sim"
                )
        faults = marked.faults if any("faults" in given for given in own) else ()
        is_limited = any("max_steps" in each.kwargs for each in item.iter_markers(MARKER))
        max_steps = marked.max_steps if is_limited else _MAX_STEPS
        super().__init__(item, marked, Target(scenario, faults=faults, max_steps=max_steps))
        self._shared = shared
        self._passed: int | None = None
        self._error: BaseException | None = None
        self._real_threads = _real_threads()

    def run(self) -> None:
        __tracebackhide__ = True
        item = self._item
        try:
            super().run()
        except pytest.fail.Exception as failure:
            if self._error is None or not item.config.getoption("usepdb"):
                raise
            raise failure.with_traceback(self._error.__traceback__) from None
        if names := self._still_shared():
            item.user_properties.append((SHARED, names))
        for text in self._real_threads:
            failing.remark(item, text)

    def _search(self, seeds: range) -> None:
        __tracebackhide__ = True
        super()._search(seeds)
        self._item.user_properties.append((SEEDS, len(seeds)))

    def _try_seed(self, seed: int, batch: Batch) -> Result:
        __tracebackhide__ = True
        result = super()._try_seed(seed, batch)
        self._passed = seed if self._passed is None else self._passed
        return result

    def _execute(self, run: Run, trace: Path | None = None) -> Result:
        __tracebackhide__ = True
        result = execute(run, trace)
        self._error = error = run.sim.engine.error
        if isinstance(error, pytest.FixtureLookupError):
            raise error
        if result.violations and self._is_expected_to_fail():
            # It needs no trace, and `xfail(raises=...)` needs the exception itself.
            if error is not None:
                raise error
            failing.fail(verdict_lines(result))
        return result

    def _is_expected_to_fail(self) -> bool:
        item = self._item
        return bool(item.stash.get(xfailed_key, None)) and not item.config.getoption("runxfail")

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
        __tracebackhide__ = True
        if self._passed is not None:
            with failing.quietly(self._item):
                again = execute(Run(self._target.recipe(self._passed), drawn=True))
            if spoils_a_search(again):
                self._fail_for_leftovers(result, recipe.seed, self._passed)
        super()._fail(recipe, result, found, flag, replaces, shrinks=shrinks)

    def _most_schedules(self) -> int | None:
        return max(_SCHEDULES, len(self._seeds))

    def _shrink_budget(self, result: Result) -> int:
        wanted = max(_LEAST_SHRINK_BUDGET, _SHRINK_RUNS * result.steps)
        return min(wanted, super()._shrink_budget(result))

    def _fail_for_leftovers(self, result: Result, seed: int, passed: int) -> NoReturn:
        """No seed would repeat this failure in a fresh process, so it gets no trace."""
        failing.fail(
            [
                "UNKNOWN  the test cannot be run twice in one process",
                f"  Seed {passed} passed, and fails when it is run again. Reset what the test",
                f"  changes in a function-scoped fixture. This is how seed {seed} failed:",
                *(f"    {line}" for line in verdict_lines(result)),
                *self._again(f"--dsim-seeds={passed}..{seed + 1}"),
            ]
        )

    def _again(self, flag: str) -> list[str]:
        names = f"; the fixtures {shared}" if (shared := self._still_shared()) else ""
        return [
            *rows("Shared", [f"by all seeds: modules and their globals{names}"]),
            *rows("Note", self._real_threads),
            *rows("Reproduce", [self._command(flag)]),
        ]

    def _still_shared(self) -> str:
        return ", ".join(each.argname for each in self._shared if each.cached_result)

    def _command(self, flag: str) -> str:
        return failing.pytest_command(self._item, "--dsim", flag)

    def _trace_rows(self, trace: Path, run: Run, flag: str) -> list[str]:
        item = self._item
        code = failing.identify(item, item.config.invocation_params.dir)
        given = [failing.typed(item, trace), "--scenario", code]
        step = str(run.sim.engine.log.count)
        return [
            *rows("Unshrunk", [self._command(flag)] if flag.startswith("--dsim-seed") else []),
            *failing.trace_rows(item, trace, code),
            *rows("Debug", [shlex.join(["dsim", "replay", *given, "--until", step, "--pdb"])]),
            *rows("Report", [shlex.join(["dsim", "report", *given, "-o", "failure.zip"])]),
        ]


def _real_threads() -> list[str]:
    names = [
        each.name
        for each in threading.enumerate()
        if each not in (threading.main_thread(), threading.current_thread())
        and not each.name.startswith(("pytest_timeout", "Dummy-"))
    ]
    text = "real threads from before the test run outside the simulation, and no seed orders them"
    return [f"{text}: {', '.join(sorted(names))}"] if names else []

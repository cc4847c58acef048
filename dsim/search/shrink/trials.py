"""Runs candidates, keeps those that fail in the same way, and counts the work."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from time import process_time
from typing import Any, Literal

from dsim.kernel.choices import Recording
from dsim.kernel.engine import MAX_EVENTS_PER_INSTANT
from dsim.runs.runner import Recipe, Result, Run
from dsim.runs.settling import MAX_ATTEMPTS, ONLY_WHEN_COLD, depends_on_caches
from dsim_traces.errors import UsageError
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import typed
from dsim_traces.records import Violation
from dsim_traces.steps import Step
from dsim_verify.consensus.liveness import LIVENESS

# Setting a run up takes about as long as this many steps.
_SET_UP_WORK = 60
_HANG_WORK = 200_000
_LEAST_HANG_S = 2
_SPARE_STEPS = 50_000
# No budget reaches further into a stream than this.
_MAX_DRAWS = 2_000


@dataclass(frozen=True)
class Failure:
    """A run that breaks the property. Its recipe has every option, and the plan itself."""

    recipe: Recipe
    result: Result
    choices: Recording

    @cached_property
    def draws(self) -> Mapping[str, list[float]]:
        """The first draws of each stream, if they were asked for."""
        return self.choices.values()

    @cached_property
    def plan(self) -> tuple[Fault, ...]:
        assert not isinstance(self.recipe.faults, str)
        return tuple(map(typed, self.recipe.faults))


class _Hang(BaseException):
    """A candidate loops without ever finishing a step."""


class Trials:
    def __init__(self, recipe: Recipe, recorded_steps: int | None = None) -> None:
        """Runs `recipe` itself, whose errors are the caller's."""
        results: list[Result] = []
        for _ in range(MAX_ATTEMPTS):
            began = process_time()
            run = Run(recipe)
            if recorded_steps is not None:  # A short trace may ask for a run without end.
                run.sim.engine.max_steps = min(recipe.max_steps, 10 * recorded_steps + _SPARE_STEPS)
            awaited = _noting_awaited(run)
            choices = run.choices.record(0)
            result = run.execute()
            if results[-1:] == [result] or not depends_on_caches(run.sim, surely=False):
                break
            results.append(result)
        if not result.violations and any(each.violations for each in results):
            raise UsageError(f"this trace cannot be shrunk. {ONLY_WHEN_COLD}")
        # Whether the failure is that something did not happen in time.
        self.is_of_progress = any(each.property in awaited for each in result.violations[:1])
        self._hang_s = max(_LEAST_HANG_S, 10 * (process_time() - began))
        plan = tuple(map(dict, run.plan))
        self.original = Failure(replace(recipe, options=run.options, faults=plan), result, choices)
        self.records_draws = False
        self.work = 0
        self.runs = 0
        self._hosts: dict[str, list[str]] = {}
        self._swarm_plans: dict[str, tuple[Fault, ...]] = {}

    def attempt(self, recipe: Recipe, max_steps: int) -> Failure | None:
        recordings: list[Recording] = []

        def prepare(run: Run) -> None:
            recordings.append(run.choices.record(_MAX_DRAWS if self.records_draws else 0))

        result = self._run(recipe, max_steps, prepare)
        if result is None or not self.is_same_failure(result):
            return None
        return Failure(recipe, result, recordings[0]) if result.steps <= max_steps else None

    def is_same_failure(self, result: Result) -> bool:
        if not result.violations or result.ending in ("step limit", "spin"):
            return False
        return identity(result.violations[0]) == identity(self.original.result.violations[0])

    def fault_steps(self, failure: Failure) -> list[Step]:
        steps: list[Step] = []

        def keep(step: Step, *_: object) -> None:
            if step["kind"] == "fault":
                steps.append(step)

        if failure.plan:
            self._run(
                failure.recipe,
                failure.result.steps,
                lambda run: run.sim.engine.log.observers.append(keep),
            )
        return steps

    def hosts(self, recipe: Recipe) -> list[str]:
        """The hosts that boot at the start."""
        if (key := repr(recipe.options)) in self._hosts:
            return self._hosts[key]
        names: dict[str, None] = {}

        def prepare(run: Run) -> None:
            def note(step: Step, *_: object) -> None:
                if step["time"]:
                    run.halt()
                elif "node" in step:
                    names[step["node"]] = None

            run.sim.engine.log.observers.append(note)

        self._run(replace(recipe, faults=()), self.original.result.steps, prepare)
        return self._hosts.setdefault(key, list(names))

    def swarm_plan(self, recipe: Recipe) -> tuple[Fault, ...]:
        """What the original's search draws for these options. The seed is always the original's."""
        return self._drawn_plan(replace(recipe, faults=self.search))

    @cached_property
    def search(self) -> Literal["swarm", "adversary"]:
        if not self.original.plan:
            return "swarm"
        drawn = self._drawn_plan(replace(self.original.recipe, faults="adversary"))
        return "adversary" if drawn == self.original.plan else "swarm"

    def _drawn_plan(self, recipe: Recipe) -> tuple[Fault, ...]:
        if (key := repr((recipe.faults, recipe.options))) not in self._swarm_plans:
            runs: list[Run] = []
            self._run(recipe, 2, runs.append)
            plan = runs[0].sim.fault_plan if runs else ()
            self._swarm_plans[key] = () if isinstance(plan, str) else tuple(map(typed, plan))
        return self._swarm_plans[key]

    def _run(self, recipe: Recipe, max_steps: int, prepare: Callable[[Run], None]) -> Result | None:
        self.runs += 1
        self.work += _SET_UP_WORK
        try:
            run = Run(replace(recipe, max_steps=max_steps))
        except UsageError:
            return None
        prepare(run)
        try:
            with self._watchdog():
                result = run.execute()
        except (UsageError, _Hang):
            return None
        finally:
            self.work += run.sim.engine.log.count
        if result.ending == "spin":
            self.work += MAX_EVENTS_PER_INSTANT // 4
        return result

    @contextmanager
    def _watchdog(self) -> Iterator[None]:
        """No limit on steps ends a loop within one. Only the main thread can have signals."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or not hasattr(signal, "setitimer"):
            yield
            return

        def bark(*_: object) -> None:
            self.work += _HANG_WORK
            raise _Hang

        handler = signal.signal(signal.SIGVTALRM, bark)
        timer = signal.setitimer(signal.ITIMER_VIRTUAL, self._hang_s, self._hang_s)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
            signal.signal(signal.SIGVTALRM, handler or signal.SIG_DFL)


def _noting_awaited(run: Run) -> set[str]:
    """Fills with the names of the properties that ask for progress, as the run declares them."""
    names, declare = {LIVENESS}, run.sim.eventually

    def eventually(name: str, *arguments: Any, **keywords: Any) -> None:
        declare(name, *arguments, **keywords)
        names.add(name)

    run.sim.eventually = eventually  # type: ignore[method-assign]
    return names


def identity(violation: Violation) -> tuple[str, str]:
    """Two exceptions of one type are the same failure only if one line raised both."""
    return violation.property, (violation.traceback or "").rpartition('File "')[2]

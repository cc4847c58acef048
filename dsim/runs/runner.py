"""Runs a scenario once."""

import inspect
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson
import simpy

from dsim.kernel.asserts import removed_asserts
from dsim.kernel.choices import Script
from dsim.kernel.engine import DEFAULT_MAX_STEPS, MAX_EVENTS_PER_INSTANT
from dsim.kernel.exceptions import summary, user_traceback
from dsim.kernel.mistakes import FEW_MICROSECONDS, located, refuse_if_mistake
from dsim.kernel.scenario import Scenario
from dsim.kernel.simulation import FaultPlan, Simulation
from dsim.kernel.stats import collect_stats
from dsim.kernel.streams import DEFAULT_GENERATOR
from dsim.kernel.units import names_a_unit
from dsim.patching.every_run import patched_for
from dsim.patching.lingering import many_runs
from dsim.patching.logging import LOGGING
from dsim.patching.notebook_streams import shielding_notebook_streams
from dsim.runs.display import Displayable, noting_origin
from dsim.runs.hash_seed import fixing_hash_seed
from dsim.runs.loading import BUILT_IN, Source, load_scenario
from dsim.runs.recording import Recording, recordable_options
from dsim.runs.settling import MAX_ATTEMPTS, ONLY_WHEN_COLD, depends_on_caches
from dsim.runtimes.programs.echo import Echo
from dsim.version import VERSION
from dsim_traces.errors import UsageError
from dsim_traces.overwriting import refuse_to_overwrite
from dsim_traces.reader import flaw_in_choices
from dsim_traces.records import (
    MAX_SEED,
    Branch,
    Ending,
    Header,
    Verdict,
    Violation,
)
from dsim_traces.steps import Json
from dsim_verify.findings import Findings

FilePath = str | os.PathLike[str]
# "none", "swarm", "adversary", the path of a plan, or the faults themselves.
Faults = FilePath | Sequence[Json]


class SetUpError(UsageError):
    """The scenario raised an exception before the run began."""


@dataclass(frozen=True)
class Recipe:
    """All that decides a run."""

    scenario: Scenario
    seed: int = 0
    options: Mapping[str, object] = field(default_factory=dict)
    faults: FaultPlan = ()
    generator: str = DEFAULT_GENERATOR
    max_steps: int = DEFAULT_MAX_STEPS
    # What stands in for the first draws of the streams of these names.
    draws: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    # What stands in for the strategies of the schedulers with these labels.
    picks: Mapping[str, Script] = field(default_factory=dict)
    # In order of their steps. `draws` and `picks` apply only up to the first.
    branches: tuple[Branch, ...] = ()


@dataclass(frozen=True)
class Result(Displayable):
    verdict: Verdict
    hash: str
    steps: int
    time: float
    violations: tuple[Violation, ...]
    stats: Mapping[str, Json]
    ending: Ending
    checked: tuple[str, ...]
    # Why the verdict is `unknown`, and anything else that the user should know.
    warnings: tuple[str, ...]
    # The properties that `ok` says nothing about, each with what it needs.
    unchecked: Mapping[str, str]
    # The `sometimes` properties that held at some point, and the others.
    reached: tuple[str, ...]
    unreached: tuple[str, ...]
    # Internal. The two causes of `unknown`, as in Findings. The reasons lead `warnings` too.
    unexercised: Mapping[str, str] = field(default_factory=dict)
    undecided: tuple[str, ...] = ()
    _recipe: Recipe | None = field(default=None, compare=False, repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "ok"

    def assert_ok(self) -> None:
        """Fails a test, with a description of the run, unless the verdict is `ok`."""
        __tracebackhide__ = True
        if self.verdict != "ok":
            from dsim.runs.failure_text import describe_failure

            raise AssertionError(describe_failure(self, self._recipe))

    def __getstate__(self) -> dict[str, object]:
        """Few scenarios can be pickled."""
        return {**vars(self), "_recipe": None}


@noting_origin
@fixing_hash_seed(position=0)
def run(
    scenario: Source,
    *,
    seed: int = 0,
    options: Mapping[str, object] | None = None,
    faults: Faults = "none",
    trace: FilePath | None = None,
    generator: str = DEFAULT_GENERATOR,
    max_steps: int = DEFAULT_MAX_STEPS,
) -> Result:
    """Runs a scenario, checking it as it goes, and records it if `trace` names a file."""
    loaded = load_scenario(scenario, options or ())
    refuse_to_overwrite(trace, [scenario, faults, *(options or {}).values()])
    given = loaded.read_files(options or {})
    recipe = Recipe(loaded, seed, given, fault_plan(faults), generator, max_steps)
    # A caller's own function may count on being called once, unless a trace must replay.
    repeats = trace is not None or not callable(scenario)
    result = run_settled(recipe, trace, shows_output=True, repeats=repeats)
    return result if result.verdict == "ok" else replace(result, _recipe=recipe)


@many_runs()
@shielding_notebook_streams()
def run_settled(
    recipe: Recipe,
    trace: FilePath | None = None,
    *,
    drawn: bool = False,
    shows_output: bool = False,
    repeats: bool = True,
    wanted_hash: str | None = None,
) -> Result:
    """Runs a recipe until two runs in a row agree, if libraries' caches could make them differ.

    The last run counts, unless only an earlier one found a violation. With `wanted_hash`, the
    first run that has that hash counts.
    """
    kept: tuple[Result, Echo] | None = None
    last_hash = None
    with ExitStack() as stack:
        for attempt in range(MAX_ATTEMPTS):
            path = trace
            if trace is not None and attempt:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dsim-"))
                path = Path(folder, Path(trace).name)
            again, echo = Run(recipe, drawn=drawn), Echo(is_first=not attempt, may_repeat=repeats)
            if shows_output:
                again.sim.engine.slots.put(Echo, echo)
            try:
                result = again.execute(path)
            except BaseException:
                echo.release()
                raise
            if kept is None or result.violations or not kept[0].violations:
                if kept and trace and path and result != kept[0]:
                    shutil.copyfile(path, trace)
                kept = result, echo
            is_unsure = depends_on_caches(again.sim, surely=wanted_hash is None)
            if result.hash in (last_hash, wanted_hash) or not (repeats and is_unsure):
                break
            last_hash = result.hash
    assert kept is not None
    kept[1].release()
    if kept[0] is result:
        return result
    return replace(kept[0], warnings=(*kept[0].warnings, ONLY_WHEN_COLD))


def fault_plan(faults: Faults) -> FaultPlan:
    if faults == "swarm":
        return "swarm"
    if faults == "adversary":
        return "adversary"
    if faults == "none":
        return ()
    from dsim_traces.plans.reading import plan_from, read_plan

    if isinstance(faults, str) and faults.isalpha() and not os.path.lexists(faults):
        raise UsageError(
            f'{faults}: cannot be read, as there is no such file. Faults are "none", "swarm", '
            '"adversary" or the path of a plan'
        )
    return read_plan(faults) if isinstance(faults, str | os.PathLike) else plan_from(faults)


class Run:
    """One run. Observers can be added to `sim` before it is executed."""

    def __init__(self, recipe: Recipe, *, drawn: bool = False) -> None:
        if type(recipe.seed) is not int or abs(recipe.seed) > MAX_SEED:
            raise UsageError(f"a seed is a whole number up to 2**53, not {recipe.seed!r}")
        if flaw := flaw_in_choices(recipe.picks, recipe.branches):
            raise UsageError(flaw)
        self.recipe = recipe
        self.options = recipe.scenario.resolve(recipe.options)
        self.sim = Simulation(recipe.seed, generator=recipe.generator)
        self.sim.fault_plan = recipe.faults
        self.sim.is_drawn = drawn
        self.choices = self.sim.choices
        self.choices.follow(recipe.draws, recipe.picks, recipe.branches)
        self.sim.engine.max_steps = recipe.max_steps
        self.sim.uses_units = names_a_unit(recipe.scenario.function) or any(
            each.kind == "duration" for each in recipe.scenario.parameters.values()
        )

    def execute(self, trace: FilePath | None = None) -> Result:
        recording = None if trace is None else Recording(trace, self.sim.engine.log, self.header)
        properties = self.sim.engine.properties
        if properties.held is None:
            properties.second_run = self._second_run
        # Predicates, stats and `finally` blocks are the user's code too, and run after the steps.
        with patched_for(self.sim, self._globals()):
            try:
                with LOGGING:
                    self._simulate()
                result = self._result()
                if recording:
                    recording.finish(result)
                return result
            except SystemExit as error:
                raise located("sys.exit() was called while the run was checked", error) from error
            except UsageError as error:
                if type(error) is not UsageError:
                    raise
                raise located(str(error), error) from error
            finally:
                properties.second_run = None
                if recording:
                    recording.abandon()
                self.sim.engine.dismantle()

    def halt(self) -> None:
        """Abandons the run after the open step, with no bearing on the verdict."""
        engine = self.sim.engine
        if engine.ending != "violation":
            engine.ending = "halted"

    @property
    def plan(self) -> tuple[Json, ...]:
        """The faults themselves, once the scenario has set the run up."""
        plan = self.sim.fault_plan
        return () if isinstance(plan, str) else plan

    def header(self) -> Header:
        """Complete once the scenario has set the run up."""
        recipe = self.recipe
        return Header(
            scenario=recipe.scenario.name,
            revision=recipe.scenario.revision,
            seed=recipe.seed,
            generator=recipe.generator,
            options=recordable_options(recipe.scenario, self.options),
            faults=self.plan,
            checks=tuple(self.sim.engine.properties.checks),
            max_steps=recipe.max_steps,
            versions={
                "dsim": VERSION,
                "python": "{}.{}".format(*sys.version_info),
                "simpy": simpy.__version__,
                "orjson": orjson.__version__,
                **self.sim.versions,
            },
            draws=recipe.draws,
            picks=recipe.picks,
            branches=recipe.branches,
            own_units=self.sim.own_units,
        )

    def stats(self) -> dict[str, Json]:
        return collect_stats(self.sim.stat_sources).values

    def _globals(self) -> dict[str, Any]:
        function = inspect.unwrap(self.recipe.scenario.function)
        return getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})

    def _second_run(self, watched: Container[int] | None) -> Mapping[int, int] | None:
        """See `properties.SecondRun`."""
        log, again = self.sim.engine.log, Run(self.recipe, drawn=self.sim.is_drawn)
        engine = again.sim.engine
        held: dict[int, int] = {}
        engine.properties.watched, engine.properties.held = watched, held
        engine.stops_at_violation = False
        reached = []

        def halt_at_same_step(_: object, __: bytes, digest: bytes) -> None:
            if engine.log.count == log.count:
                reached.append(digest)
                again.halt()

        engine.log.observers.append(halt_at_same_step)
        again.execute()
        return held if reached == [log.digest] else None

    def _simulate(self) -> None:
        engine = self.sim.engine
        try:
            self.recipe.scenario.function(self.sim, **self.options)
        except (UsageError, KeyboardInterrupt):
            raise
        except BaseException as error:
            if engine.advancing:  # It came from dsim, through the scenario's own sim.run().
                raise
            refuse_if_mistake(error)
            if not engine.started and not isinstance(error, AssertionError):
                raise SetUpError(
                    f"{self.recipe.scenario.name} could not set the run up: "
                    f"{summary(error)}\n{user_traceback(error)}"
                ) from error
            if engine.ending in (None, "stopped"):
                engine.fail(error, "resume")
        # A scenario that called sim.run() has decided for itself when the run is over.
        if not engine.started:
            engine.advance()
            return
        properties = engine.properties
        if engine.advancing:
            properties.doubt("The scenario caught an error of dsim's from sim.run(). Let it pass.")
        elif engine.ending in (None, "stopped"):
            for what in engine.never_run():
                properties.doubt(
                    f"After the last sim.run(), {what}, and nothing came of it. "
                    "Call sim.run() again, or do this before it."
                )
            properties.test_late_invariants(engine.log.count, engine.now)
        engine.take_over()

    def _result(self) -> Result:
        engine = self.sim.engine
        properties = engine.properties
        ending: Ending = engine.ending or "idle"
        if ending in ("idle", "stopped"):
            # A scenario that calls sim.run(until) ends the run with things left to happen.
            idle = ending == "idle" and self.sim.peek() == math.inf
            for hook in engine.at_end:
                hook(idle)
            properties.conclude(engine.log.count, engine.now, idle=idle)
        findings = properties.finish() + self._limits_met(ending)
        if self.recipe.scenario.name not in BUILT_IN:
            findings += removed_asserts(self._globals())
        stats = collect_stats(self.sim.stat_sources)
        # A run that was cut short may well lack what its figures are made from.
        if ending in ("idle", "stopped"):
            findings += Findings(undecided=tuple(stats.errors), warnings=tuple(stats.left_out))
        else:
            findings += Findings(warnings=(*stats.errors, *stats.left_out))
        violations = tuple(
            each if each.time is None else replace(each, time=self.sim.shown_time(each.time))
            for each in findings.violations
        )
        if 0 < self.sim.longest_float_delay <= FEW_MICROSECONDS and not self.sim.warned_of_seconds:
            self.sim.warnings.append(
                f"No delay that is a float was over {FEW_MICROSECONDS} microseconds. "
                "If they are seconds, write round(seconds * dsim.SECOND)."
            )
        warnings = (*findings.reasons, *findings.warnings, *self.sim.warnings)
        return Result(
            verdict=findings.verdict,
            hash=engine.log.digest.hex(),
            steps=engine.log.count,
            time=self.sim.shown_time(engine.now),
            violations=violations,
            stats=stats.values,
            ending=ending,
            checked=findings.checked,
            warnings=tuple(dict.fromkeys(warnings)),
            unchecked=dict(findings.unchecked),
            reached=tuple(name for name, held in properties.reached.items() if held),
            unreached=tuple(name for name, held in properties.reached.items() if not held),
            unexercised=dict(findings.unexercised),
            undecided=findings.undecided,
        )

    def _limits_met(self, ending: Ending) -> Findings:
        if ending == "step limit":
            reason = (
                f"The run reached its limit of {self.recipe.max_steps:,} steps. "
                "End it with sim.stop(), or raise --max-steps."
            )
            return Findings(undecided=(reason,))
        if ending == "stopped" and self.sim.engine.log.count == 1 and self.sim.peek() < math.inf:
            reason = (
                "sim.stop() was called while the run was set up, so nothing ran. "
                "To stop later, write sim.timer(delay, sim.stop)."
            )
            return Findings(undecided=(reason,))
        if ending == "spin":
            reason = (
                f"The run spins without advancing time: over {MAX_EVENTS_PER_INSTANT:,} events at "
                f"t = {self.sim.time_text(self.sim.now)}. "
                "Look for a loop that waits for no time at all."
            )
            return Findings(undecided=(reason,))
        # Where all is drawn, drawn faults are the default, so nobody asked for them.
        is_default = self.sim.is_drawn and isinstance(self.recipe.faults, str)
        if self.recipe.faults and not is_default and not self.sim.has_network:
            return Findings(warnings=("The scenario has no Network, so no faults were injected.",))
        return Findings()

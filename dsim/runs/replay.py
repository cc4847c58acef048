"""Runs a trace's recipe again, and compares every step."""

import os
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from dsim.patching.notebook_streams import shielding_notebook_streams
from dsim.runs.hash_seed import fixing_hash_seed, is_script
from dsim.runs.loading import BUILT_IN, load_scenario
from dsim.runs.runner import FilePath, Recipe, Result, Run, run_settled
from dsim.runs.settling import MAX_ATTEMPTS, depends_on_caches, uses_processes, uses_threads
from dsim.runtimes.programs.echo import Echo
from dsim_traces.difference import Difference
from dsim_traces.errors import UsageError
from dsim_traces.reader import TraceReader
from dsim_traces.records import Header
from dsim_traces.source import ORIGINAL_SUFFIX, Source
from dsim_traces.steps import Step

ScenarioSource = FilePath | Callable[..., object] | None

_SPARE_STEPS = 1_000


class ScenarioUnavailableError(UsageError):
    """Today's code has no scenario that takes this trace's recipe."""


@dataclass(frozen=True)
class Replay:
    result: Result
    difference: Difference | None
    notes: tuple[str, ...]

    @property
    def verdict(self) -> str:
        return "diverged" if self.difference else self.result.verdict

    def __bool__(self) -> bool:
        return self.verdict == "ok"


def recipe_of(header: Header, scenario: ScenarioSource) -> Recipe:
    """A trace is untrusted, so no code is run on its word alone but a built-in scenario."""
    if scenario is None and header.scenario not in BUILT_IN:
        form = "script.py" if is_script(header.scenario) else "file.py:function"
        raise UsageError(
            f"this trace was recorded from {header.scenario}, and dsim runs no code that a "
            f"trace names. Name it yourself, with --scenario path/to/{form}"
        )
    if is_script(scenario) and not is_script(header.scenario):
        raise UsageError(
            f"this trace was recorded from {header.scenario}, which is no script. "
            "Name the function too: --scenario path/to/file.py:function"
        )
    try:
        loaded = load_scenario(scenario or header.scenario, header.options)
        loaded.resolve(header.options)
    except UsageError as error:
        raise ScenarioUnavailableError(str(error)) from None
    return Recipe(
        loaded,
        header.seed,
        header.options,
        header.faults,
        header.generator,
        header.max_steps,
        header.draws,
        header.picks,
        header.branches,
    )


@fixing_hash_seed()
def replay(trace: FilePath, *, scenario: ScenarioSource = None, until: int | None = None) -> Replay:
    """Runs a trace again, up to the step `until`. A scenario of your own has to be given."""
    return replay_with(None, trace, scenario, until)


@shielding_notebook_streams()
def replay_with(
    prepare: Callable[[Run], None] | None,
    trace: FilePath,
    scenario: ScenarioSource,
    until: int | None = None,
) -> Replay:
    """`prepare` is given each run before it starts.

    There are several only if threads met libraries, whose caches were full when it was recorded.
    """
    # Path.is_file raises on a name that is too long, which the reader has better words for.
    can_reread = os.path.isfile(os.fspath(trace).removesuffix(ORIGINAL_SUFFIX))  # noqa: PTH113
    recipe, warm_hash = None, ""
    furthest: tuple[Difference, Result, Run, Echo] | None = None
    for attempt in range(MAX_ATTEMPTS):
        with Source(trace) as source:
            reader = TraceReader(source, partial=True)
            recipe = recipe or recipe_of(reader.header, scenario)
            if is_script(scenario) and not can_reread:
                run_settled(recipe)
            run = Run(recipe)
            comparison = _Comparison(reader, run, until)
            echo = run.sim.engine.slots.put(Echo, Echo(is_first=not attempt, may_repeat=True))
            if prepare:
                prepare(run)
            result = run.execute()
            difference = comparison.finish()
        if difference and (furthest is None or difference.step >= furthest[0].step):
            furthest = difference, result, run, echo
        if not (difference and can_reread and depends_on_caches(run.sim, surely=False)):
            break
        # The comparison has stopped that run early, and this one fills the rest of the caches.
        longest = min(recipe.max_steps, 2 * reader.steps_read + _SPARE_STEPS)
        last_hash, warm_hash = warm_hash, Run(replace(recipe, max_steps=longest)).execute().hash
        if warm_hash == last_hash:
            break
    if difference and furthest:
        # An attempt that differed sooner did so through what other runs had, or had not, left.
        difference, result, run, echo = furthest
    echo.release()
    if until is not None and until > reader.steps_read:
        raise UsageError(f"--until is {until:,}, and the trace has {reader.steps_read:,} steps")
    notes = _why_it_differs(reader.header, run) if difference else _remarks(reader, result, until)
    return Replay(result, difference, tuple(notes))


class _Comparison:
    """Keeps one recorded step ahead of the run, so as to stop it at the recorded length."""

    def __init__(self, reader: TraceReader, run: Run, until: int | None) -> None:
        self._reader = reader
        self._run = run
        self._engine = run.sim.engine
        self._until = until
        self._bodies = reader.bodies()
        self._next = next(self._bodies, None)
        self._difference: Difference | None = None
        self._done = False
        self._first_unrecorded: Step | None = None
        if self._next is None and reader.cut_short:
            raise reader.cut_short
        # Verdicts are outside the chain: today's checkers may object sooner than those of then.
        self._engine.stops_at_violation = False
        self._engine.log.observers.append(self._compare)

    def finish(self) -> Difference | None:
        if not self._done and self._next is not None:
            self._differ(self._reader.steps_read, None)
        footer, log = self._reader.footer, self._engine.log
        whole = footer.whole_run if footer and not (self._difference or self._until) else None
        if whole and whole.hash != log.digest.hex():
            self._differ(self._reader.steps_read + 1, self._first_unrecorded)
        deque(self._bodies, maxlen=0)  # An altered file is refused, wherever the run stopped.
        return self._difference

    def _compare(self, step: Step, body: bytes, _: bytes) -> None:
        if self._done:
            return
        if self._next is None and (footer := self._reader.footer) and footer.whole_run:
            # These steps are known only by the hash of the last.
            self._first_unrecorded = self._first_unrecorded or step
            whole = footer.whole_run
            if step["step"] > whole.steps:
                self._run.halt()
            elif step["step"] == whole.steps and whole.ending not in ("idle", "stopped"):
                self._done = True
                self._engine.end(whole.ending)
            return
        if body != self._next:
            self._differ(step["step"], step)
            return
        self._next = next(self._bodies, None)
        footer = self._reader.footer
        if self._next is None and footer and footer.whole_run and step["step"] != self._until:
            return
        if self._next is None and footer and footer.ending in ("idle", "stopped"):
            self._done = step["step"] == self._until  # Otherwise it must end by itself.
        elif self._next is None and footer:
            self._done = True
            self._engine.end(footer.ending)
        elif self._next is None or step["step"] == self._until:
            self._done = True
            self._run.halt()

    def _differ(self, number: int, step: Step | None) -> None:
        recorded = None if self._next is None else self._reader.parse(self._next)
        if step is not None and self._reader.header.own_units:
            step = {**step, "time": float(step["time"])}
        self._difference = Difference(number, recorded, step)
        self._done = True
        self._run.halt()


def _why_it_differs(header: Header, run: Run) -> list[str]:
    today = run.header()
    if header.revision != today.revision:
        return [
            f"The trace has revision {header.revision} of {header.scenario}, and today's is "
            f"{today.revision}, whose steps differ. It still verifies, and --rerun tries its "
            "seed, options and faults on today's code."
        ]
    if header.versions.get("dsim") == "0.1.0" and uses_processes(run.sim):
        return [
            "dsim 0.1.0 recorded this trace, with its own copies of asyncio's connections and "
            "executor, and a time.sleep() that returned at once. Today Python's own code runs on "
            "simulated sockets and threads, so a host that uses any of these takes other steps. "
            "The trace still verifies, and --rerun tries its seed, options and faults on today's "
            "code.",
            "If no host uses them, then either the code has changed, or it is not deterministic.",
        ]
    python = header.versions.get("python")
    if uses_threads(run.sim) and python not in (None, today.versions["python"]):
        return [
            f"The trace was recorded on Python {python}, and this is {today.versions['python']}. "
            "Threads lose their turn at instructions, which differ between versions, so replay it "
            f"on Python {python}. On this one, --rerun looks for the same failure."
        ]
    versions = [
        f"It was recorded with {tool} {version}, and this is {today.versions[tool]}."
        for tool, version in header.versions.items()
        if today.versions.get(tool, version) != version
    ]
    return ["Either the code has changed, or it is not deterministic.", *versions]


def _remarks(reader: TraceReader, result: Result, until: int | None) -> list[str]:
    if reader.footer is None:
        return [f"{reader.cut_short}. Only its whole steps were replayed."]
    found = {violation.property for violation in result.violations}
    return [
        f'The trace records a violation of "{violation.property}" that today\'s checks do not find.'
        for violation in reader.footer.violations
        if violation.property not in found and (until is None or until >= violation.step)
    ]

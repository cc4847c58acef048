"""The description of a failed run that a test shows: what broke, where, and what led up to it."""

import linecache
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dsim.patching.ownership import is_machinery
from dsim.runs.exercise import spoils_a_search
from dsim.runs.runner import Recipe, Result, Run
from dsim_traces.errors import UsageError
from dsim_traces.key_steps import KeySteps
from dsim_traces.plans.text import describe
from dsim_traces.printable import printable_line
from dsim_traces.steps import Effect, Json, Step
from dsim_traces.violations import violation_lines

UNSTEADY = "A second run was not the same. State may be left over from one run to the next."

_STEPS_SHOWN = 16
_FAULTS_SHOWN = 8
_MAX_WIDTH = 160


@dataclass
class FailureObserver:
    """Notes what a `Result` lacks. That slows a run, so only a failure's second run has one."""

    run: Run
    steps: KeySteps = field(default_factory=KeySteps)
    # The files and lines at which each property was declared.
    places: dict[str, dict[tuple[str, int], None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sim = self.run.sim
        sim.engine.log.observers.append(lambda step, *_: self.steps.add(step))
        for method in "always", "eventually":
            setattr(sim, method, self._noting(getattr(sim, method)))

    def _noting(self, declare: Callable[..., None]) -> Callable[..., None]:
        def noted(name: str, *arguments: Any, **keywords: Any) -> None:
            declare(name, *arguments, **keywords)
            frame = sys._getframe(1)
            if not is_machinery(frame):
                self.places.setdefault(name, {})[frame.f_code.co_filename, frame.f_lineno] = None

        return noted


def describe_failure(result: Result, recipe: Recipe | None) -> str:
    """For `assert_ok`. Runs `recipe` again to see its steps."""
    if not spoils_a_search(result):
        _discard_hypothesis_example()
    if recipe is None:
        return printable(verdict_lines(result))
    failure_observer = FailureObserver(Run(recipe))
    try:
        is_steady = failure_observer.run.execute().hash == result.hash
    except UsageError:
        is_steady = False
    if not is_steady:
        return printable([*verdict_lines(result), f"  {UNSTEADY}"])
    return printable(failure_lines(result, failure_observer))


def _discard_hypothesis_example() -> None:
    """Hypothesis is a search too. It fails a test by itself if every example is discarded.

    Otherwise it would shrink each real failure to a run in which nothing happens.
    """
    hypothesis = sys.modules.get("hypothesis")
    if hypothesis is not None and hypothesis.currently_in_test_context():
        hypothesis.reject()


def failure_lines(result: Result, failure_observer: FailureObserver) -> list[str]:
    run = failure_observer.run
    recipe, plan = run.recipe, run.sim.fault_plan
    faults = [] if isinstance(plan, str) else [describe(fault) for fault in plan[:_FAULTS_SHOWN]]
    if not isinstance(plan, str) and len(plan) > _FAULTS_SHOWN:
        faults.append(f"and {len(plan) - _FAULTS_SHOWN:,} more")
    parameters = recipe.scenario.parameters
    options = [f"{name}={parameters[name].text(value)}" for name, value in run.options.items()]
    replaced = ", with some draws replaced" if recipe.draws else ""
    replaced += ", with a scripted order of tasks" if recipe.picks else ""
    replaced += "".join(f", then {each.seed} after step {each.after:,}" for each in recipe.branches)
    steps = _key_steps(result, failure_observer)
    return [
        *verdict_lines(result, failure_observer),
        *rows("Seed", [f"{recipe.seed}{replaced}"]),
        *rows("Options", [_cut(", ".join(options))] if options else []),
        *rows("Faults", faults),
        "  Last steps:",
        *(line for step in steps for line in _step_lines(step, run.sim.time_text)),
    ]


def _key_steps(result: Result, failure_observer: FailureObserver) -> list[Step]:
    """Evidence from long before the end takes one more run, which knows what to keep."""
    violation, steps = next(iter(result.violations), None), failure_observer.steps
    if violation and steps.lacks(violation):
        again = FailureObserver(Run(failure_observer.run.recipe), KeySteps(violation))
        with suppress(UsageError):
            if again.run.execute().hash == result.hash:
                steps = again.steps
    return steps.chosen(violation, _STEPS_SHOWN if violation else _STEPS_SHOWN // 2)


def verdict_lines(result: Result, failure_observer: FailureObserver | None = None) -> list[str]:
    if not result.violations:
        return [f"UNKNOWN  {result.warnings[0]}" if result.warnings else "UNKNOWN"]
    violation = result.violations[0]
    places = failure_observer.places.get(violation.property, {}) if failure_observer else {}
    lines = violation_lines(violation)
    for file, line in list(places)[:3]:
        source = linecache.getline(file, line).strip()
        lines += [f"    declared at {nearby_path(file)}:{line}", f"      {source}"]
    return lines + [f"  Also violated: {other.property}" for other in result.violations[1:4]]


def rows(label: str, texts: Sequence[str]) -> list[str]:
    return [f"  {'' if n else label + ':':<11} {text}" for n, text in enumerate(texts)]


def printable(lines: Iterable[str]) -> str:
    """Each stays one line of plain text, whatever the user's names and payloads hold."""
    return "\n".join(map(printable_line, lines))


def nearby_path(path: str | Path, start: Path | None = None) -> str:
    """Relative if it is under `start`, which is the current folder unless given."""
    path, start = Path(path), start or Path.cwd()
    text = str(path.relative_to(start) if path.is_relative_to(start) else path)
    return f".{os.sep}{text}" if text.startswith(("-", "@", "~")) else text


def _step_lines(step: Step, time_text: Callable[[float], str]) -> list[str]:
    words = [step["kind"]]
    if "message" in step:
        words.append(f"#{step['message']}")
    if "from" in step:
        words.append(f"from {step['from']}")
    if "fault" in step:
        words.append(describe(step["fault"]))
    words += [step.get("name", ""), f"({step['reason']})" if "reason" in step else ""]
    where = step.get("node") or step.get("process") or "-"
    head = f"  {step['step']:>7,}  {time_text(step['time']):>12}  {where:<8}  "
    effects = [_effect_text(effect) for effect in step["effects"][:3]]
    if len(step["effects"]) > 3:
        effects.append(f"and {len(step['effects']) - 3:,} more")
    lines = [head + " ".join(filter(None, words)), *(" " * 37 + text for text in effects)]
    return [_cut(line) for line in lines]


def _effect_text(effect: Effect) -> str:
    if "event" in effect:
        fields = (f" {name}={_text(value)}" for name, value in effect.items() if name != "event")
        return f"event {effect['event']}{''.join(fields)}"
    if "send" in effect:
        lost = f" (lost: {effect['lost']})" if "lost" in effect else ""
        return f"send #{effect['send']} to {effect['to']}{lost}: {_text(effect['payload'])}"
    return f"raised {effect['raised']}"


def _text(value: Json) -> str:
    match value:
        case {"$tuple": items}:
            return f"({', '.join(map(_text, items))})"
        case {"$": name, **fields}:
            return f"{name}({', '.join(f'{key}={_text(item)}' for key, item in fields.items())})"
        case dict():
            return f"{{{', '.join(f'{key!r}: {_text(item)}' for key, item in value.items())}}}"
        case list() | tuple():
            return f"[{', '.join(map(_text, value))}]"
    return repr(value)


def _cut(text: str) -> str:
    return text if len(text) <= _MAX_WIDTH else text[: _MAX_WIDTH - 3] + "..."

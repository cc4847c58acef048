"""dsim shrink"""

from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.flags import CodeOption, JsonFlag, StepBudgetOption, TraceArgument
from dsim.cli.text.run_summary import keeping_output_clean
from dsim.cli.text.terminal import command, say, say_json, warn

if TYPE_CHECKING:
    from dsim.search.shrink import Shrunk

_FAULTS_SHOWN = 12
_THREADS = "threads "


def shrink(
    trace: TraceArgument,
    output: Annotated[
        str, typer.Option("--out", "-o", metavar="OUT", help="The smaller trace; .gz packs it.")
    ],
    scenario: CodeOption = None,
    step_budget: StepBudgetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a smaller trace that breaks the same property.

    Example: dsim shrink failure.jsonl.gz -o small.jsonl
    """
    from dsim.cli.text.fuzz_progress import progress_line
    from dsim.search.shrink import DEFAULT_BUDGET
    from dsim.search.shrink.files import shrink_trace
    from dsim_traces.violations import violation_json

    with keeping_output_clean(as_json), progress_line() as show:
        shrunk, notes = shrink_trace(
            trace,
            output,
            scenario,
            step_budget or DEFAULT_BUDGET,
            lambda text: show(f"Shrinking: {text}. Ctrl-C saves the smallest so far."),
        )
    if as_json:
        say_json(
            {
                "property": shrunk.result.violations[0].property,
                "steps_before": shrunk.original_result.steps,
                "steps": shrunk.result.steps,
                "faults_before": len(shrunk.original.faults),
                "faults": len(shrunk.recipe.faults),
                "switches": _switches(shrunk),
                "seed": shrunk.recipe.seed,
                "hash": shrunk.result.hash,
                "violations": [violation_json(each) for each in shrunk.result.violations],
                "runs": shrunk.runs,
                "stop": shrunk.stop,
                "trace": output,
            }
        )
    else:
        code = ["--scenario", scenario] if scenario else []
        say(*story_lines(shrunk), f"  Reproduce:  {command('replay', output, *code)}")
    warn(*notes)
    if shrunk.stop == "interrupted":
        warn(f"Interrupted. {output} has the smallest so far.")
        raise KeyboardInterrupt


def _switches(shrunk: "Shrunk") -> int | None:
    """How often a thread goes next that would not by default. None if there are no threads."""
    scripts = [it for label, it in shrunk.recipe.picks.items() if label.startswith(_THREADS)]
    return sum(map(len, scripts)) if scripts else None


def _has_tasks(shrunk: "Shrunk") -> bool:
    return any(not label.startswith(_THREADS) for label in shrunk.recipe.picks)


def story_lines(shrunk: "Shrunk") -> list[str]:
    """What changed, the faults that are left, and the violation."""
    from dsim_traces.plans.text import describe
    from dsim_traces.violations import violation_lines

    old, new = shrunk.original, shrunk.recipe
    changes = [
        f"{name} {parameter.text(old.options[name])} -> {parameter.text(new.options[name])}"
        for name, parameter in new.scenario.parameters.items()
        if old.options[name] is not new.options[name] and old.options[name] != new.options[name]
    ]
    switches = _switches(shrunk)
    picks = sum(map(len, new.picks.values())) - (switches or 0)
    draws = [draw for stream in new.draws.values() for draw in stream]
    sentences = [describe(fault) for fault in new.faults[:_FAULTS_SHOWN]]  # type: ignore[arg-type]
    if len(new.faults) > _FAULTS_SHOWN:
        sentences.append(f"and {len(new.faults) - _FAULTS_SHOWN:,} more")
    rows = [
        ("options", ", ".join(changes)),
        ("seed", f"{old.seed} -> {new.seed}" if old.seed != new.seed else ""),
        ("draws", f"{len(draws):,} replaced, {draws.count(0):,} by zero" if draws else ""),
        ("switches", "" if switches is None else f"{switches:,} left between threads"),
        ("picks", f"{picks:,} out of the default order" if _has_tasks(shrunk) else ""),
        *(("" if number else "faults", text) for number, text in enumerate(sentences)),
    ]
    limit = ", when the budget ran out" if shrunk.stop == "budget" else ""
    return [
        f"{new.scenario.name}: {shrunk.original_result.steps:,} -> {shrunk.result.steps:,} steps, "
        f"{len(old.faults):,} -> {len(new.faults):,} faults, after {shrunk.runs:,} runs{limit}",
        *(f"  {label:<10} {text}" for label, text in rows if text),
        *violation_lines(shrunk.result.violations[0]),
    ]

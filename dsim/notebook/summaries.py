"""A result as the text that its command prints, without the commands to paste."""

import inspect
from typing import TYPE_CHECKING, Any

from dsim.notebook.verification import CheckedFile, Verification
from dsim.runs.display import Call, Displayable
from dsim_traces.printable import printable_line

if TYPE_CHECKING:
    from dsim.search.shrink.api import ShrinkResult

MAX_LINES = 60
MAX_WIDTH = 300


def summary(result: Displayable) -> str:
    lines = _lines(result)
    if len(lines) > MAX_LINES:
        half = MAX_LINES // 2
        lines[half:-half] = [f"  ... {len(lines) - MAX_LINES:,} more lines ..."]
    cut = (line if len(line) <= MAX_WIDTH else f"{line[:MAX_WIDTH]}..." for line in lines)
    return "\n".join(map(printable_line, cut))


def origin_of(result: Displayable) -> Call | CheckedFile | None:
    """A result that was copied or pickled has none."""
    return getattr(result, "_origin", None)


def arguments_of(call: Call) -> dict[str, Any]:
    bound = inspect.signature(call.function).bind(*call.arguments, **call.keywords)
    bound.apply_defaults()
    return bound.arguments


def _lines(result: Displayable) -> list[str]:
    origin = origin_of(result)
    if isinstance(result, Verification):
        from dsim.cli.text.verification import verification_lines

        name = origin.path if isinstance(origin, CheckedFile) else "The file"
        return [*verification_lines(name, result), *(f"  {text}" for text in result.warnings)]
    # These load SimPy, which checking a file does not.
    from dsim.cli.text.fuzz_summary import outcome_lines
    from dsim.cli.text.run_summary import result_lines
    from dsim.runs.runner import Result
    from dsim.search.fuzz.search import FuzzResult

    given = arguments_of(origin) if isinstance(origin, Call) else {}
    name = _name(given.get("scenario"))
    if isinstance(result, Result):
        return result_lines(f"{name}, seed {given['seed']}" if given else "A run", result)
    if isinstance(result, FuzzResult):
        runs = f"{result.runs:,} run{'s' * (result.runs != 1)}"
        error = f"error: {result.error}".split("\n") if result.error else []
        return [f"{name}: {runs} in {result.wall_s:,.1f} s", *outcome_lines(result, None), *error]
    shrunk: ShrinkResult = result  # type: ignore[assignment]
    return [
        f"Shrunk from {shrunk.steps_before:,} steps to {shrunk.steps:,}, "
        f"and from {shrunk.faults_before:,} faults to {shrunk.faults:,}",
        *result_lines("The smaller run", shrunk.result),
        *(f"  {note}" for note in shrunk.notes),
    ]


def _name(scenario: object) -> str:
    if callable(scenario) or scenario is None:
        return str(getattr(scenario, "__name__", "The scenario"))
    return str(scenario)

"""`dsim.shrink`"""

import os
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from dsim.runs.display import Displayable, noting_origin
from dsim.runs.hash_seed import fixing_hash_seed
from dsim.runs.replay import ScenarioSource
from dsim.runs.runner import FilePath, Result
from dsim.search.shrink.files import shrink_trace


@dataclass(frozen=True)
class ShrinkResult(Displayable):
    """What `dsim shrink --json` prints. `result` is that of the smaller run."""

    property: str
    steps_before: int
    steps: int
    faults_before: int
    faults: int
    result: Result
    notes: tuple[str, ...]


@noting_origin
@fixing_hash_seed()
def shrink(trace: FilePath, out: FilePath, *, scenario: ScenarioSource = None) -> ShrinkResult:
    """Writes a smaller trace that breaks the same property. Give a scenario of your own."""
    # What the scenario prints would come hundreds of times.
    with (
        Path(os.devnull).open("w", errors="replace") as nowhere,
        redirect_stdout(nowhere),
        redirect_stderr(nowhere),
    ):
        shrunk, notes = shrink_trace(trace, out, scenario)
    if shrunk.stop == "interrupted":
        raise KeyboardInterrupt
    return ShrinkResult(
        shrunk.result.violations[0].property,
        shrunk.original_result.steps,
        shrunk.result.steps,
        len(shrunk.original.faults),
        len(shrunk.recipe.faults),
        shrunk.result,
        tuple(notes),
    )

"""Applies the patches that every run needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dsim.kernel.simulation import Simulation
from dsim.patching.clocks import clock_patches, in_utc
from dsim.patching.current import ActiveRun, active_runs, current
from dsim.patching.dates import date_patches
from dsim.patching.entropy import entropy_patches, seeded_generators
from dsim.patching.environments import environment_patches
from dsim.patching.imports import IMPORTS
from dsim.patching.notebook_streams import shielding_notebook_streams
from dsim.patching.patcher import Group
from dsim.patching.processes import process_patches
from dsim.patching.unsimulated import guard_libraries

# They are made now, since by the first run a test may have put a mock in a function's place.
_PATCHES = [
    *clock_patches(),
    *date_patches(),
    *entropy_patches(),
    *environment_patches(),
    *process_patches(),
]
# One group, so that one search finds the copies of all.
_BASICS = Group(
    "clocks, entropy and the process",
    lambda: _PATCHES,
    setting=in_utc,
    also_in=("os", "posix", "random", "uuid"),
    inside_libraries=True,
)


@contextmanager
def patched_for(sim: Simulation, names: dict[str, Any]) -> Iterator[ActiveRun]:
    """Makes `sim` this thread's run. `names` is the globals of the scenario's function."""
    run = ActiveRun(sim, names)
    with shielding_notebook_streams(), seeded_generators(run):
        outer = current.swap((run, None))
        active_runs.append(run)
        try:
            run.switch_on(_BASICS)
            run.switch_on(IMPORTS)
            guard_libraries()
            with run.scope:
                yield run
        finally:
            active_runs.remove(run)
            current.swap(outer)
            run.switch_all_off()

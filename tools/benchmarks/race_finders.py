"""Has one tool search one script of the catalogue, and prints the outcome so far as lines of JSON.

    python race_finders.py TOOL SCRIPT SECONDS

`speed` is in schedules a CPU second, on the fixed twin, so that every schedule runs to its end.
A tool that fails the twin too has not found the race. The search has SECONDS of CPU time, which
begin after the imports and the timing, and then a signal kills the process.
"""

import importlib
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from math import ceil
from pathlib import Path
from time import process_time
from types import ModuleType

CATALOGUE = Path(__file__).parents[1] / "races/catalogue"
SCHEDULES = 10_000
BATCH = 10
TIMED_FOR_S = 0.3
# Timing takes at least four schedules, and one of a long loop may take a second.
MOST_TIMING_S = 10

# Runs the script or its fixed twin under these seeds, and says whether one of them failed.
Search = Callable[[bool, range], bool]


def dsim_fails(script: ModuleType, fixed: bool, seeds: range) -> bool:
    """It is given `main`, as the other tools are, and as `pytest --dsim` is given a test."""
    import dsim

    def scenario(sim: dsim.Simulation) -> None:
        dsim.Network(sim).host("main", lambda _: script.main(fixed))

    return dsim.fuzz(scenario, seeds=seeds, faults="none").verdict == "violated"


def dsim_script_fails(script: ModuleType, fixed: bool, seeds: range) -> bool:
    """As `dsim fuzz SCRIPT.py` does it: each run is a process, which imports its modules afresh."""
    import dsim

    options = {"args": ["--fixed"] * fixed}
    return dsim.fuzz(script.__file__, seeds=seeds, options=options).verdict == "violated"


def interleave_fails(script: ModuleType, fixed: bool, seeds: range) -> bool:
    """Its two random strategies get half each. It traces a library only if it is told to."""
    import interleave_test

    library = getattr(script, "cachetools", None)
    explore = partial(
        interleave_test.explore,
        partial(script.main, fixed),
        iterations=len(seeds) // 2,
        seed=seeds.start,
        include=library and [CATALOGUE, *library.__path__],
        raise_on_failure=False,
    )
    return not (explore(strategy="random").ok and explore(strategy="pct").ok)


SEARCHES = {
    "dsim": dsim_fails,
    "dsim-script": dsim_script_fails,
    "interleave-test": interleave_fails,
}


def allow(cpu_seconds: float) -> None:
    """A watching thread would be part of what the tools see. A stuck search uses no CPU time."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    signal.setitimer(signal.ITIMER_REAL, 20 * cpu_seconds)


def speed_of(fails: Search) -> float | None:
    """None if the twin fails. Each call has more seeds, until one lasts long enough to count."""
    seeds = range(2)
    if fails(True, seeds):  # It pays for the imports.
        return None
    while True:
        started = process_time()
        if fails(True, seeds):
            return None
        seconds = process_time() - started
        if seconds >= TIMED_FOR_S:
            return len(seeds) / seconds
        count = 2 * ceil(0.75 * len(seeds) * TIMED_FOR_S / seconds)
        seeds = range(seeds.stop, seeds.stop + count)


def sample(fails: Search, batch: int, seconds: float) -> Iterator[dict]:
    allow(MOST_TIMING_S)
    if (speed := speed_of(fails)) is None:
        yield {"fails_twin": True}
        return
    yield {"speed": round(speed, 1)}
    allow(seconds)
    batches = (range(first, first + batch) for first in range(0, SCHEDULES, batch))
    yield {"found": any(fails(False, seeds) for seeds in batches)}


def frontrun_fails(script: ModuleType, fixed: bool, executions: int) -> bool:
    """It wants a set-up, workers and an invariant, so `main` is cut in two at `together`."""
    import frontrun
    from greenlet import getcurrent, greenlet

    script.together = lambda *functions: getcurrent().parent.switch(functions)

    class State:
        def __init__(self) -> None:
            self.rest, self.has_raised = greenlet(script.main), False
            self.functions = self.rest.switch(fixed)

    def holds(state: State) -> bool:
        try:
            state.rest.switch()
        except AssertionError:
            return False
        return not state.has_raised

    def work(number: int, state: State) -> None:
        try:
            state.functions[number]()
        except (AssertionError, AttributeError, LookupError, RuntimeError, ZeroDivisionError):
            state.has_raised = True  # frontrun would pass it on, and give no result.

    workers = [partial(work, number) for number in range(len(State().functions))]
    result = frontrun.explore(
        State,
        workers,
        holds,
        max_executions=executions,
        reproduce_on_failure=0,
        trace_packages=["cachetools*"],
    )
    return result.property_holds is False


def search_with_frontrun(script: ModuleType, seconds: float) -> Iterator[dict]:
    if not hasattr(script, "together"):
        yield {"unsupported": True}
        return
    importlib.import_module("frontrun")
    allow(seconds)
    if frontrun_fails(script, False, SCHEDULES):
        yield {"found": True}
        allow(seconds)
        if frontrun_fails(script, True, BATCH):
            yield {"found": False, "fails_twin": True}


def main() -> None:
    tool, name, seconds = sys.argv[1:]
    sys.path.insert(0, str(CATALOGUE))
    script, outcome = importlib.import_module(name), {"found": False}
    if tool == "frontrun":
        news = search_with_frontrun(script, float(seconds))
    else:  # interleave-test changes its strategy between calls, and dsim does so by itself.
        batch = 2 * BATCH if tool == "interleave-test" else SCHEDULES
        news = sample(partial(SEARCHES[tool], script), batch, float(seconds))
    for each in chain([{}], news):
        outcome |= each
        os.write(1, f"\n{json.dumps(outcome)}\n".encode())
    os._exit(0)  # A search may leave threads that never end.


if __name__ == "__main__":
    main()

"""Has one tool search one script of the catalogue, and prints the outcome as JSON.

    python race_finders.py TOOL SCRIPT SECONDS

`speed` is in schedules a CPU second, on the fixed twin, so that every schedule runs to its end.
A tool that fails the twin too has not found the race.
"""

import importlib
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from types import ModuleType

CATALOGUE = Path(__file__).parents[1] / "races/catalogue"
SCHEDULES = 10_000
BATCH = 10
TIMED_FOR_S = 0.25

# Runs a batch of schedules from a seed, and says whether one of them failed.
Batch = Callable[[bool, int], bool]


def dsim_batch(script: ModuleType, fixed: bool, first: int) -> bool:
    import dsim

    def scenario(sim: dsim.Simulation) -> None:
        dsim.Network(sim).host("main", lambda _: script.main(fixed))

    return not all(dsim.run(scenario, seed=seed) for seed in range(first, first + BATCH))


def interleave_batch(script: ModuleType, fixed: bool, first: int) -> bool:
    """Its two random strategies take turns. It traces a library only if it is told to."""
    import interleave_test

    library = getattr(script, "cachetools", None)
    return not interleave_test.explore(
        partial(script.main, fixed),
        iterations=BATCH,
        seed=first,
        strategy=("random", "pct")[first // BATCH % 2],
        include=library and [CATALOGUE, *library.__path__],
        raise_on_failure=False,
    ).ok


def sample(batch: Batch, outcome: dict) -> None:
    first, is_alarmed = BATCH, batch(True, 0)  # The first batch pays for imports.
    started = process_time()
    while not is_alarmed and (first % (2 * BATCH) == 0 or process_time() - started < TIMED_FOR_S):
        is_alarmed = batch(True, first)
        first += BATCH
    if is_alarmed:
        outcome["fails_twin"] = True
        return
    outcome["speed"] = round((first - BATCH) / (process_time() - started), 1)
    for first in range(0, SCHEDULES, BATCH):
        outcome["schedules"] = first + BATCH
        if batch(False, first):
            outcome["found"] = True
            return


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


def search_with_frontrun(script: ModuleType, outcome: dict) -> None:
    if not hasattr(script, "together"):
        outcome["unsupported"] = True
    elif frontrun_fails(script, False, SCHEDULES):
        outcome["found"] = True
        if frontrun_fails(script, True, BATCH):
            outcome.update(found=False, fails_twin=True)


def main() -> None:
    tool, name, seconds = sys.argv[1:]
    sys.path.insert(0, str(CATALOGUE))
    script, outcome = importlib.import_module(name), {"found": False}

    def finish(**more: bool) -> None:
        os.write(1, f"\n{json.dumps(outcome | more)}\n".encode())
        os._exit(0)  # A search may leave threads that never end.

    def give_up(sleep: Callable[[float], None] = time.sleep) -> None:
        for _ in range(int(float(seconds) * 16)):  # A search that is stuck uses no CPU time.
            sleep(0.25)
            if process_time() > float(seconds):
                break
        finish(ran_out_of_time=True)

    threading.Thread(target=give_up, daemon=True).start()
    if tool == "frontrun":
        search_with_frontrun(script, outcome)
    else:
        sample(partial(dsim_batch if tool == "dsim" else interleave_batch, script), outcome)
    finish()


if __name__ == "__main__":
    main()

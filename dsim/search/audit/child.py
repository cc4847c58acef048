"""The fresh process of one trial."""

import faulthandler
import os
import pickle
import random
import sys
from contextlib import nullcontext
from pathlib import Path

from dsim.kernel.scenario import Scenario
from dsim.runs.drawn import drawn_options
from dsim.runs.exercise import Exercise, spoils_a_search
from dsim.runs.hash_seed import has_fixed_hash_seed
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run, run_settled
from dsim.search.audit.probe import Probe
from dsim.search.audit.trials import Outcome, Subject, Trial
from dsim_traces.errors import UsageError
from dsim_traces.steps import Step

_SWITCH_INTERVALS_S = (0.005, 0.000_001, 0.000_1)
_SMALL_SIZES = range(0, 480, 16)


def main() -> None:
    folder = Path(sys.argv[1])
    subject, trial, timeout_s = pickle.loads((folder / "request").read_bytes())
    faulthandler.enable()
    faulthandler.dump_traceback_later(timeout_s, exit=True)
    sys.setswitchinterval(_SWITCH_INTERVALS_S[trial.layout % len(_SWITCH_INTERVALS_S)])
    layout = random.Random(trial.layout)
    ballast = [_scatter(layout)]
    probe = Probe(subject.source, trial.watch_until) if trial.watch_until else None
    with probe.watching_import() if probe else nullcontext():
        scenario = load_scenario(subject.source, subject.options)
    outcomes = []
    for position in range(len(trial.seeds)):
        faulthandler.dump_traceback_later(timeout_s, exit=True)
        ballast.append(_scatter(layout))
        outcomes.append(_run(scenario, subject, trial, position, folder, probe))
    (folder / "outcomes").write_bytes(pickle.dumps(outcomes))
    os._exit(0)  # Threads that the scenario left behind must not keep the process alive.


def _scatter(layout: random.Random) -> list[object]:
    """Leaves holes in the allocator's pools, in a random order, for the next objects to fill.

    The system's own randomisation moves whole pages, which changes no set's order.
    """
    blocks: list[object] = [object() for _ in range(layout.randrange(200, 400))]
    for size in _SMALL_SIZES:
        blocks += [bytes(size + 2) for _ in range(layout.randrange(200, 400))]
    blocks += [_Small() for _ in range(layout.randrange(200, 400))]
    layout.shuffle(blocks)
    del blocks[len(blocks) // 2 :]
    return blocks


class _Small:
    pass


def _run(
    scenario: Scenario,
    subject: Subject,
    trial: Trial,
    position: int,
    folder: Path,
    probe: Probe | None,
) -> Outcome:
    seed, path = trial.seeds[position], folder / f"steps-{position}"
    last, exercise = (0, b""), Exercise()
    with path.open("wb") as file:

        def keep(step: Step, body: bytes, digest: bytes) -> None:
            nonlocal last
            last = step["step"], digest
            file.write(body + b"\n")

        try:
            options = scenario.read_files(subject.options)
            if subject.drawn:
                options = drawn_options(scenario, seed, options, subject.faults)
            run = Run(
                Recipe(
                    scenario, seed, options, subject.faults, subject.generator, subject.max_steps
                )
            )
            # As in a replay, libraries' caches must not count.
            if has_fixed_hash_seed(subject.source):
                run_settled(run.recipe)
            run.sim.engine.log.observers.append(keep)
            with probe.watching(run) if probe else nullcontext():
                result = run.execute()
            # A violation, or the audit's own limit on steps, may come before a check's turn.
            if not spoils_a_search(result):
                exercise.note(result)
            verdict: str = result.verdict
            details = tuple(violation.property for violation in result.violations)
        except UsageError as error:
            verdict, details, run = "refused", (str(error),), None
    own_units = run is not None and run.sim.own_units
    sightings = probe.sightings() if probe else ()
    steps, digest = last
    return Outcome(
        trial, position, path, digest.hex(), steps, verdict, details, own_units, sightings, exercise
    )

"""dsim audit"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsim.cli.flags import (
    DrawnFlag,
    FaultsOption,
    GeneratorOption,
    JsonFlag,
    MaxStepsOption,
    SeedTimeoutOption,
    seconds,
)
from dsim.cli.scenario_flags import ScenarioArgument, SetOption, given_options, loaded_scenario
from dsim.cli.text.terminal import exit_with, say, say_json

if TYPE_CHECKING:
    from dsim.search.audit.search import Agreement, Divergence
    from dsim.search.audit.trials import Outcome, Sighting

_SEEDS = (0, 1, 2)
_MAX_RISKS_SHOWN = 5
# The timer that ends a hung run overflows on a very long time.
_MAX_TIMEOUT_S = 7 * 86_400
_REMEDIES = {
    "set order": "Use sorted(...), or a dict, which keeps its order. For a hash, use hashlib.",
    "wall clock": "Read sim.now, host.now or time.time() during the run.",
    "unseeded random": "Draw from sim.rng(name), or seed a generator from it during the run.",
    "address": "Give the objects names or numbers, and print and sort by those.",
    "thread": "Use a process, a host or an asyncio task.",
    "leftover state": "Create it inside the scenario's function.",
}


def audit(
    context: typer.Context,
    scenario: ScenarioArgument,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Only this seed. [default: 0, 1 and 2]")
    ] = None,
    drawn: DrawnFlag = False,
    faults: FaultsOption = None,
    processes: Annotated[
        int,
        typer.Option(min=2, max=1_000, metavar="N", help="Fresh processes to compare."),
    ] = 12,
    seed_timeout: SeedTimeoutOption = "2m",
    generator: GeneratorOption = "mt19937",
    max_steps: MaxStepsOption = 1_000_000,
    settings: SetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Look for non-determinism, and name its likely cause.

    Example: dsim audit raft --duration 1s --faults swarm
    """
    from dsim.runs.loading import drawn_faults
    from dsim.runs.runner import fault_plan
    from dsim.search.audit.search import Agreement, audit
    from dsim.search.audit.trials import HangError, Subject

    timeout_s = min(seconds("--seed-timeout", seed_timeout), _MAX_TIMEOUT_S)
    name = loaded_scenario(context).name
    usual = drawn_faults(scenario, given_options(settings)) if drawn else "none"
    plan = fault_plan(usual if faults is None else faults)
    subject = Subject(scenario, given_options(settings), plan, drawn, generator, max_steps)
    try:
        found = audit(subject, _SEEDS if seed is None else (seed,), processes, timeout_s)
    except HangError as error:
        if as_json:
            say_json({"verdict": "unknown", "notes": [str(error)]})
        else:
            say(*f"UNKNOWN  {error}".split("\n"))
        exit_with("unknown")
    if isinstance(found, Agreement):
        exit_with(_print_agreement(name, found, processes, as_json))
    _print_divergence(found, as_json)
    exit_with("diverged")


def _print_agreement(name: str, found: "Agreement", processes: int, as_json: bool) -> str:
    """Returns the verdict. Runs in which nothing succeeded agree without trying the code."""
    from dsim.runs.exercise import Exercise

    notes, exercise = [], Exercise()
    for each in found.outcomes:
        exercise.absorb(each.exercise)
        if each.verdict == "violated":
            notes.append(f"Seed {each.seed} breaks {', '.join(each.details)}, in every run alike.")
        elif each.verdict == "unknown":
            notes.append(f"Seed {each.seed} has no verdict after its {each.steps:,} steps.")
    notes += exercise.remarks()
    verdict = exercise.verdict()
    for risk in found.risks[:_MAX_RISKS_SHOWN]:
        notes.append(f"It changed no step here, but {risk.what}: {_place(risk)}")
    seeds = [each.seed for each in found.outcomes]
    if as_json:
        counts = {"seeds": seeds, "processes": processes, "runs": found.runs}
        hashes = [each.hash for each in found.outcomes]
        say_json({"verdict": verdict, **counts, "hashes": hashes, "notes": notes})
        return verdict
    which = f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
    claim = f"OK  {name} is deterministic" if verdict == "ok" else f"UNKNOWN  {name} was the same"
    say(f"{claim} in {found.runs} runs of {which}, in {processes} processes")
    say(*(f"  {note}" for note in notes))
    return verdict


def _print_divergence(found: "Divergence", as_json: bool) -> None:
    from dsim.cli.text.differences import difference_json, difference_lines

    diagnosis, likely = found.diagnosis, found.diagnosis.likely
    sides = {"A": found.left, "B": found.right}
    if as_json:
        say_json(
            {
                **difference_json(found.difference),
                "seed": found.left.seed,
                "cause": likely.cause if likely else None,
                "sightings": [asdict(each) for each in (likely, *diagnosis.others) if each],
                "notes": [diagnosis.experiment, *(f"{n}: {_side(s)}" for n, s in sides.items())],
            }
        )
        return
    say(*difference_lines(found.difference, *sides))
    say(*(f"  {name} is {_side(side)}" for name, side in sides.items()))
    say(f"  {diagnosis.experiment}")
    if likely is None:
        say("No cause was seen. Look for files, sockets and compiled libraries that the run uses.")
        return
    when = f"in step {likely.step:,}" if likely.step else "at import"
    when = "Between runs" if likely.cause == "leftover state" else when.capitalize()
    say(f"Likely cause: {likely.cause}", f"  {when}, {likely.what}.")
    if likely.file:
        say(f"    {_place(likely)}")
    say(f"  {_REMEDIES[likely.cause]}")
    for other in diagnosis.others:
        say(f"  Also seen: {other.what}.", f"    {_place(other)}")


def _side(run: "Outcome") -> str:
    said = ", ".join(detail.partition("\n")[0] for detail in run.details)
    return (
        f"seed {run.seed}, as run {run.position + 1} of a process with "
        f"PYTHONHASHSEED={run.trial.hash_seed}: {run.verdict}{f' ({said})' if said else ''}"
    )


def _place(sighting: "Sighting") -> str:
    file = Path(sighting.file or "")
    shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    return f"{shown}, line {sighting.line}: {sighting.source}" if sighting.line else str(shown)

"""Asks whether a recorded bug is fixed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

from dsim.kernel.choices import Recording
from dsim.kernel.simulation import TIES
from dsim.kernel.streams import Stream
from dsim.patching.lingering import many_runs
from dsim.runs.exercise import Exercise, is_undecided, spoils_a_search
from dsim.runs.hash_seed import fixing_hash_seed
from dsim.runs.replay import ScenarioSource, recipe_of
from dsim.runs.runner import FilePath, Recipe, Result, Run
from dsim.runtimes.aio.slowness import PACE
from dsim_traces.reader import read_whole
from dsim_traces.records import MAX_SEED, Verdict, Violation
from dsim_verify.linearizability.explanation import PROPERTY

# A shrunk trace is the luckiest of many schedules, so it needs many more tries, and they are cheap.
LEAST_SCHEDULES = 50
MOST_SCHEDULES = 2_000
_STEPS_IN_ALL = 250_000
_NEW_SEEDS = 1_000_000
# Only so many of a stream's first draws are disturbed, which keeps a trace's header small.
_MAX_DRAWS = 2_000
# The streams of dsim's own parts that decide when things happen, and not what is asked for.
_LOOP = "loop "
_TIMING = ("link ", "disk ", "node ", "sleep ", "sockets ", _LOOP, TIES)

Draws = Mapping[str, list[float]]


@dataclass(frozen=True)
class Rerun:
    """The run that decides: a violated one, an undecided one, or else the first that was `ok`.

    If none is any of these, it is the trace's own. Its recipe can be recorded.
    """

    recipe: Recipe
    result: Result
    runs: int
    # The properties that the trace had broken.
    recorded: tuple[str, ...]
    exercise: Exercise
    # Those of them that no run has checked, each with what to do.
    unchecked: Mapping[str, str] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        result = self.result
        violated = bool(result.violations)
        return self.exercise.verdict(violated=violated, undecided=is_undecided(result))


@fixing_hash_seed()
@many_runs()
def rerun(
    trace: FilePath,
    *,
    scenario: ScenarioSource = None,
    most_schedules: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Rerun:
    """A small change can hide a bug by luck, so other schedules are tried under the same faults."""
    reader = read_whole(trace, partial=True)
    violations = reader.footer.violations if reader.footer else ()
    recorded = tuple(each.property for each in violations)
    recipe = recipe_of(reader.header, scenario)
    run = Run(recipe)
    recording = run.choices.record(_MAX_DRAWS)
    own = run.execute()
    exercise = Exercise()
    exercise.note(own)
    shown = Rerun(recipe, own, 1, recorded, exercise)
    if spoils_a_search(own):
        return shown
    schedules = min(MOST_SCHEDULES, max(LEAST_SCHEDULES, _STEPS_IN_ALL // own.steps))
    schedules = min(schedules, most_schedules or schedules)
    for number, nearby in zip(range(schedules), _nearby(recipe, recording), strict=False):
        if progress:
            progress(f"Nearby schedule {number + 1:,} of {schedules:,}")
        exercise.note(result := Run(nearby).execute())
        if spoils_a_search(result):
            return Rerun(nearby, result, number + 2, recorded, exercise)
        if result and not shown.result:
            shown = replace(shown, recipe=nearby, result=result)
    reasons = {
        each.property: f'The trace broke "{each.property}", and today\'s code did not check it. '
        "If it was renamed or removed on purpose, delete the trace."
        for each in violations
        if _was_declared(each)
    }
    unchecked = {name: why for name, why in reasons.items() if not exercise.expect(name, why)}
    result = shown.result
    if unchecked and result:
        warnings = (*unchecked.values(), *result.warnings)
        result = replace(result, verdict="unknown", unexercised=unchecked, warnings=warnings)
    return replace(shown, result=result, runs=schedules + 1, unchecked=unchecked)


def _was_declared(violation: Violation) -> bool:
    """Whether the scenario asked for it, as a predicate, whose messages begin so, or a model.

    Exceptions and deadlocks are looked for in every run.
    """
    name = violation.property
    return name == PROPERTY or (violation.recorded and violation.message.startswith(f'"{name}" '))


def _nearby(recipe: Recipe, recording: Recording) -> Iterator[Recipe]:
    if recipe.branches:  # No edit reaches past a branch, so what came of it is spelt out.
        draws = {name: tuple(made) for name, made in recording.values().items() if made}
        recipe = replace(recipe, draws=draws, picks=recording.scripts(), branches=())
    others = _other_paces(recording, _other_draws(recipe, recording))
    return _other_picks(recipe, others) if recipe.picks else others


def _other_paces(recording: Recording, others: Iterator[Recipe]) -> Iterator[Recipe]:
    """One more await moves the point at which a time-out lands, so event loops change speed."""
    hosts = [name.removeprefix(_LOOP) for name in recording.draws if name.startswith(_LOOP)]
    for number, other in enumerate(others):
        rng = Stream(number, "nearby paces")
        paces = {PACE + host: (rng.random(), rng.random()) for host in hosts if rng.chance(0.75)}
        yield replace(other, draws={**other.draws, **paces})


def _other_picks(recipe: Recipe, others: Iterator[Recipe]) -> Iterator[Recipe]:
    """A change to the code moves the places that a script names, so half the runs have none."""
    rng = Stream(recipe.seed, "nearby picks")
    for other in others:
        kind = rng.choice(("whole", "part", "none", "none"))
        picks = {} if kind == "none" else recipe.picks
        if kind == "part":
            picks = {
                label: {place: task for place, task in sorted(script.items()) if rng.chance(0.6)}
                for label, script in sorted(picks.items())
            }
        if kind == "none" or rng.chance(0.5):
            # The seed decides a strategy, so no draw of the old one may stay.
            draws = recipe.draws if rng.chance(0.5) else {}
            draws = {name: made for name, made in draws.items() if name not in recipe.picks}
            yield replace(recipe, seed=rng.randrange(_NEW_SEEDS), draws=draws, picks=picks)
        else:
            yield replace(other, picks=picks)


def _other_draws(recipe: Recipe, recording: Recording) -> Iterator[Recipe]:
    """Most keep the workload. The rest are there since a user's streams can hold timing too."""
    rng, made = Stream(recipe.seed, "nearby"), recording.values()
    everything = [name for name in made if made[name]]
    of_timing = (*_TIMING, *recording.schedulers)
    timing = [name for name in everything if name.startswith(of_timing)] or everything
    for number in count(1):
        if number % 8 == 0 or not everything:
            # A shrunk trace's draws are its workload, so they stay for half of the new seeds.
            draws = recipe.draws if number % 16 else {}
            yield replace(recipe, seed=(recipe.seed + number) % MAX_SEED, draws=draws)
        else:
            names = everything if number % 8 == 4 else timing
            yield replace(recipe, draws={**recipe.draws, **_disturbed(made, names, rng)})


def _disturbed(made: Draws, names: list[str], rng: Stream) -> dict[str, tuple[float, ...]]:
    """One kind of change, to some streams of a family, such as links, or to some of all."""
    if rng.chance(0.6):
        families = sorted({name.partition(" ")[0] for name in names})
        family = rng.choice(families)
        names = [name for name in names if name.partition(" ")[0] == family]
    names = rng.sample(names, rng.choice((1, rng.randint(1, len(names)), len(names))))
    kind = rng.choice(("shift", "nudge", "redraw", "extreme"))
    start = rng.choice((0, rng.random()))
    strength = rng.random()
    disturbed = {}
    for name in names:
        cut = int(start * len(made[name]))
        kept, rest = made[name][:cut], made[name][cut:]
        match kind:
            case "shift":  # Undoes a draw that the code has gained or lost.
                rest = [rng.random(), *rest] if strength < 0.7 else [*rest[1:], rng.random()]
            case "nudge":
                rest = [draw + (rng.random() - draw) * strength / 3 for draw in rest]
            case "redraw":
                rest = [rng.random() for _ in rest]
            case "extreme":  # Races lie where one thing is as quick or as slow as can be.
                rest = [rng.choice((0.0, 0.999)) if rng.chance(strength) else x for x in rest]
        disturbed[name] = (*kept, *rest)
    return disturbed

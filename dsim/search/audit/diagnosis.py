"""Explains why two runs differ. Experiments say what kind of cause it is, and a probe says where.

Each experiment runs the seed alone in a fresh process and changes one thing: the
addresses, or the hash seed. If neither matters, what the process had run before does.
"""

from dataclasses import dataclass, replace
from itertools import islice, zip_longest

import orjson

from dsim.search.audit.trials import Cause, HangError, Outcome, Sighting, Trial, TrialRunner
from dsim_traces.difference import Difference
from dsim_traces.errors import UsageError
from dsim_traces.steps import Step

_OF_THE_PROCESS: tuple[Cause, ...] = ("wall clock", "unseeded random", "thread", "address")
_MAX_OTHERS = 4
_FIRST_LAYOUTS = range(1_000, 1_003)
_MORE_LAYOUTS = range(1_003, 1_009)


@dataclass(frozen=True)
class Diagnosis:
    experiment: str
    # None if the experiments leave several causes, and none was seen.
    likely: Sighting | None
    others: tuple[Sighting, ...]


def first_difference(left: Outcome, right: Outcome) -> Difference:
    """If only the verdicts differ, it is the last step."""

    def parsed(line: bytes | None) -> Step | None:
        if line is None:
            return None
        step: Step = orjson.loads(line)
        return {**step, "time": float(step["time"])} if left.own_units else step

    number, ours, theirs = 1, None, None
    with left.file.open("rb") as one, right.file.open("rb") as other:
        for number, (ours, theirs) in enumerate(zip_longest(one, other), 1):  # noqa: B007
            if ours != theirs:
                break
    return Difference(number, parsed(ours), parsed(theirs))


def diagnose(runner: TrialRunner, left: Outcome, right: Outcome, step: int) -> Diagnosis:
    try:
        return _diagnose(runner, left, right, step)
    except (HangError, UsageError) as error:
        return Diagnosis(f"The experiments failed: {str(error).splitlines()[0]}", None, ())


def _diagnose(runner: TrialRunner, left: Outcome, right: Outcome, step: int) -> Diagnosis:
    experiment, causes = _experiment(runner, left, right, step, _FIRST_LAYOUTS)
    # The run that changes some state may be that of another seed.
    earlier = right.trial.seeds[: right.position] if causes == ("leftover state",) else ()
    seeds = (*dict.fromkeys(seed for seed in earlier if seed != left.seed), left.seed)
    watched = runner.run(replace(left.trial, seeds=seeds, watch_until=step))
    changed = [s for run in watched[:-1] for s in run.sightings if s.cause == "leftover state"]
    seen = list({(s.what, s.line): s for s in (*watched[-1].sightings, *changed)}.values())
    chancy = [each for each in seen if each.cause in _OF_THE_PROCESS]
    if len(causes) == 1 and (chancy or not any(each.cause in causes for each in seen)):
        # A coin can come down the same way a few times, so toss it some more.
        experiment, causes = _experiment(runner, left, right, step, _MORE_LAYOUTS)
    ranked = [each for each in seen if each.cause in causes]
    if not ranked and len(causes) == 1:
        text = "its line was not seen: look in libraries too"
        ranked = [Sighting(causes[0], text, step)]
    ranked += [each for each in chancy if each not in ranked]
    if _shows_an_address(left, right, step):
        text = "the step holds the default repr of an object"
        ranked = [s for s in seen if s.cause == "address"] or [Sighting("address", text, step)]
    return Diagnosis(experiment, next(iter(ranked), None), tuple(ranked[1 : 1 + _MAX_OTHERS]))


def _experiment(
    runner: TrialRunner, left: Outcome, right: Outcome, step: int, layouts: range
) -> tuple[str, tuple[Cause, ...]]:
    def alone(hash_seed: int, layout: int) -> bytes | None:
        return _step_of(runner.run(Trial(hash_seed, layout, (left.seed,)))[0], step)

    one, other = left.trial, right.trial
    base = alone(one.hash_seed, one.layout) if left.position else _step_of(left, step)
    # Addresses differ between processes anyway, so other layouts also show whether a run repeats.
    if any(alone(one.hash_seed, layout) != base for layout in layouts):
        return "Fresh processes differ even with the same hash seed.", _OF_THE_PROCESS
    if other.hash_seed != one.hash_seed and alone(other.hash_seed, one.layout) != base:
        return "Fresh processes agree if they have the same hash seed.", ("set order",)
    if left.position or right.position:
        text = "Fresh processes agree, and one that has run the scenario before does not."
        return text, ("leftover state",)
    return "The difference did not come back in further fresh processes.", _OF_THE_PROCESS


def _step_of(outcome: Outcome, step: int) -> bytes | None:
    """With the verdict, if the run ended there."""
    with outcome.file.open("rb") as file:
        line = next(islice(file, step - 1, None), None)
    return (line or b"") + outcome.verdict.encode() if outcome.steps <= step else line


def _shows_an_address(left: Outcome, right: Outcome, step: int) -> bool:
    return all(b" at 0x" in (_step_of(side, step) or b"") for side in (left, right))

"""Compares runs that should be the same."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dsim.search.audit.diagnosis import Diagnosis, diagnose, first_difference
from dsim.search.audit.trials import Outcome, Sighting, Subject, Trial, TrialRunner
from dsim_traces.difference import Difference
from dsim_traces.errors import UsageError

_STEPS_WATCHED = 2_000
_MAX_JOBS = 4


@dataclass(frozen=True)
class Agreement:
    # The first run of each seed.
    outcomes: tuple[Outcome, ...]
    runs: int
    # What made no difference here, and could on another day.
    risks: tuple[Sighting, ...]


@dataclass(frozen=True)
class Divergence:
    left: Outcome
    right: Outcome
    difference: Difference
    diagnosis: Diagnosis


def audit(
    subject: Subject, seeds: tuple[int, ...], processes: int, timeout_s: float
) -> Agreement | Divergence:
    """Two members of a set keep their order in all of `n` processes once in 2**(n - 1)."""
    with TemporaryDirectory(prefix="dsim-audit-") as folder:
        runner = TrialRunner(subject, Path(folder), timeout_s)
        outcomes = runner.run(Trial(0, 0, seeds * 2))
        first = {outcome.seed: outcome for outcome in outcomes[: len(seeds)]}
        if outcomes[0].verdict == "refused":
            raise UsageError(outcomes[0].details[0])
        odd = _odd_one(first, outcomes) or _in_other_processes(
            TrialRunner(subject, Path(folder) / "others", timeout_s), first, processes
        )
        if odd is not None:
            usual = first[odd.seed]
            difference = first_difference(usual, odd)
            diagnosis = diagnose(runner, usual, odd, difference.step)
            return Divergence(usual, odd, difference, diagnosis)
        for outcome in first.values():
            if outcome.verdict == "refused":
                raise UsageError(f"with seed {outcome.seed}, {outcome.details[0]}")
        (watched,) = runner.run(Trial(0, 0, seeds[:1], _STEPS_WATCHED))
        risks = [each for each in watched.sightings if each.cause in _RISKS]
        return Agreement(tuple(first.values()), len(seeds) * (processes + 1), tuple(risks))


# Runs that are seconds apart agree on the date, and a rare draw or race need not show.
_RISKS = ("wall clock", "unseeded random", "thread")


def _in_other_processes(
    runner: TrialRunner, first: dict[int, Outcome], processes: int
) -> Outcome | None:
    seeds = tuple(first)
    # Each seed gets to go first, in case the first run leaves something for the others.
    turns = ((number, number % len(seeds)) for number in range(1, processes))
    trials = [Trial(number, number, seeds[turn:] + seeds[:turn]) for number, turn in turns]
    with ThreadPoolExecutor(min(_MAX_JOBS, os.cpu_count() or 1)) as pool:
        try:
            for outcomes in pool.map(runner.run, trials):
                if odd := _odd_one(first, outcomes):
                    return odd
                for outcome in outcomes:
                    outcome.file.unlink()
        finally:
            runner.close()
    return None


def _odd_one(first: dict[int, Outcome], outcomes: list[Outcome]) -> Outcome | None:
    return next((each for each in outcomes if not each.agrees_with(first[each.seed])), None)

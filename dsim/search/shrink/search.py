"""The search for a smaller failure.

Any edit reshuffles the schedule, so a good edit often fails by luck. Careful edits under the same
seed therefore alternate with bold ones under new seeds. Each attempt is cut off at the best step
count so far, so attempts get cheaper as the search goes on. Nothing is kept unless it was run and
broke the same property, under faults within the original's `Bounds`.

A race is easiest to read with the fewest switches, so picks rank before steps, and an attempt may
be longer than the best while that has any. A long list of faults is as hard to read as a long run,
so each fault past the first few counts as many steps.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal

from dsim.kernel.streams import Stream
from dsim.patching.lingering import many_runs
from dsim.runs.loading import BUILT_IN
from dsim.runs.runner import Recipe, Result
from dsim.search.shrink import draws, faults, fresh_starts, picks, plans
from dsim.search.shrink.bounds import Bounds
from dsim.search.shrink.fresh_starts import READABLE_FAULTS, READABLE_STEPS
from dsim.search.shrink.moves import Moves
from dsim.search.shrink.options import OptionSpace
from dsim.search.shrink.plans import Plan
from dsim.search.shrink.trials import Failure, Trials
from dsim_traces.errors import UsageError
from dsim_traces.plans.fault import Fault

# In steps simulated.
DEFAULT_BUDGET = 400_000
# A search with the default budget gives up after this many runs in a row with no gain.
_PATIENCE = 1_200
# Fresh starts may take this many budgets more, unless a small budget asks for a quick answer.
_FRESH_BUDGETS = 3
_STEPS_PER_FAULT = READABLE_STEPS // READABLE_FAULTS
_NEW_SEEDS = 1_000_000
_SHORT_STEPS = 2_000
# The search for fewer picks gives up after this many seeds in a row with no gain.
_PICKS_PATIENCE = 300
# No race has fewer picks than one, but the failure may be no race.
_LAST_PICK_PATIENCE = 20

Stop = Literal["settled", "budget", "interrupted"]


class NoViolationError(UsageError):
    """The run to shrink does not break the property."""


@dataclass(frozen=True)
class Shrunk:
    """`Run(recipe).execute(path)` records the result. Both recipes hold their plan itself."""

    recipe: Recipe
    result: Result
    original: Recipe
    original_result: Result
    runs: int
    stop: Stop


@many_runs()
def shrink(
    recipe: Recipe,
    *,
    budget: int = DEFAULT_BUDGET,
    expected: str | None = None,
    recorded_steps: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Shrunk:
    """Keeps the first property that `recipe` breaks, which must be `expected` if that is given.

    Ctrl-C returns the best so far, with `stop` saying so. The caller should pass it on.
    """
    trials = Trials(recipe, recorded_steps)
    original = trials.original
    if not original.result.violations:
        raise NoViolationError("the run breaks no property")
    broken = [violation.property for violation in original.result.violations]
    if expected not in (None, broken[0]):
        raise NoViolationError(f'the run breaks "{broken[0]}", and not "{expected}"')
    search = _Search(trials, budget, progress)
    try:
        stop = search.run()
        if budget >= DEFAULT_BUDGET:
            search.start_afresh()
    except KeyboardInterrupt:
        stop = "interrupted"
    best = search.best
    return Shrunk(best.recipe, best.result, original.recipe, original.result, trials.runs, stop)


def _cost_of(fault_count: int) -> int:
    return _STEPS_PER_FAULT * max(0, fault_count - READABLE_FAULTS)


def _cost_of_faults(failure: Failure) -> int:
    """In steps. Those that were not yet due can be dropped."""
    return _cost_of(sum(fault.at <= failure.result.time for fault in failure.plan))


def _bulk(failure: Failure) -> tuple[int, int, int]:
    steps = failure.result.steps + _cost_of_faults(failure)
    return len(failure.choices.picks), steps, len(failure.plan)


class _OutOfBudgetError(Exception):
    pass


class _Search:
    def __init__(self, trials: Trials, budget: int, progress: Callable[[str], None] | None) -> None:
        self.best = trials.original
        self._trials = trials
        self._budget = budget
        self._progress = progress
        self._allowed = 0.0
        self._ran_out = False
        self._rng = Stream(self.best.recipe.seed, "shrink")
        self._space = OptionSpace(self.best.recipe, is_dense=trials.search == "adversary")
        self._moves = Moves(trials, self._space, self._rng)
        self._bounds: Bounds
        self._tried: set[bytes] = set()
        self._surveyed: tuple[Failure | None, Mapping[int, Fault]] = (None, {})

    def run(self) -> Stop:
        is_users = self.best.recipe.scenario.name not in BUILT_IN
        self._bounds = Bounds(self._trials, self._struck().values())
        self._trials.work = 0  # Or a long run would use the budget up before any edit.
        self._spend(0.2, self._remove_picks)
        self._spend(0.3, self._leap)
        self._ran_out = False
        self._drop_idle()
        self._spend(0.5, self._seek_fewer_picks)
        self._spend(0.65 if is_users else 0.92, self._explore)
        self._spend(0.7 if is_users else 0.96, self._remove_picks)
        self._spend(0.75 if is_users else 1, self._polish)
        if is_users:
            if not self._trials.is_of_progress:  # Chosen draws can starve correct code too.
                self._spend(0.97, self._simplify_draws)
            self._spend(1, self._polish)
        self._drop_idle()
        self._cut_duration()
        self._write_script()
        return "budget" if self._ran_out else "settled"

    def start_afresh(self) -> None:
        """Each other failure is shrunk within its own bounds, and kept if it ends up smaller."""
        trials = self._trials
        if not (self._bounds.is_drawn and fresh_starts.may_help(self.best)):
            return
        for recipe in fresh_starts.dense_failures(trials, (1 + _FRESH_BUDGETS) * self._budget):
            its_trials = Trials(recipe, trials.original.result.steps)
            rival = _Search(its_trials, self._budget // 2, self._progress)
            if not trials.is_same_failure(rival.best.result):  # The scenario is not deterministic.
                return
            rival.run()
            trials.work += rival._trials.work
            trials.runs += rival._trials.runs
            if _bulk(rival.best) < _bulk(self.best):
                self.best = rival.best
            if not fresh_starts.may_help(self.best):
                return

    def _spend(self, share: float, phase: Callable[[], None]) -> None:
        """Runs `phase` until it ends, or all work so far comes to this share of the budget."""
        self._allowed = share * self._budget
        try:
            phase()
        except _OutOfBudgetError:
            self._ran_out = True

    def _leap(self) -> None:
        """The budget buys few attempts as long as a long run, so a short one is sought first."""
        short = max(_SHORT_STEPS, self._budget // 200)
        while self.best.result.steps > short:
            recipe = self._moves.edited(self.best, self._struck())
            self._offer(self._reseeded(recipe) if self._rng.chance(0.7) else recipe, short)

    def _remove_picks(self, failure: Failure | None = None) -> None:
        failure = failure or self.best
        if failure.choices.picks:
            for found in picks.fewer(failure, self._attempt):
                if self._size(found) <= self._size(self.best):
                    self.best = found

    def _seek_fewer_picks(self) -> None:
        """Another seed's failure may start with more picks than the best, and end with fewer."""
        idle = 0
        while (count := len(self.best.choices.picks)) and idle < (
            _PICKS_PATIENCE if count > 1 else _LAST_PICK_PATIENCE
        ):
            before = self._size(self.best)
            if found := self._attempt(self._reseeded(self.best.recipe)):
                self.best = min(self.best, found, key=self._size)
                self._remove_picks(found)
            idle = 0 if self._size(self.best) < before else idle + 1

    def _write_script(self) -> None:
        """The result holds its picks and no others, whatever is left of the budget."""
        best = self.best
        if best.choices.picks or best.recipe.picks:
            found = self._trials.attempt(picks.trimmed(best), best.result.steps)
            if found and found.result.hash == best.result.hash:
                self.best = found

    def _attempt(self, recipe: Recipe) -> Failure | None:
        self._charge()
        return self._trials.attempt(recipe, self._step_limit(recipe))

    def _step_limit(self, recipe: Recipe) -> int:
        best = self.best
        if not best.choices.picks:
            saved = max(0, _cost_of_faults(best) - _cost_of(len(recipe.faults)))
            most = max(best.result.steps, self._trials.original.result.steps)
            return min(most, best.result.steps + min(saved, READABLE_STEPS))
        return min(best.recipe.max_steps, 2 * best.result.steps + _SHORT_STEPS)

    def _explore(self) -> None:
        patience = _PATIENCE * max(1, self._budget // DEFAULT_BUDGET)
        if not self.best.plan and not self._space.names:
            # Only the seed can change.
            patience = _LAST_PICK_PATIENCE if len(self.best.choices.picks) == 1 else patience // 6
        last_gain = self._trials.runs
        while self._trials.runs - last_gain < patience:
            before = self.best
            self._remove_faults()
            self._lower_options()
            for _ in range(40):
                self._gamble()
            if self._size(self.best) < self._size(before):
                last_gain = self._trials.runs

    def _gamble(self) -> None:
        recipe = self._moves.edited(self.best, self._struck())
        if self._offer(recipe) or any(self._offer(self._reseeded(recipe)) for _ in range(2)):
            self._drop_idle()

    def _remove_faults(self) -> None:
        self._until_stuck(lambda: plans.removals(self.best.plan))

    def _lower_options(self) -> None:
        for name in self._space.names:
            for value in self._space.simpler(name, self.best.recipe.options):
                if self._offer(self._moves.with_option(self.best.recipe, name, value)):
                    break

    def _polish(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            self._remove_faults()
            self._until_stuck(lambda: plans.merges(self.best.plan))
            self._until_stuck(self._spelt_out)
            self._until_stuck(lambda: self._each_fault(faults.simpler))
            self._lower_options()
            self._until_stuck(lambda: self._each_fault(faults.rounder))

    def _spelt_out(self) -> Iterator[Plan]:
        plan, struck = self.best.plan, self._struck()
        yield plans.valid(struck.values())
        for position, fault in struck.items():
            yield plans.valid((*plan[:position], fault, *plan[position + 1 :]))

    def _each_fault(self, edits: Callable[[Fault], Iterable[Fault]]) -> Iterator[Plan]:
        plan = self.best.plan
        for position, fault in enumerate(plan):
            for edited in edits(fault):
                yield plans.valid((*plan[:position], edited, *plan[position + 1 :]))

    def _until_stuck(self, edits: Callable[[], Iterable[Plan]]) -> None:
        while any(
            self._offer(replace(self.best.recipe, faults=plans.stored(plan))) for plan in edits()
        ):
            pass

    def _simplify_draws(self) -> None:
        self._trials.records_draws = True
        self._tried.clear()
        self.best = self._trials.attempt(self.best.recipe, self.best.result.steps) or self.best
        shrinker = draws.DrawShrinker(lambda: self.best, self._offer)
        before = None
        while before is not self.best:
            before = self.best
            shrinker.improve()

    def _drop_idle(self) -> None:
        """Drops the faults that never struck, whatever is left of the budget."""
        plan, struck = self.best.plan, self._struck()
        if len(struck) < len(plan):
            # One that has not struck yet may have used a trigger up, which the second edit avoids.
            kept = tuple(plan[position] for position in sorted(struck))
            due = tuple(fault for fault in plan if fault.at <= self.best.result.time)
            for edit in kept, plans.valid(struck.values()), due:
                recipe = self._bounds.confined(replace(self.best.recipe, faults=plans.stored(edit)))
                if recipe and self._keep_if_smaller(recipe):
                    return

    def _cut_duration(self) -> None:
        """It must leave every step as it is, and leave fixed code something to be judged on."""
        best = self.best
        is_early = bool(best.result.unexercised)
        options = self._space.cut_to(best.recipe.options, best.result.time, is_early=is_early)
        if options is None:
            return
        recipe: Recipe | None = replace(best.recipe, options=options)
        if recipe and not self._space.takes_any_length:
            recipe = self._bounds.confined(recipe)
        cut = recipe and self._trials.attempt(recipe, best.result.steps)
        if cut and cut.result.hash == best.result.hash:
            self.best = cut

    def _struck(self) -> Mapping[int, Fault]:
        if self._surveyed[0] is not self.best:
            steps = self._trials.fault_steps(self.best)
            self._surveyed = (self.best, plans.strikes(self.best.plan, steps))
        return self._surveyed[1]

    def _reseeded(self, recipe: Recipe) -> Recipe:
        seed = self._rng.randrange(_NEW_SEEDS)
        return replace(recipe, seed=seed, draws={}, picks={}, branches=())

    def _charge(self) -> None:
        if self._trials.work >= self._allowed:
            raise _OutOfBudgetError
        if self._progress:
            self._progress(f"{self.best.result.steps:,} steps after {self._trials.runs:,} runs")
        self._trials.work += 1  # So that edits which are never run still come to an end.

    def _offer(self, wanted: Recipe, max_steps: int | None = None) -> bool:
        self._charge()
        if (recipe := self._bounds.confined(wanted)) is None:
            return False
        choices = recipe.seed, recipe.draws, recipe.picks, recipe.branches
        text = repr((choices, recipe.options, recipe.faults, max_steps))
        key = sha256(text.encode()).digest()
        if key in self._tried:
            return False
        self._tried.add(key)
        return self._keep_if_smaller(recipe, max_steps)

    def _keep_if_smaller(self, recipe: Recipe, max_steps: int | None = None) -> bool:
        found = self._trials.attempt(recipe, max_steps or self._step_limit(recipe))
        if found is None or self._size(found) >= self._size(self.best):
            return False
        self.best = replace(found, recipe=draws.trimmed(found)) if found.draws else found
        return True

    def _size(self, failure: Failure) -> tuple[float, ...]:
        return (
            *_bulk(failure),
            self._space.rank(failure.recipe.options),
            sum(map(faults.intricacy, failure.plan)),
            *draws.weight(failure.draws),
        )

"""Decides from which steps to run again, and tests the jumps that it finds.

It halves the span in which the estimate rises most, until that span is one step. Bad luck may lead
it to the wrong step, but further runs there then move the rise elsewhere, and it follows.

A step that was chosen for looking good flatters itself. So each is tested on new runs, whose number
is fixed beforehand, and only one that passes is called a jump.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import expm1

from dsim.search.explain.curve import Tally, estimate, p_value

# The least rise that is worth looking for.
LEAST_RISE = 0.15
# For all of the tests together: the chance of calling any step a jump that is none.
FALSE_ALARMS = 0.02

_MAX_TESTS = 4
_EXPECTED_JUMPS = 3
_MAX_POINTS = 90
_GRID_POINTS = 8
_BATCH_RUNS = 4
_START_RUNS = 100
_SETTLED_RUNS = 24
# With fewer runs than this in all, a curve may look smooth only because little is known of it.
_SMOOTH_RUNS = 300
_TEST_RUNS = (8, 80)
# The last step needs no runs, since the violation has happened.
_KNOWN = Tally(500, 500)
# Of the budget. The rest is kept for the tests.
_SEARCH_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class Point:
    step: int
    # Estimated from its own runs and its neighbours'.
    share: float
    runs: int
    failed: int


@dataclass(frozen=True, slots=True)
class Jump:
    step: int
    share_before: float
    share: float
    # The runs of its test alone.
    before: Tally
    after: Tally


class Search:
    def __init__(
        self,
        fails_after: Callable[[int], bool],
        runs_left: Callable[[], float],
        weights: Sequence[float],
    ) -> None:
        """`weights[n]` says how likely step n + 1 is to matter, against the others."""
        self._fails_after = fails_after
        self._runs_left = runs_left
        self._weight_to = [0.0, *accumulate(weights)]
        self._end = len(weights)
        self._tallies = {0: Tally(), self._end: Tally()}
        self._tests: dict[int, tuple[Tally, Tally]] = {}
        # Whether the budget ended the search.
        self.is_cut_short = False

    @property
    def start(self) -> Tally:
        return self._tallies[0]

    def sample(self, step: int, runs: int) -> Tally:
        """Returns the new runs alone."""
        failed = runs if step == self._end else sum(self._fails_after(step) for _ in range(runs))
        tally = self._tallies.setdefault(step, Tally())
        if step != self._end:
            tally.runs += runs
            tally.failed += failed
        return Tally(runs, failed)

    def is_certain(self) -> bool:
        """Whether every run fails from the start. It stops at the first that does not."""
        while self.start.failed == self.start.runs < _START_RUNS and self._runs_left() >= 1:
            self.sample(0, 1)
        self.is_cut_short = self.start.failed == self.start.runs < _SETTLED_RUNS
        return self.start.failed == self.start.runs and not self.is_cut_short

    def run(self) -> None:
        kept = (1 - _SEARCH_SHARE) * self._runs_left()
        is_poor = self._runs_left() < 50 * _BATCH_RUNS
        batch = _BATCH_RUNS // 2 if is_poor else _BATCH_RUNS
        if self._runs_left() >= batch:
            self.sample(0, batch)
        for part in range(1, 1 if is_poor else _GRID_POINTS):
            if self._end > 1:
                self.sample(self._between(0, self._end, part / _GRID_POINTS), batch)
        while True:
            while (step := self._most_wanted()) is not None and self._runs_left() >= kept + batch:
                self.sample(step, batch)
            self.is_cut_short = step is not None
            if not self._test_next():
                return
            kept = min(kept, self._runs_left()) / 2

    def points(self) -> list[Point]:
        steps = sorted(self._tallies)
        tallies = [self._tallies[step] for step in steps]
        rate = _EXPECTED_JUMPS / self._weight_to[-1]
        chances = [-expm1(-rate * self._weight(*span)) for span in pairwise(steps)]
        shares = [*estimate([*tallies[:-1], _KNOWN], chances)[:-1], 1.0]
        return [
            Point(step, round(share, 3), tally.runs, tally.failed)
            for step, share, tally in zip(steps, shares, tallies, strict=True)
        ]

    def jumps(self) -> list[Jump]:
        """Those that passed their test, the largest first."""
        shares = {point.step: point.share for point in self.points()}
        passed = [
            Jump(step, shares[step - 1], shares[step], *tallies)
            for step, tallies in self._tests.items()
            if p_value(*tallies) <= FALSE_ALARMS / _MAX_TESTS
            and shares[step] - shares[step - 1] >= LEAST_RISE / 2
        ]
        return sorted(passed, key=lambda jump: jump.share_before - jump.share)

    def _most_wanted(self) -> int | None:
        """The step at which runs would say most, or None if the curve is known well enough."""
        points = self.points()
        wishes: list[tuple[float, int]] = []
        least = LEAST_RISE
        if sum(point.runs for point in points) < _SMOOTH_RUNS:
            least = min(least, max(high.share - low.share for low, high in pairwise(points)))
        for at, (low, high) in enumerate(pairwise(points)):
            rise = high.share - low.share
            # A jump that has not been placed yet is spread over the spans around it.
            around = points[min(at + 3, len(points) - 1)].share - points[max(at - 2, 0)].share
            if rise < least and (rise < LEAST_RISE / 3 or around - rise < LEAST_RISE):
                continue
            if high.step - low.step > 1 and len(points) < _MAX_POINTS:
                wishes.append((rise, self._between(low.step, high.step, 0.5)))
            wishes += [
                (rise * _BATCH_RUNS / (_BATCH_RUNS + point.runs), point.step)
                for point in (low, high)
                if point.runs < _SETTLED_RUNS and point.step != self._end
            ]
        return max(wishes)[1] if wishes else None

    def _test_next(self) -> bool:
        """Tests the steepest step that has had no test. Says whether there was one."""
        rises = [
            (high.share - low.share, high.step)
            for low, high in pairwise(self.points())
            if high.step - low.step == 1 and high.step not in self._tests
        ]
        rise, step = max(rises, default=(0, 0))
        if rise < LEAST_RISE or len(self._tests) == _MAX_TESTS:
            return False
        least, most = _TEST_RUNS
        runs = int(min(most, 20 / rise**2, self._runs_left() / 2))
        if runs < least:
            self.is_cut_short = True
            return False
        self._tests[step] = self.sample(step - 1, runs), self.sample(step, runs)
        return True

    def _weight(self, low: int, high: int) -> float:
        return self._weight_to[high] - self._weight_to[low]

    def _between(self, low: int, high: int, part: float) -> int:
        """The step strictly between the two that has this part of their weight up to it."""
        wanted = self._weight_to[low] + part * self._weight(low, high)
        return bisect_left(self._weight_to, wanted, low + 1, high - 1)

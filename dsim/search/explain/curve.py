"""Estimates the chance of the violation after each step, from a few runs at some of them.

A step that decides nothing leaves the chance as it was, so the curve is flat between its jumps,
and neighbouring steps can pool their runs. Where the jumps are is unknown, so the estimate is the
average over every way to cut the steps into flat stretches, each weighted by how well it fits.
Stretches are independent, so one pass forward and one back sum over all the ways. This is the
product partition model (Barry and Hartigan, 1992).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb, exp, inf, lgamma, log

# Before any run, a stretch is this likely to be one in which the violation is already certain.
_CERTAIN = 0.3


@dataclass(slots=True)
class Tally:
    runs: int = 0
    failed: int = 0


def estimate(tallies: Sequence[Tally], jump_chances: Sequence[float]) -> list[float]:
    """`jump_chances[i]`, between 0 and 1, is the prior chance of a jump after `tallies[i]`."""
    size = len(tallies)
    # For tallies[first:end] as one stretch: the logarithm of its weight, and its share.
    stretches: dict[tuple[int, int], tuple[float, float]] = {}
    for first in range(size):
        runs, failed, flat = 0, 0, 0.0
        for last in range(first, size):
            runs, failed = runs + tallies[last].runs, failed + tallies[last].failed
            fit, share = stretch(runs, failed)
            jump = jump_chances[last] if last + 1 < size else None
            stretches[first, last + 1] = fit + flat + log(jump or 1), share
            flat += log(1 - (jump or 0))
    before, after = [0.0] + [-inf] * size, [-inf] * size + [0.0]
    for end in range(1, size + 1):
        before[end] = _log_sum([before[at] + stretches[at, end][0] for at in range(end)])
    for first in reversed(range(size)):
        ends = range(first + 1, size + 1)
        after[first] = _log_sum([stretches[first, at][0] + after[at] for at in ends])
    changes = [0.0] * (size + 1)
    for (first, end), (weight, share) in stretches.items():
        part = share * exp(before[first] + weight + after[end] - before[size])
        changes[first] += part
        changes[end] -= part
    shares, total = [], 0.0
    for change in changes[:size]:
        total += change
        shares.append(min(1.0, max(0.0, total)))
    return shares


@lru_cache(maxsize=1 << 14)
def stretch(runs: int, failed: int) -> tuple[float, float]:
    """The logarithm of the chance of these outcomes, and the share that they suggest.

    The share is 1 with the chance `_CERTAIN`, and otherwise has Jeffreys' prior, Beta(1/2, 1/2).
    """
    fit = lgamma(failed + 0.5) + lgamma(runs - failed + 0.5) - lgamma(runs + 1) - 2 * lgamma(0.5)
    fit += log(1 - _CERTAIN)
    share = (failed + 0.5) / (runs + 1)
    if failed < runs:
        return fit, share
    whole = exp(fit) + _CERTAIN
    return log(whole), (exp(fit) * share + _CERTAIN) / whole


def p_value(before: Tally, after: Tally) -> float:
    """How often equal chances would put `after` this far ahead: Fisher's exact test, one-sided."""
    failed = before.failed + after.failed
    ways = sum(
        comb(after.runs, count) * comb(before.runs, failed - count)
        for count in range(after.failed, min(failed, after.runs) + 1)
    )
    return ways / comb(before.runs + after.runs, failed)


def _log_sum(logarithms: Sequence[float]) -> float:
    most = max(logarithms)
    return most + log(sum(exp(each - most) for each in logarithms))

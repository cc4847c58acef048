"""Jepsen's counter, whose every read is current, and Maelstrom's, which only has to converge."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import accumulate
from math import gcd, isfinite, lcm

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import shown
from dsim_verify.workloads.final_reads import final_reads, is_cut_short
from dsim_verify.workloads.functions import DECREMENTS, INCREMENTS, READS, is_number
from dsim_verify.workloads.part import Part, Proof, ended

BOUNDS = "counter bounds"
CONVERGENCE = "counter convergence"
Number = int | Fraction

_ADDS_SHOWN = 4
_MAX_BITS = 1 << 26
_MAX_SUMS = 1 << 18


def exact(value: Json) -> Number | None:
    """A decimal as it was written, so that sums do not round. None if it is no number."""
    if type(value) is int:
        return value
    return Fraction(str(value)) if is_number(value) and isfinite(value) else None


def plain(number: Number) -> int | float:
    return int(number) if number.denominator == 1 else float(number)


def check_bounds(part: Part) -> None:
    """A read includes each add that completed before it began, and perhaps those it overlaps.

    So it is lowest with the increments that had completed and the decrements that had begun, and
    highest the other way round. Without decrements these are Jepsen's bounds.
    """
    deltas, initial = _deltas(part), part.settings.get("initial", 0)
    begun = _Running((op.invoked, d) for op, d in deltas.items() if op.status != "fail")
    done = _Running((ended(op), d) for op, d in deltas.items() if op.status == "ok")
    start = _number(initial, None)
    for read in part.having(READS, "ok"):
        part.exercised = True
        surely_up, surely_down = done.before(read.invoked)
        maybe_up, maybe_down = begun.before(ended(read))
        low, high = start + surely_up + maybe_down, start + maybe_up + surely_down
        seen = _seen(read, start)
        if low <= seen <= high or not part.is_first(BOUNDS):
            continue
        allowed = f"{plain(low)}" if low == high else f"from {plain(low)} to {plain(high)}"
        message = f"A read gave {shown(read.result)} when the counter could only be {allowed}."
        adds = [op for op in deltas if op.invoked < ended(read)]
        part.proofs[BOUNDS] = _proof(message, read, adds, deltas, seen - min(max(seen, low), high))
        if start + maybe_down <= seen <= start + maybe_up:
            part.warnings.append(
                "counter allows no stale read. If reads may lag, as in Maelstrom, "
                f"check it as {'pn' if maybe_down else 'g'}-counter"
            )


def check_convergence(part: Part) -> None:
    """Each final read is the sum of the acknowledged adds and some of those that timed out."""
    deltas, start = _deltas(part), _number(part.settings.get("initial", 0), None)
    certain = start + sum(delta for op, delta in deltas.items() if op.status == "ok")
    open_deltas = [delta for op, delta in deltas.items() if op.status == "info" and delta]
    is_sum = _subset_sums(open_deltas, part.watch)
    finals = [] if is_cut_short(part) else final_reads(part.operations)
    part.exercised = bool(finals)
    part.facts["final_reads"] = [read.result for read in finals]
    part.summary.append(f"final reads: {len(finals):,}. Earlier reads may lag, and are not judged")
    for read in finals:
        excess = _seen(read, start) - certain
        if (fits := is_sum(excess)) is None:
            part.undecided = ["the adds that timed out have too many different sums to try"]
        elif not fits and part.is_first(CONVERGENCE):
            message = (
                f"A final read gave {shown(read.result)}, but the acknowledged adds come to "
                f"{plain(certain)}."
            )
            if open_deltas:
                message += f" No choice among the {len(open_deltas):,} that timed out makes it up."
            part.proofs[CONVERGENCE] = _proof(message, read, list(deltas), deltas, excess)


class _Running:
    """The sums of the increments and of the decrements before any rank."""

    def __init__(self, ranked: Iterable[tuple[int, Number]]) -> None:
        pairs = sorted(ranked)
        self._ranks = [rank for rank, _ in pairs]
        self._up: list[Number] = [0, *accumulate(max(delta, 0) for _, delta in pairs)]
        self._down: list[Number] = [0, *accumulate(min(delta, 0) for _, delta in pairs)]

    def before(self, rank: int) -> tuple[Number, Number]:
        count = bisect_left(self._ranks, rank)
        return self._up[count], self._down[count]


def _subset_sums(
    deltas: list[Number], watch: Callable[[], None]
) -> Callable[[Number], bool | None]:
    """Says whether some of `deltas` add up to a number, or None if that is too hard to tell.

    Leaving a decrement out is the same as taking it and adding its size, so only sizes matter.
    Bundles of 1, 2, 4 and so on of one size give every count of it in few steps.
    """
    lowest = sum(delta for delta in deltas if delta < 0)
    unit = Fraction(gcd(*(d.numerator for d in deltas)) or 1, lcm(*(d.denominator for d in deltas)))
    bundles = []
    for size, left in Counter(max(delta, -delta) for delta in deltas).items():
        count = 1
        while left:
            bundles.append(int(size / unit) * count)
            left -= count
            count = min(2 * count, left)
    total = sum(bundles)
    bits, sums = 1, {0}
    for bundle in sorted(bundles):
        watch()
        if total <= _MAX_BITS:
            bits |= bits << bundle
        elif len(sums) <= _MAX_SUMS:
            sums |= {each + bundle for each in sums}

    def is_sum(number: Number) -> bool | None:
        steps = (number - lowest) / unit
        if steps.denominator != 1 or not 0 <= steps <= total:
            return False
        if total <= _MAX_BITS:
            return bool(bits >> int(steps) & 1)
        return steps in sums or steps == total or (False if total in sums else None)

    return is_sum


def _proof(
    message: str,
    read: Operation,
    adds: list[Operation],
    deltas: dict[Operation, Number],
    excess: Number,
) -> Proof:
    suspects = [op for op in adds if op.status == "fail" and deltas[op] == excess][-1:]
    if suspects:
        message += " It would fit if an add that failed had taken effect."
    if len(adds) > _ADDS_SHOWN:
        message += f" Of the {len(adds):,} adds before it, the last {_ADDS_SHOWN} are shown."
    return Proof(message, [*suspects, *adds[-_ADDS_SHOWN:], read], adds)


def _deltas(part: Part) -> dict[Operation, Number]:
    deltas = {}
    for op in part.having((*INCREMENTS, *DECREMENTS)):
        size = 1 if op.value is None and op.f != "add" else _number(op.value, op)
        deltas[op] = -size if op.f in DECREMENTS else size
    return deltas


def _seen(read: Operation, start: Number) -> Number:
    """Stores give nil for a counter that nobody has touched."""
    return start if read.result is None else _number(read.result, read)


def _number(value: Json, op: Operation | None) -> Number:
    if (number := exact(value)) is None:
        what = op.f if op else "initial value"
        raise MisfitError(f"a counter's {what} needs a number, not {shown(value)}", op)
    return number

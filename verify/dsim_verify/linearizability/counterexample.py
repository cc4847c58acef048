"""Shrinks a refuted history to a few calls that fail for the same reason.

Leaving calls out is an easy way to fail for another reason: a read alone has lost its write. So
a smaller set must be closed under what its calls depend on, if the model can tell. Otherwise it
must be part of an order that works, and still lead to a state that the culprit really met.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import combinations

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import Call, Refuted, State
from dsim_verify.linearizability.orders import first_place, states_along
from dsim_verify.linearizability.shares import Share, ShareSpentError, decide_again
from dsim_verify.linearizability.shortage import shortage_witnesses
from dsim_verify.linearizability.spec import Spec

_FIRST_WINDOW = 2
_RECENT_CALLS = 300
_MOST_FOR_PAIRS = 40


class Shrinker:
    """`best` is refuted at every moment, so the budget may end the work anywhere."""

    def __init__(self, spec: Spec, culprit: Call, calls: list[Call]) -> None:
        self._spec = spec
        self._culprit = culprit
        self.best = calls

    def by_closure(self, order: list[Call], budget: Budget) -> bool:
        """`order` has the other calls of `best`, recent ones last. False if there is no closure."""
        spec, pool = self._spec, self.best
        pinned = [self._culprit, *spec.related(self._culprit, pool)]
        size = _FIRST_WINDOW
        if len(order) > 4 * _RECENT_CALLS and (suspects := self._suspects(order, pinned, budget)):
            closed = spec.closure(suspects, pool)
            if closed is None:
                return False
            self._adopt(closed, budget)
        # The cause of a shortage can lie far back, where a growing window takes in everything.
        is_long = self.best is pool and len(order) > 4 * _RECENT_CALLS
        if is_long and spec.closure([self._culprit], [self._culprit]) is not None:
            witnesses = shortage_witnesses(spec.machine(pool))
            if witnesses and (closed := spec.closure(_in_order([*pinned, *witnesses]), pool)):
                self._adopt(closed, budget)
        while self.best is pool:
            budget.spend(len(pool) // 8)
            closed = spec.closure(_in_order([*pinned, *order[-size:]]), pool)
            if closed is None:
                return False
            if self._adopt(closed, budget) or size >= len(order):
                break
            size *= 4

        def attempt(kept: list[Call]) -> list[Call] | None:
            budget.spend(len(self.best) + len(self.best) ** 2 // 1000)
            closed = spec.closure(_in_order([*pinned, *kept]), self.best)
            if closed is None or not self._adopt(closed, budget):
                return None
            return [call for call in closed if call not in pinned]

        _reduce([call for call in self.best if call not in pinned], attempt)
        return True

    def _suspects(self, order: list[Call], pinned: list[Call], budget: Budget) -> list[Call]:
        """A counterexample among recent calls. Closing one set is much cheaper than many."""
        spec, culprit = self._spec, self._culprit
        old = [call for call in order[: -2 * _RECENT_CALLS] if call in pinned]
        for size in range(_RECENT_CALLS, 2 * _RECENT_CALLS, 10):
            between = [call for call in order[-2 * _RECENT_CALLS : -size] if call in pinned]
            recent = [*old, *between, *order[-size:]]
            if states_along(spec, recent) is not None:
                trial = Shrinker(spec, culprit, self.best)
                if trial._adopt(_in_order([*recent, culprit]), budget):
                    return trial.best if trial.by_closure(recent, budget) else []
                break
        return []

    def along(self, order: list[Call], met: Collection[State] | None, budget: Budget) -> None:
        """`order` explains all of `best` but the culprit. `met` are states to keep leading to."""
        spec, culprit = self._spec, self._culprit
        states = states_along(spec, order)
        if states is None:
            return
        pinned = set(spec.related(culprit, self.best)) & set(order)
        right_at = self._last_accepting(states)
        if met is not None and right_at is not None:
            # The call that last made the answer right, and not an older one that also did.
            changes = (at for at in reversed(range(right_at)) if states[at] != states[right_at])
            if (made_at := next(changes, None)) is not None:
                pinned.add(order[made_at])
                right_at = made_at

        def attempt(kept: list[Call]) -> list[Call] | None:
            budget.spend(len(kept) + 1)
            passed = states_along(spec, kept) if pinned.issubset(kept) else None
            if passed is None:
                return None
            if met is not None and not any(s in met for s in passed[first_place(kept, culprit) :]):
                return None
            # A stale answer must stay stale, and not become one that was never right.
            if right_at is not None and self._last_accepting(passed) is None:
                return None
            return kept if self._adopt(_in_order([*kept, culprit]), budget) else None

        end = first_place(order, culprit)
        if right_at is not None:
            end = min(end, right_at)
        margin = 1
        while margin < end:
            cut = end - margin
            if shorter := attempt(_without_loops(order[:cut], states) + order[cut:]):
                order = shorter
                break
            margin *= 4
        order = _reduce(order, attempt)
        # What one call does, another often undoes: neither can go alone.
        while len(order) <= _MOST_FOR_PAIRS:
            rests = ([c for c in order if c not in pair] for pair in combinations(order, 2))
            if (rest := next(filter(None, map(attempt, rests)), None)) is None:
                break
            order = _reduce(rest, attempt)

    def _last_accepting(self, states: list[State]) -> int | None:
        for index in reversed(range(len(states))):
            if list(self._spec.step(states[index], self._culprit)):
                return index
        return None

    def _adopt(self, calls: list[Call], budget: Budget) -> bool:
        if len(calls) >= len(self.best):
            return False
        share = Share(budget, 50_000 + 50 * len(calls))
        try:
            refuted = isinstance(decide_again(self._spec, calls, share), Refuted)
        except ShareSpentError:
            budget.spend(0)  # Raises if more than this one attempt has run out.
            return False
        if refuted:
            self.best = calls
        return refuted


def _reduce(calls: list[Call], attempt: Callable[[list[Call]], list[Call] | None]) -> list[Call]:
    """Delta debugging (Zeller and Hildebrandt): drops ever smaller runs, the oldest first."""
    size = max(1, len(calls) // 2)
    while True:
        before, start = len(calls), 0
        while start < len(calls):
            smaller = attempt(calls[:start] + calls[start + size :])
            if smaller is None:
                start += size
            else:
                calls = smaller
        if size == 1 and len(calls) == before:
            return calls
        size = max(1, min(size, len(calls)) // 2)


def _without_loops(order: list[Call], states: list[State]) -> list[Call]:
    """Leads to the same state as `order`, and never through one state twice."""
    first: dict[State, int] = {}
    for index in range(len(order) + 1):
        first.setdefault(states[index], index)
    kept = []
    index = len(order)
    while index := first[states[index]]:
        index -= 1
        kept.append(order[index])
    return kept[::-1]


def _in_order(calls: Iterable[Call]) -> list[Call]:
    return sorted(dict.fromkeys(calls), key=lambda call: call.invoked)

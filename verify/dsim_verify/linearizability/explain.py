"""Works out why a history is not linearizable."""

from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import dataclass

from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Linearizable, Refuted, State, prefix
from dsim_verify.linearizability.counterexample import Shrinker
from dsim_verify.linearizability.explanation import Explanation, as_violation, describe
from dsim_verify.linearizability.orders import first_place, states_along
from dsim_verify.linearizability.possible_states import possible_states
from dsim_verify.linearizability.shares import Share, ShareSpentError, decide_again, deciding_share
from dsim_verify.linearizability.spec import Spec

__all__ = ["Explanation", "Narrowed", "as_violation", "explain", "narrowed"]

# Each stage has its own allowance, so that a hard one does not starve the next.
_STATES_WORK = 60_000
_SHRINKING_WORK = 300_000
_MAX_STATES = 20
# A larger closure is shrunk further by the method for models that have none.
_READABLE_CALLS = 8
# The search for states goes no further back than this many calls.
_MOST_FOR_ALL_ORDERS = 2_000


@dataclass(frozen=True, slots=True)
class Narrowed(Refuted):
    """Bounds that `narrowed` has worked on, so that its hard decisions are not made twice."""

    # The decision on the history up to the return before `latest`, if one was made.
    before: Linearizable | None = None


def explain(spec: Spec, calls: list[Call], refuted: Refuted, budget: Budget) -> Explanation:
    """Never raises BudgetSpentError: the answer is then the best so far."""
    if not isinstance(refuted, Narrowed):
        refuted = narrowed(spec, calls, refuted, budget)
    calls = prefix(calls, refuted.latest)
    culprit = next(call for call in calls if call.returned == refuted.latest)
    found = Explanation(culprit.operation, is_first=refuted.earliest == refuted.latest)
    shrinker = Shrinker(spec, culprit, calls)
    try:
        _fill_in(found, spec, calls, culprit, shrinker, refuted.before, budget)
    except BudgetSpentError as spent:
        found.unfinished = str(spent)
    found.counterexample = list(dict.fromkeys(call.operation for call in shrinker.best))
    return found


def narrowed(spec: Spec, calls: list[Call], refuted: Refuted, budget: Budget) -> Narrowed:
    """Bounds that are both ranks of returns, and the same one unless the budget runs out."""
    ranks = sorted(call.returned for call in calls if call.returned != NEVER)
    high = bisect_right(ranks, refuted.latest) - 1
    low = min(high, bisect_left(ranks, refuted.earliest))
    share = deciding_share(budget, calls)
    probes = 0
    last_good: tuple[int, Linearizable | None] = -1, None
    with suppress(BudgetSpentError):
        while low < high:
            # One of the two bounds is mostly exact.
            middle = low if probes == 0 else high - 1 if probes == 1 else (low + high) // 2
            probes += 1
            decision = decide_again(spec, prefix(calls, ranks[middle]), share)
            if isinstance(decision, Refuted):
                high = min(middle, bisect_right(ranks, decision.latest) - 1)
                low = min(high, max(low, bisect_left(ranks, decision.earliest)))
            else:
                low, last_good = middle + 1, (middle, decision)
    return Narrowed(ranks[low], ranks[high], last_good[1] if last_good[0] == high - 1 else None)


def _fill_in(
    found: Explanation,
    spec: Spec,
    calls: list[Call],
    culprit: Call,
    shrinker: Shrinker,
    before: Linearizable | None,
    budget: Budget,
) -> None:
    others = [call for call in calls if call is not culprit]
    order = None if before is None else _same_order(before.order(), others)
    if order is None and found.is_first:
        order = _order_of(spec, others, budget)
    met: list[State] = []
    if order is not None:
        found.order_before = order
        met = _note_states(found, spec, others, order, culprit, budget)
        # Without optional calls that the order has no use for, the history is still refuted.
        used = {culprit, *order}
        shrinker.best = [call for call in calls if call in used]
    closed = True
    try:
        closed = shrinker.by_closure(order or others, Share(budget, _SHRINKING_WORK))
    except ShareSpentError as spent:
        found.unfinished = str(spent)
    if order is None:
        found.unfinished = "the work allowed for an explanation"
    elif not closed:
        shrinker.along(order, set(met), Share(budget, _SHRINKING_WORK + 5 * len(order)))
    elif len(shrinker.best) > _READABLE_CALLS:
        rest = _order_of(spec, [call for call in shrinker.best if call is not culprit], budget)
        if rest is not None:
            shrinker.along(rest, None, Share(budget, _SHRINKING_WORK))
            found.unfinished = None


def _same_order(order: list[Call], calls: list[Call]) -> list[Call] | None:
    """An order of a shorter prefix, in the calls of this one. None if it needs any other."""
    by_rank = {call.invoked: call for call in calls}
    if len(by_rank) < len(calls) or any(call.invoked not in by_rank for call in order):
        return None
    return [by_rank[call.invoked] for call in order]


def _order_of(spec: Spec, calls: list[Call], budget: Budget) -> list[Call] | None:
    try:
        decision = decide_again(spec, calls, deciding_share(budget, calls))
        return decision.order() if isinstance(decision, Linearizable) else None
    except ShareSpentError:
        return None


def _note_states(
    found: Explanation,
    spec: Spec,
    others: list[Call],
    order: list[Call],
    culprit: Call,
    budget: Budget,
) -> list[State]:
    """Starts from the states of one order, then searches from ever earlier places in it."""
    place = first_place(order, culprit)
    start = max(0, place - _MOST_FOR_ALL_ORDERS)
    states = _states_from(spec, order, start, budget)
    if states is None:
        return []
    met = dict.fromkeys(reversed(states[place - start :]))
    blocked = _blocked(spec, order[place:], states[place - start :], culprit)
    share = Share(budget, _STATES_WORK)
    try:
        for cut in dict.fromkeys([place, max(start, place - 12), start]):
            done = set(order[:cut])
            rest = [call for call in others if call not in done]
            met |= dict.fromkeys(possible_states(spec, states[cut - start], rest, culprit, share))
            found.all_states = cut == 0 and len(met) <= _MAX_STATES
    except ShareSpentError:
        pass
    finally:
        placed = set(order)
        unused = [call for call in others if call.returned == NEVER and call not in placed]
        for state in list(met)[:_MAX_STATES]:
            # What a timed-out call accounts for is not the culprit's fault.
            nearer = spec.nearest(state, culprit, unused)
            if not list(spec.step(nearer, culprit)):
                state = nearer
            found.reasons.append(_reason(spec, state, culprit, blocked.get(state)))
            found.states.append(spec.plain(state))
    return list(met)


def _states_from(spec: Spec, order: list[Call], start: int, budget: Budget) -> list[State] | None:
    """The states along `order` from `start` on, without keeping the earlier ones."""
    skip = next((at for at in reversed(range(start)) if spec.settles(order[at])), None)
    reachable = list(spec.settles(order[skip])) if skip is not None else [spec.initial]
    for at in range(0 if skip is None else skip + 1, start):
        after = (each for state in reachable for each in spec.step(state, order[at]))
        reachable = list(dict.fromkeys(after))
        if at % 256 == 0:
            budget.spend(256)
    paths = (states_along(spec, order[start:], (state,)) for state in reachable)
    return next(filter(None, paths), None)


def _blocked(
    spec: Spec, order: list[Call], states: list[State], culprit: Call
) -> dict[State, Call]:
    """For states that accept the culprit, the later call that is then refused."""
    blocked = {}
    for index, state in enumerate(states):
        reachable = list(spec.step(state, culprit))
        for call in order[index:] if reachable else ():
            reachable = list(dict.fromkeys(s for now in reachable for s in spec.step(now, call)))
            if not reachable:
                blocked[state] = call
                break
    return blocked


def _reason(spec: Spec, state: State, culprit: Call, blocked: Call | None) -> str:
    if not list(spec.step(state, culprit)):
        return spec.refusal(state, culprit)
    other = describe(blocked.operation) if blocked else "another operation"
    return f"it fits the state {spec.show(state)}, but then {other} does not"

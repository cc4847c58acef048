"""Tries to decide a queue history in which values repeat, by way of histories in which none does.

The problem is hard in general, so each method here proves only one verdict:

- A history is refuted if a value comes out more often than it can have gone in.
- A run of a queue is still one when every trace of some values is erased. So a history is refuted
  if it is without the values that repeat.
- A history is linearizable if it is once each copy has a name of its own, however the dequeues
  are shared out among the copies. One likely way is tried.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from heapq import heappop, heappush
from itertools import accumulate
from operator import attrgetter

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted
from dsim_verify.linearizability.models.queue_stays import decide_queue

# The ranks of an enqueue's invocation and return. As no two share them, they name the copy.
_Copy = tuple[int, int]


def decide_with_repeats(
    initial: tuple[Hashable, ...], calls: list[Call], ordered: bool, budget: Budget
) -> Decision | None:
    first_copies = tuple((2 * at - 1, 2 * at) for at in range(-len(initial), 0))
    copies: defaultdict[Hashable, list[_Copy]] = defaultdict(list)
    for value, copy in zip(initial, first_copies, strict=True):
        copies[value].append(copy)
    for call in calls:
        if call.f == "enqueue":
            copies[call.value].append((call.invoked, call.returned))
    dequeues = [call for call in calls if call.f == "dequeue" and call.has_result]
    dequeues.sort(key=attrgetter("returned"))
    if (overdrawn := _overdrawn(copies, dequeues)) is not None:
        return Refuted(0, overdrawn.returned)

    repeated = {value for value in copies if len(copies[value]) > 1}
    single = decide_queue(
        tuple(value for value in initial if value not in repeated),
        [call for call in calls if call.value not in repeated and call.result not in repeated],
        ordered,
        budget,
    )
    if isinstance(single, Refuted):
        return Refuted(0, single.latest)

    given = _share_out(copies, dequeues, ordered)
    originals = {}
    for call in calls:
        if call.f == "enqueue":
            originals[replace(call, value=(call.invoked, call.returned))] = call
        elif call.result is None or call in given:
            originals[replace(call, result=given.get(call))] = call
        elif call.returned != NEVER:
            return None
    guess = decide_queue(first_copies, list(originals), ordered, budget)
    if isinstance(guess, Linearizable):
        return Linearizable(lambda: [originals[call] for call in guess.order()])
    return None


def _overdrawn(copies: defaultdict[Hashable, list[_Copy]], dequeues: list[Call]) -> Call | None:
    taken: Counter[Hashable] = Counter()
    for call in dequeues:
        if call.result is not None and call.returned != NEVER:
            taken[call.result] += 1
            if taken[call.result] > bisect_left(copies[call.result], (call.returned,)):
                return call
    return None


def _share_out(
    copies: defaultdict[Hashable, list[_Copy]], dequeues: list[Call], ordered: bool
) -> dict[Call, _Copy]:
    """Each dequeue takes the copy that arrived first, of those that fit among the single values."""
    leaving = sorted(
        (call.invoked, copies[call.result][0][1])
        for call in dequeues
        if ordered and call.returned != NEVER and len(copies[call.result]) == 1
    )
    # The first return among the enqueues of `leaving[at:]`.
    arrived_by = [*accumulate((rank for _, rank in reversed(leaving)), min, initial=NEVER)][::-1]
    # What arrived before `gone[at]` has left by `returns[at]`.
    returns, gone = [-NEVER], [-NEVER]
    waiting: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)
    offered: Counter[Hashable] = Counter()
    given = {}
    for call in dequeues:
        value, cleared = call.result, call.invoked
        if value is not None:
            limit = min(call.returned, arrived_by[bisect_right(leaving, (call.returned,))])
            heap, mine = waiting[value], copies[value]
            while offered[value] < len(mine) and mine[offered[value]][0] < limit:
                heappush(heap, mine[offered[value]][::-1])
                offered[value] += 1
            while heap and heap[0][0] < gone[bisect_left(returns, call.invoked) - 1]:
                heappop(heap)
            if not heap:
                continue
            given[call] = heappop(heap)[::-1]
            cleared = given[call][0] if ordered else -NEVER
        returns.append(call.returned)
        gone.append(max(gone[-1], cleared))
    return given

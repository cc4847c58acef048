"""The general search: a quick count, one exact walk, and when that stalls, walks over windows.

To fail, the exact walk must try every way of getting there from the start. But the cause is
mostly near. So it takes turns with walks over a window around the place, which doubles while they
find an order. These let a timed-out operation be used any number of times, and count only the
kinds that such an order overdraws.
"""

from collections import Counter
from collections.abc import Generator, Hashable

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted
from dsim_verify.linearizability.moves import ASK, READ, Machine, Move
from dsim_verify.linearizability.shortage import first_shortage
from dsim_verify.linearizability.spec import Spec
from dsim_verify.linearizability.timeline import Timeline
from dsim_verify.linearizability.trail import order_of, placements
from dsim_verify.linearizability.walk import Trail, Walk

_TURN_WORK = 400


def decide(spec: Spec, calls: list[Call], budget: Budget) -> Decision:
    """`calls` are in the order of invocation. Raises BudgetSpentError."""
    return spec.shortcut(calls, budget) or search(spec.machine(calls), budget)


def search(machine: Machine, budget: Budget) -> Decision:
    if (rank := first_shortage(machine)) is not None:
        return Refuted(0, rank)
    timeline = Timeline(machine)
    walk = Walk(timeline, budget)
    stalled_at = -1
    windows = None
    while (found := walk.run(_TURN_WORK)) is None:
        budget.reached = timeline.returns[walk.reached].returned - 1
        if walk.reached != stalled_at:
            stalled_at = walk.reached
            windows = _windows(timeline, stalled_at, budget)
        elif windows is not None and (refuter := next(windows, None)) is not None:
            return _refuted(timeline, walk, refuter)
    if found:
        trail = walk.trail
        return Linearizable(lambda: order_of(machine, trail))
    return _refuted(timeline, walk, walk)


def _refuted(timeline: Timeline, exact: Walk, refuter: Walk) -> Refuted:
    earliest = timeline.returns[exact.reached].returned
    latest = timeline.returns[refuter.reached].returned
    return Refuted(earliest, max(earliest, latest, refuter.foreseen))


def _windows(timeline: Timeline, level: int, budget: Budget) -> Generator[Walk | None, None, None]:
    """Yields None after each turn, and at last the walk that found no order, if there is one."""
    radius = 1 + timeline.concurrency // 4
    counted: set[Hashable] = set()
    while True:
        anchor = _anchor(timeline, level - radius)
        if anchor is None and not timeline.optional[level]:
            return
        walk = Walk(timeline, budget, anchor=anchor, end=level + radius, counted=counted)
        while (found := walk.run(_TURN_WORK)) is None:
            yield None
        if not found:
            yield walk
            return
        for _ in range(walk.work // _TURN_WORK):
            yield None
        if overdrawn := _overdrawn(timeline, walk.trail) - counted:
            counted |= overdrawn
        elif anchor is None:
            return
        else:
            radius *= 2


def _anchor(timeline: Timeline, level: int) -> tuple[int, Move] | None:
    """The last move up to `level` that leaves a known state, with the level of its invocation."""
    returns = timeline.returns
    for index in range(level, 0, -1):
        move = returns[index]
        if (move.needs if move.kind == READ else move.gives) is not ASK:
            while index and returns[index - 1].returned > move.invoked:
                index -= 1
            return index, move
    return None


def _overdrawn(timeline: Timeline, trail: Trail) -> set[Hashable]:
    """The twins of optional moves that the trail uses more often than they had been invoked."""
    used: Counter[Hashable] = Counter()
    overdrawn = set()
    for move, _, rank in placements(trail):
        if move.returned == NEVER:
            group = timeline.twins[move.twin]
            used[move.twin] += 1
            if used[move.twin] > len(group) or group[used[move.twin] - 1].invoked > rank:
                overdrawn.add(move.twin)
    return overdrawn

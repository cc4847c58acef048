"""Refutes by counting: a state must come back more often than there are moves to bring it.

If a move that left another state returned before an observer was invoked, then the observer's
state arose between the invocation of the one and the return of the other. If no move that returned
can have brought it then, an optional move did, and spans that do not overlap need one each.
"""

from bisect import bisect
from itertools import accumulate

from dsim_verify.linear.calls import NEVER, State
from dsim_verify.linear.moves import ASK, READ, Move
from dsim_verify.linear.timeline import Timeline


def first_shortage(timeline: Timeline) -> int | None:
    """The rank of a return by which the history is refuted, if counting shows one."""
    machine = timeline.machine
    required: dict[State, list[Move]] = {}
    optional: dict[State, list[int]] = {}
    for move in machine.moves:
        if move.kind != READ:
            if move.gives is ASK:
                return None
            if move.returned == NEVER:
                optional.setdefault(move.gives, []).append(move.invoked)
            else:
                required.setdefault(move.gives, []).append(move)
    # For each state: when its sources were invoked, and the last return among the first so many.
    sources = {
        state: ([m.invoked for m in moves], [-1, *accumulate((m.returned for m in moves), max)])
        for state, moves in required.items()
    }
    ranks = [move.returned for move in timeline.returns]
    latest = _latest_two(timeline.returns)
    # For each state: how many spans needed an optional move, and where the last one ended.
    drawn: dict[State, tuple[int, int]] = {}
    for move in timeline.returns:
        state = move.needs
        if state is ASK:
            continue
        last_state, last, other = latest[bisect(ranks, move.invoked)]
        start = other if last_state == state else last
        if start < 0 and state == machine.initial:
            continue
        invocations, last_returns = sources.get(state, ((), (-1,)))
        number, end = drawn.get(state, (0, -1))
        if last_returns[bisect(invocations, move.returned)] <= start and end <= start:
            if number >= bisect(optional.get(state, ()), move.returned):
                return move.returned
            drawn[state] = number + 1, move.returned
    return None


def _latest_two(returns: list[Move]) -> list[tuple[State, int, int]]:
    """Before each return: of the moves that have returned, the state that the last invoked left,
    its invocation, and the last invocation of one that left another state."""
    last_state, last, other = ASK, -1, -1
    found = []
    for move in returns:
        found.append((last_state, last, other))
        state = move.needs if move.kind == READ else move.gives
        if state is ASK:
            continue
        if state == last_state:
            last = max(last, move.invoked)
        elif move.invoked > last:
            last_state, last, other = state, move.invoked, last
        else:
            other = max(other, move.invoked)
    return found

"""Refutes by counting: a state must come back more often than there are moves to bring it.

If a move that left another state returned before an observer was invoked, then the observer's
state arose between the invocation of the one and the return of the other. If no move that returned
can have brought it then, an optional move did, and spans that do not overlap need one each.
"""

from bisect import bisect

from dsim_verify.linearizability.calls import NEVER, Call, State
from dsim_verify.linearizability.moves import ASK, READ, Machine, Move


def shortage_witnesses(machine: Machine) -> list[Call]:
    """The calls at both ends of each span that counting found too many of, if it did."""
    spans: list[tuple[int, Move]] = []
    if first_shortage(machine, spans) is None:
        return []
    scarce = [(start, end) for start, end in spans if end.needs == spans[-1][1].needs]
    ends = {rank for start, end in scarce for rank in (start, end.invoked)}
    return [move.call for move in machine.moves if move.invoked in ends]


def first_shortage(machine: Machine, spans: list[tuple[int, Move]] | None = None) -> int | None:
    """The rank of a return by which the history is refuted, if counting shows one.

    `spans` gets the rank at which each span starts, with the observer that ends it.
    """
    arrivals = iter(machine.moves)
    arrival = next(arrivals, None)
    # For each state: the last return of a move invoked so far that leaves it, or of none.
    brought_until: dict[State, int] = {machine.initial: 0}
    spare: dict[State, int] = {}
    last_span_end: dict[State, int] = {}
    # Of the moves that have returned: the state that the last invoked left, its invocation, and
    # the last invocation of one that left another state. `past` has this before each return.
    last_state, last, other = ASK, -1, -1
    past: list[tuple[State, int, int]] = []
    ranks: list[int] = []
    for move in machine.returns:
        now = move.returned
        while arrival is not None and arrival.invoked < now:
            if arrival.kind != READ:
                if (state := arrival.gives) is ASK:
                    return None
                if arrival.returned == NEVER:
                    spare[state] = spare.get(state, 0) + 1
                elif arrival.returned > brought_until.get(state, -1):
                    brought_until[state] = arrival.returned
            arrival = next(arrivals, None)
        past.append((last_state, last, other))
        state = move.needs
        if state is not ASK and brought_until.get(state, -1) <= last:
            then = past[bisect(ranks, move.invoked)]
            start = then[2] if then[0] == state else then[1]
            if brought_until.get(state, -1) <= start >= last_span_end.get(state, -1):
                if spans is not None:
                    spans.append((start, move))
                if not spare.get(state):
                    return now
                spare[state] -= 1
                last_span_end[state] = now
        ranks.append(now)
        if move.kind != READ:
            state = move.gives
        if state is ASK:
            continue
        if move.invoked > last:
            if state != last_state:
                last_state, other = state, last
            last = move.invoked
        elif state != last_state and move.invoked > other:
            other = move.invoked
    return None

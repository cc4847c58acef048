"""Turns the trail of a walk into an order of calls."""

from bisect import bisect
from collections.abc import Iterator

from dsim_verify.linearizability.calls import Call, State
from dsim_verify.linearizability.moves import ASK, OVERWRITE, READ, Machine, Move
from dsim_verify.linearizability.walk import Trail

# A move, the state after it, and the rank just before which it takes effect.
Placed = tuple[Move, State, int]


def placements(trail: Trail) -> list[Placed]:
    """In the order in which they take effect."""
    links = []
    while trail is not None:
        links.append(trail)
        trail, _, _, _, _ = trail
    earlier: list[Placed] = []
    segment: list[Placed] = []
    for _, move, state, rank, hidden in reversed(links):
        if move.kind == OVERWRITE and not hidden:
            earlier += segment
            segment = []
        (earlier if hidden else segment).append((move, state, rank))
    return earlier + segment


def order_of(machine: Machine, trail: Trail) -> list[Call]:
    """Each read goes into the first state that suits it and lasts past its invocation."""
    changes = placements(trail)
    ranks = [rank for _, _, rank in changes]
    states = [machine.initial, *(state for _, state, _ in changes)]
    reads: dict[int, list[Call]] = {}
    for move in machine.moves:
        if move.kind == READ:
            place = bisect(ranks, move.invoked)
            while not _accepts(machine, states[place], move):
                place += 1
            reads.setdefault(place, []).append(move.call)
    return list(_merged(changes, reads))


def _accepts(machine: Machine, state: State, read: Move) -> bool:
    if read.needs is ASK:
        return state is not ASK and any(True for _ in machine.step(state, read.call))
    return read.needs == state


def _merged(changes: list[Placed], reads: dict[int, list[Call]]) -> Iterator[Call]:
    yield from reads.get(0, ())
    for place, (move, _, _) in enumerate(changes, 1):
        yield move.call
        yield from reads.get(place, ())

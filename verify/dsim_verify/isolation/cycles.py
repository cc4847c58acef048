"""Finds a smallest cycle of each of Adya's kinds.

Every cycle lies within one strongly connected component. In each, a breadth-first search starts
from every edge that a kind of cycle must have, and counts rw edges as it goes. The bound on its
length grows step by step, so the first cycle found is a smallest. A form with process or real-time
edges is sought only in components that have no cycle without them, as in Elle.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from dsim_verify.isolation.dependencies import Dependencies
from dsim_verify.isolation.graphs import cyclic_components, graph_of
from dsim_verify.isolation.levels import Level, Order, Rule
from dsim_verify.linearizability.budget import Budget, BudgetSpentError

_ORDER_EDGES = {Order.PROCESS: "process", Order.REALTIME: "realtime"}
_LENGTHS = (2, 3, 4, 6, 10, 20)
_WORK = 300_000

# From the state of a path and the type of its next edge, to its next state. It starts in state 0.
_Steps = dict[tuple[int, str], int]


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    # The weakest rule that forbids it, whatever its shape.
    rule: Rule
    first: str
    # Process and real-time edges count as ww.
    steps: _Steps
    last_state: int


def _plain(state: int, then: int) -> _Steps:
    return {(state, "ww"): then, (state, "wr"): then}


KINDS = (
    Kind("G0", Rule.UNCOMMITTED, "ww", {(0, "ww"): 0}, 0),
    Kind("G1c", Rule.COMMITTED, "wr", _plain(0, 0), 0),
    Kind("G-single", Rule.SNAPSHOT, "rw", _plain(0, 0), 0),
    Kind(
        "G-nonadjacent",
        Rule.SNAPSHOT,
        "rw",
        _plain(0, 1) | _plain(1, 1) | {(1, "rw"): 2, (3, "rw"): 2} | _plain(2, 3) | _plain(3, 3),
        3,
    ),
    Kind("G2-item", Rule.SERIAL, "rw", {(0, "rw"): 1, (1, "rw"): 1} | _plain(1, 1), 1),
)


@dataclass(frozen=True, slots=True)
class Cycle:
    kind: Kind
    order: Order
    # Each transaction, with the type of the edge from it to the next.
    edges: tuple[tuple[int, str], ...]

    @property
    def name(self) -> str:
        return f"{self.kind.name}-{_ORDER_EDGES[self.order]}" if self.order else self.kind.name


def cycles_against(found: Dependencies, level: Level, watch: Callable[[], None]) -> list[Cycle]:
    """One of each kind that the level forbids. A kind that is too hard to find may be missing."""
    cycles = []
    explained: set[int] = set()
    kinds = [kind for kind in KINDS if kind.rule <= level.rule]
    for order in list(Order)[: level.order + 1]:
        if order is Order.REALTIME and not found.workload.has_real_time:
            break
        graph = graph_of(found, level.rule, order)
        nodes = found.size * (2 if level.rule is Rule.SNAPSHOT else 1)
        groups = [
            {node % found.size for node in component if node < nodes}
            for component in cyclic_components(graph, found.by_end)
        ]
        fresh = [_Component(found, g, order) for g in groups if explained.isdisjoint(g)]
        explained.update(*groups)
        for kind in kinds:
            with suppress(BudgetSpentError):
                if edges := _smallest(fresh, kind, Budget(_WORK, watch)):
                    cycles.append(Cycle(kind, order, edges))
    return cycles


def _smallest(
    components: list["_Component"], kind: Kind, budget: Budget
) -> tuple[tuple[int, str], ...] | None:
    best = None
    with suppress(BudgetSpentError):
        for limit in (*_LENGTHS, max((len(each.members) for each in components), default=0)):
            for component in components:
                for txn, before in component.edges(kind.first):
                    if edges := component.cycle_through(txn, before, kind, limit, budget):
                        best, limit = edges, len(edges) - 1
                        if limit < 2:
                            return best
            if best:
                break
    return best


class _Component:
    def __init__(self, found: Dependencies, members: set[int], order: Order) -> None:
        self._found, self.members, self._order = found, members, order
        self._in_order = sorted(members)
        # The ok members of each session, or of the whole history, as they completed.
        self._lanes: dict[int, list[int]] = {}
        if order:
            for txn in sorted(members, key=self._end):
                if found.status[txn] == "ok":
                    self._lanes.setdefault(self._lane(txn), []).append(txn)

    def _lane(self, txn: int) -> int:
        return self._found.sessions[1][txn] if self._order is Order.PROCESS else 0

    def _start(self, txn: int) -> int:
        return txn if self._order is Order.PROCESS else self._found.operations[txn].invoked

    def _end(self, txn: int) -> int:
        return txn if self._order is Order.PROCESS else self._found.ends[txn]

    def edges(self, type: str) -> Iterator[tuple[int, int]]:
        for txn in self._in_order:
            for before in dict.fromkeys(getattr(self._found, type)[txn]):
                if before in self.members and self._type(before, txn) == type:
                    yield txn, before

    def _type(self, before: int, txn: int) -> str | None:
        """Of several edges between two transactions, the one that makes the worst anomaly."""
        found = self._found
        if before in found.ww[txn] and found.workload.has_lists:
            return "ww"
        # For registers it is the read that orders the writes, so it is the better witness.
        if before in found.wr[txn]:
            return "wr"
        if before in found.ww[txn]:
            return "ww"
        in_lane = self._order and self._lane(before) == self._lane(txn)
        if in_lane and found.status[before] == "ok" and self._end(before) < self._start(txn):
            return _ORDER_EDGES[self._order]
        return "rw" if before in found.rw[txn] else None

    def _before(self, txn: int) -> list[int]:
        found = self._found
        others = [t for t in (*found.ww[txn], *found.wr[txn], *found.rw[txn]) if t in self.members]
        if lane := self._lanes.get(self._lane(txn)):
            others += lane[: bisect_left(lane, self._start(txn), key=self._end)]
        return others

    def cycle_through(
        self, end: int, start: int, kind: Kind, limit: int, budget: Budget
    ) -> tuple[tuple[int, str], ...] | None:
        """Walks back from `start` to `end`. The edge from the one to the other closes the cycle."""
        came_from: dict[tuple[int, int], tuple[tuple[int, int], str]] = {}
        frontier = [(start, 0)]
        for length in range(2, limit + 1):
            reached = []
            for here in frontier:
                txn, state = here
                others = [end] if length == limit else self._before(txn)
                budget.spend(len(others) + 1)
                for before in others:
                    if (type := self._type(before, txn)) is None or before == start:
                        continue
                    then = kind.steps.get((state, type if type in ("wr", "rw") else "ww"))
                    if then is None or (before, then) in came_from:
                        continue
                    if before != end:
                        came_from[before, then] = (here, type)
                        reached.append((before, then))
                    elif then == kind.last_state:
                        edges, at = [(end, type)], here
                        while at in came_from:
                            edges.append((at[0], came_from[at][1]))
                            at = came_from[at][0]
                        edges.append((start, kind.first))
                        if len(dict(edges)) == len(edges):
                            first = edges.index(min(edges))
                            return (*edges[first:], *edges[:first])
            if not (frontier := reached):
                break
        return None

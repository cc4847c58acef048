"""The choices that remain where no read shows the order of a key's writes, and their pruning.

For two writers a and b of a key, "a before b" means that a commits before b starts, and that each
reader of a's version starts before b commits. A level holds exactly if every pair can be given a
direction with no cycle in the end. This is the polygraph of Cobra and PolySI.

If one direction would close a cycle with edges that are certain, the other is certain too, and its
edges may settle further pairs. Pruning repeats this. It looks only at pairs and paths that are
close in the present order, to stay linear. That loses nothing, since the search judges every pair.
"""

from dataclasses import dataclass

from dsim_verify.isolation.dependencies import Dependencies, Graph
from dsim_verify.isolation.graphs import places_of, sorted_nodes
from dsim_verify.isolation.registers import readers_by_writer
from dsim_verify.linearizability.budget import Budget

_NEAR_WRITERS = 16
_NEAR_NODES = 2048
_MAX_ROUNDS = 12


@dataclass(frozen=True, slots=True, eq=False)
class Contest:
    """The writers of one key whose order is open."""

    writers: list[int]
    readers: dict[int, list[int]]
    # What to add to a transaction to get the node of its start.
    offset: int

    def edges(self, first: int, second: int) -> list[tuple[int, int]]:
        offset = self.offset
        missed = [(txn + offset, second) for txn in self.readers.get(first, ()) if txn != second]
        return [(first, second + offset), *missed]


def contests_of(found: Dependencies, offset: int) -> list[Contest]:
    contested = [key for key in found.keys.values() if len(key.unordered) > 1]
    if not found.workload.has_lists:
        return [Contest(key.unordered, readers_by_writer(key), offset) for key in contested]
    # Nobody read these appends, so in a serial order any order of them will do.
    return [Contest(key.unordered, {}, offset) for key in contested] if offset else []


def pruned(
    graph: Graph, order: list[int], contests: list[Contest], budget: Budget
) -> list[int] | None:
    """Adds the edges that are forced to the graph. Gives its new order, or None for a cycle."""
    place = places_of(order, len(graph))
    pairs = []
    for contest in contests:
        writers = sorted(contest.writers, key=place.__getitem__)
        for index, first in enumerate(writers, 1):
            pairs += [(contest, first, b) for b in writers[index : index + _NEAR_WRITERS]]
    for _ in range(_MAX_ROUNDS):
        reach = _Reach(graph, order, budget)
        still_open = []
        grew = False
        for count, pair in enumerate(pairs):
            if not count % 512:
                budget.spend(2048)
            contest, a, b = pair
            forward, backward = contest.edges(a, b), contest.edges(b, a)
            if reach.refutes(backward):
                forced = forward
            elif reach.refutes(forward):
                forced = backward
            else:
                still_open.append(pair)
                continue
            for source, target in forced:
                if not reach.leads(source, target):
                    graph[target] += (source,)
                    grew = True
        if not grew:
            break
        pairs = still_open
        if (again := sorted_nodes(graph, order)) is None:
            return None
        order = again
    return order


class _Reach:
    """Which of the nodes shortly before each node lead to it. Bit d is the node d places back."""

    def __init__(self, graph: Graph, order: list[int], budget: Budget) -> None:
        self._place = place = places_of(order, len(graph))
        self._past = past = [0] * len(graph)
        window = (1 << _NEAR_NODES) - 1
        for index, node in enumerate(order):
            if not index % 1024:
                budget.spend(2048)
            bits = 1
            for before in graph[node]:
                if (distance := index - place[before]) < _NEAR_NODES:
                    bits |= past[before] << distance
            past[node] = bits & window

    def leads(self, source: int, target: int) -> bool:
        distance = self._place[target] - self._place[source]
        return distance > 0 and bool(self._past[target] >> distance & 1)

    def refutes(self, edges: list[tuple[int, int]]) -> bool:
        place, past = self._place, self._past
        for source, target in edges:
            distance = place[source] - place[target]
            if distance > 0 and past[source] >> distance & 1:
                return True
        return False

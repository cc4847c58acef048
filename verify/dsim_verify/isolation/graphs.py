"""The graph that must have no cycle for a level to hold, and ways to look for one.

Serializability holds exactly if some order of the writes leaves no cycle of ww, wr and rw edges.
Snapshot isolation allows the cycles in which two rw edges are adjacent (Adya's G-SI, as Cerone and
Gotsman restate it). To find the others, split each transaction into its start and its commit. An
rw edge leads from a start to a commit, and every other edge from a commit to a start. A path then
cannot take two rw edges in a row, so again any cycle is a violation.
"""

from collections.abc import Iterable
from operator import add

from dsim_verify.isolation.dependencies import Dependencies, Graph
from dsim_verify.isolation.levels import Order, Rule


def graph_of(found: Dependencies, rule: Rule, order: Order) -> Graph:
    """Node t is the commit of t, and node t + `start_offset` its start. The rest mark instants."""
    size, offset = found.size, start_offset(found, rule)
    starts = found.ww if rule is Rule.UNCOMMITTED else list(map(add, found.ww, found.wr))
    instants: Graph = []
    if order is Order.PROCESS:
        starts = list(map(add, starts, found.sessions[0]))
    elif order is Order.REALTIME:
        # Instant i follows the first i completions, so real time takes few edges.
        done, begun = found.timeline
        zero = size + offset
        instants = [[], *([instant, txn] for instant, txn in enumerate(done, zero))]
        starts = [[*before, zero + count] for before, count in zip(starts, begun, strict=True)]
    if rule is Rule.SERIAL:
        return [*map(add, starts, found.rw), *instants]
    if rule is Rule.SNAPSHOT:
        commits = [[start] for start in range(size, 2 * size)]
        for txn, readers in enumerate(found.rw):
            for reader in readers:
                commits[txn].append(reader + size)
        return [*commits, *starts, *instants]
    return [*starts, *instants]


def start_offset(found: Dependencies, rule: Rule) -> int:
    return found.size if rule is Rule.SNAPSHOT else 0


def sorted_nodes(graph: Graph, roots: Iterable[int]) -> list[int] | None:
    """The roots and all before them, as near to the roots' order as may be. None for a cycle."""
    open_, done = 1, 2
    state = bytearray(len(graph))
    order: list[int] = []
    for root in roots:
        if state[root]:
            continue
        state[root] = open_
        node, rest = root, iter(graph[root])
        stack = []
        while True:
            for before in rest:
                if state[before] != done:
                    if state[before]:
                        return None
                    state[before] = open_
                    stack.append((node, rest))
                    node, rest = before, iter(graph[before])
                    break
            else:
                state[node] = done
                order.append(node)
                if not stack:
                    break
                node, rest = stack.pop()
    return order


def places_of(order: list[int], size: int) -> list[int]:
    place = [-1] * size
    for index, node in enumerate(order):
        place[node] = index
    return place


def cyclic_components(graph: Graph, roots: Iterable[int]) -> list[list[int]]:
    """The strongly connected components that have more than one node, by Tarjan's algorithm."""
    finished = len(graph) + 1
    low = [0] * len(graph)
    pending: list[int] = []
    components = []
    for root in roots:
        if low[root]:
            continue
        pending.append(root)
        low[root] = len(pending)
        stack = [(root, len(pending), iter(graph[root]))]
        while stack:
            node, depth, rest = stack[-1]
            for before in rest:
                if not low[before]:
                    pending.append(before)
                    low[before] = len(pending)
                    stack.append((before, len(pending), iter(graph[before])))
                    break
                if low[before] < low[node]:
                    low[node] = low[before]
            else:
                stack.pop()
                if low[node] < depth:
                    parent = stack[-1][0]
                    low[parent] = min(low[parent], low[node])
                    continue
                members = pending[depth - 1 :]
                del pending[depth - 1 :]
                for member in members:
                    low[member] = finished
                if len(members) > 1:
                    components.append(members)
    return components

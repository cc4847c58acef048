"""The graph that must have no cycle for a level to hold, and ways to look for one.

Serializability holds exactly if some order of the writes leaves no cycle of ww, wr and rw edges.
Snapshot isolation allows the cycles in which two rw edges are adjacent (Adya's G-SI, as Cerone and
Gotsman restate it). To find the others, split each transaction into its start and its commit. An
rw edge leads from a start to a commit, and every other edge from a commit to a start. A path then
cannot take two rw edges in a row, so again any cycle is a violation.
"""

from collections.abc import Iterable

from dsim_verify.isolation.dependencies import Dependencies, Graph
from dsim_verify.isolation.levels import Order, Rule


def graph_of(found: Dependencies, rule: Rule, order: Order) -> Graph:
    """Node t is the commit of t, and node t + `start_offset` its start. The rest mark instants."""
    size = found.size
    nothing: Graph = [()] * size
    wr = nothing if rule is Rule.UNCOMMITTED else found.wr
    rw = found.rw if rule is Rule.SERIAL else nothing
    graph: Graph = []
    if rule is Rule.SNAPSHOT:
        graph = [
            (start, *[reader + size for reader in readers]) if readers else (start,)
            for start, readers in enumerate(found.rw, size)
        ]
    # Each node's edges are made once, since fresh memory is what a long history pays most for.
    if order is Order.REALTIME:
        # Instant i follows the first i completions, so real time takes few edges.
        done, begun = found.timeline
        instants = list(range(len(graph) + size, len(graph) + size + len(done) + 1))
        edges = zip(begun, found.ww, wr, rw, strict=True)
        graph += ((instants[i], *a, *b, *c) for i, a, b, c in edges)
        graph.append(())
        graph += zip(instants, done, strict=False)
    else:
        session = found.sessions[0] if order else nothing
        graph += ((*s, *a, *b, *c) for s, a, b, c in zip(session, found.ww, wr, rw, strict=True))
    return graph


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

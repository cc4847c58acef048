"""The neighbours that the broadcast workload suggests to each node."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isqrt


def _grid(place: int, count: int) -> list[int]:
    side = isqrt(count - 1) + 1
    column = place % side
    beside = [place + step for step in (1, -1) if 0 <= column + step < side]
    return [place + side, place - side, *beside]


def _tree(branches: int, place: int, _: int) -> list[int]:
    return [(place - 1) // branches, *range(branches * place + 1, branches * (place + 1) + 1)]


# Each may give places that do not exist.
TOPOLOGIES: dict[str, Callable[[int, int], list[int]]] = {
    "grid": _grid,
    "line": lambda place, _: [place - 1, place + 1],
    "total": lambda place, count: [other for other in range(count) if other != place],
    "tree": partial(_tree, 2),
    **{f"tree{branches}": partial(_tree, branches) for branches in (2, 3, 4)},
}


def neighbours(topology: str, nodes: Sequence[str]) -> dict[str, list[str]]:
    around, count = TOPOLOGIES[topology], len(nodes)
    return {
        node: [nodes[other] for other in around(place, count) if 0 <= other < count]
        for place, node in enumerate(nodes)
    }

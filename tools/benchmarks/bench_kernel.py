"""The kernel's cost a delivery."""

from argparse import Namespace
from collections.abc import Iterator

from rings import plain_simpy_ring, ring
from timing import Row, cpu_seconds

import dsim

DELIVERIES = 100_000


def measure(arguments: Namespace) -> Iterator[Row]:
    ours, plain = cpu_seconds(
        lambda: dsim.run(ring, options={"deliveries": DELIVERIES}),
        lambda: plain_simpy_ring(5, DELIVERIES),
    )
    yield Row(
        "ring with hashing, against plain SimPy",
        plain / ours,
        at_least=1.5,
        detail=f"{DELIVERIES / ours:,.0f} and {DELIVERIES / plain:,.0f} deliveries a CPU second",
    )

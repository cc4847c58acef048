"""The kernel's cost a delivery, and how it grows with messages and hosts."""

from argparse import Namespace
from collections.abc import Iterator

from rings import plain_simpy_ring, ring
from timing import Row, cpu_seconds

import dsim

DELIVERIES = 30_000


def circle(deliveries: int, hosts: int = 5) -> dsim.Result:
    return dsim.run(ring, options={"deliveries": deliveries, "hosts": hosts})


def measure(arguments: Namespace) -> Iterator[Row]:
    ours, plain = cpu_seconds(
        lambda: circle(DELIVERIES), lambda: plain_simpy_ring(5, DELIVERIES), rounds=30
    )
    yield Row(
        "ring with hashing, against plain SimPy",
        plain / ours,
        at_least=2,
        detail=f"{DELIVERIES / ours:,.0f} and {DELIVERIES / plain:,.0f} deliveries a CPU second",
    )
    ten, long, wide = cpu_seconds(
        lambda: [circle(DELIVERIES) for _ in range(10)],
        lambda: circle(10 * DELIVERIES),
        lambda: circle(10 * DELIVERIES, hosts=1_000),
    )
    yield Row("ring: time of ten times the messages", 10 * long / ten, at_most=12)
    yield Row("ring: time a step with 1,000 hosts, against 5", wide / long, at_most=2)

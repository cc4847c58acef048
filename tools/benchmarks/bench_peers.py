"""The ring on dsim, with hashing, against other Python simulators.

Three of them need Python 3.12: pip install detangle seedloop simloop simloom
"""

import sys
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

from peer_rings import PEERS
from rings import async_ring, plain_simpy_ring, ring
from timing import Row, cpu_seconds

import dsim

HOSTS = 5
DELIVERIES = 30_000
RATE = "deliveries a CPU second"


def measure(arguments: Namespace) -> Iterator[Row]:
    peers = {f"{name} {version(name)}": run for name, run in PEERS.items() if find_spec(name)}
    if missing := [name for name in PEERS if not find_spec(name)]:
        print(f"Skipped, as not installed: {', '.join(missing)}", file=sys.stderr)
    ours = {"async ring": async_ring, "generator ring": ring}
    options = {"hosts": HOSTS, "deliveries": DELIVERIES}
    works = {name: partial(dsim.run, run, options=options) for name, run in ours.items()}
    for name, run in {**peers, "plain SimPy": plain_simpy_ring}.items():
        works[name] = partial(run, HOSTS, DELIVERIES)
    seconds = dict(zip(works, cpu_seconds(*works.values(), rounds=12), strict=True))

    for name in works:
        work = f"{name} with hashing" if name in ours else f"ring on {name}"
        yield Row(work, DELIVERIES / seconds[name] / 1000, unit=f"thousand {RATE}")
    if not peers:
        return
    fastest = min(peers, key=seconds.__getitem__)
    detail = fastest + (f"; without {', '.join(missing)}" if missing else "")
    for name, target in ("async ring", 1), ("generator ring", 2):
        yield Row(
            f"{name} with hashing, against the fastest other simulator",
            seconds[fastest] / seconds[name],
            at_least=target,
            detail=detail,
        )

"""What a seed of a small FastAPI service costs, once the libraries are imported."""

import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from timing import Row

import dsim

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples" / "web"
WARM_UP_SEEDS = 5
SEEDS = 40


def measure(arguments: Namespace) -> Iterator[Row]:
    sys.path.insert(0, str(EXAMPLES))
    from buyers import sale

    dsim.fuzz(sale, seeds=range(SEEDS, SEEDS + WARM_UP_SEEDS))
    costs = []
    for seed in range(SEEDS):
        started = time.process_time()
        result = dsim.fuzz(sale, seeds=range(seed, seed + 1))
        costs.append(time.process_time() - started)
        assert result.verdict == "ok", seed
    yield Row(
        "A seed of FastAPI on uvicorn, with six orders from requests, under swarm faults",
        sum(costs) / SEEDS,
        unit="CPU s",
        at_most=0.5,
        detail=f"the mean of {SEEDS} seeds, of which the slowest took {max(costs):.2f}",
    )

"""How the benchmarks measure and report."""

import gc
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    work: str
    value: float
    unit: str = "times"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    def __str__(self) -> str:
        measured = f"{self.value:,.2f} {self.unit}" + (f" ({self.detail})" if self.detail else "")
        if self.at_least is not None:
            target, met = f"at least {self.at_least:g}", self.value >= self.at_least
        elif self.at_most is not None:
            target, met = f"at most {self.at_most:g}", self.value <= self.at_most
        else:
            return f"| {self.work} | {measured} | | |"
        return f"| {self.work} | {measured} | {target} | {'yes' if met else 'NO'} |"


def cpu_seconds(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least CPU time of each. They take turns, so that a busy machine slows all alike."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for number, work in enumerate(works):
            gc.collect()
            started = time.process_time()
            work()
            best[number] = min(best[number], time.process_time() - started)
    return best


def child_cpu_seconds(command: list[str], **settings: Any) -> float:
    """Runs a command, which must exit with 0. `settings` go to `subprocess.run`."""
    import resource  # Windows lacks it.

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, **settings)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

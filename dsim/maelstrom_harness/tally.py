"""The figures by which Maelstrom's challenges are graded."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from dsim_traces.durations import MS

# If fewer requests of one kind all fail, they may all have met a fault.
TRIES_THAT_COUNT = 5


@dataclass
class Tally:
    # As in Maelstrom, those between nodes, and between nodes and services.
    server_messages: int = 0
    invoked: Counter[str] = field(default_factory=Counter)
    # A missing key and a failed comparison are answers too.
    answered: Counter[str] = field(default_factory=Counter)
    latencies_us: list[float] = field(default_factory=list)

    def stats(self) -> dict[str, object]:
        operations = self.invoked.total()
        return {
            "operations": operations,
            "answered": self.answered.total(),
            "msgs_per_op": round(self.server_messages / operations, 2) if operations else None,
            **quantiles("latency", self.latencies_us),
        }


def quantiles(name: str, spans_us: Iterable[float]) -> dict[str, object]:
    ordered = sorted(spans_us)
    places = {"p50": len(ordered) // 2, "p99": len(ordered) * 99 // 100, "max": -1}
    return {
        f"{name}_{label}_ms": round(ordered[place] / MS, 3) if ordered else None
        for label, place in places.items()
    }

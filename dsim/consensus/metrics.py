"""The figures that end a consensus run."""

from dsim.kernel.histogram import Histogram
from dsim.kernel.simulation import Simulation
from dsim_traces.durations import MS


class Metrics:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        self._latency_us = Histogram()
        self._elections = self._campaigns = self._unanswered = 0
        self._first_leader_us: float | None = None
        sim.stats(self._summary)

    def note_event(self, event: str) -> None:
        if event == "candidate":
            self._campaigns += 1
        elif event == "leader":
            self._elections += 1
            if self._first_leader_us is None:
                self._first_leader_us = self._sim.now

    def note_answer(self, latency_us: float) -> None:
        self._latency_us.add(int(latency_us))

    def note_no_answer(self) -> None:
        self._unanswered += 1

    def _summary(self) -> dict[str, float | None]:
        return {
            "commits": self._latency_us.count,
            "unanswered": self._unanswered,
            "elections": self._elections,
            "campaigns": self._campaigns,
            "first_leader_ms": _in_ms(self._first_leader_us),
            "commit_p50_ms": _in_ms(self._latency_us.percentile(50)),
            "commit_p99_ms": _in_ms(self._latency_us.percentile(99)),
        }


def _in_ms(time_us: float | None) -> float | None:
    return None if time_us is None else time_us / MS

"""The course of a test: start the nodes, run the workload, heal, wait, and read a last time."""

from dataclasses import dataclass
from typing import Any

from dsim.kernel.simulation import Simulation
from dsim.maelstrom_harness import protocol
from dsim.maelstrom_harness.client import Client, Steps
from dsim.maelstrom_harness.tally import TRIES_THAT_COUNT, Tally
from dsim.maelstrom_harness.workloads import Workload
from dsim_traces.durations import SECOND

_RECOVERY_US = 10 * SECOND
# Requests that are spread evenly seldom overlap, so this share of them keeps to a common beat.
_SHARE_ON_THE_BEAT = 0.3


class Barrier:
    def __init__(self, sim: Simulation, names: list[str]) -> None:
        self.passed = sim.event()
        self._missing = set(names)

    def arrive(self, name: str) -> Any:
        self._missing.discard(name)
        if not self._missing and not self.passed.triggered:
            self.passed.succeed()
        return self.passed


@dataclass(frozen=True)
class Phases:
    workload: Workload
    tally: Tally
    duration_us: int
    # The mean time between the requests of one client.
    gap_us: int
    availability: float
    started: Barrier
    quiet: Barrier
    done: Barrier

    def run_client(self, client: Client, *, works: bool, reads_finally: bool) -> Steps[None]:
        host = client.host
        yield self.started.passed
        if works:
            yield from self._work(client)
        yield host.sleep(max(0, self.duration_us - int(host.now)))
        yield self.quiet.arrive(client.name)
        if reads_finally and self.workload.has_final_reads:
            yield host.sleep(_RECOVERY_US)
            if not (yield from self.workload.read_finally(client)):
                host.sim.engine.doubt(f"{client.node} answered no final read.")
        self.done.arrive(client.name)

    def conclude(self, sim: Simulation) -> None:
        invoked, answered = self.tally.invoked, self.tally.answered
        if answered.total() < self.availability * invoked.total():
            message = (
                f"Only {answered.total():,} of {invoked.total():,} operations succeeded, "
                f"and --availability is {self.availability:g}."
            )
            protocol.report(sim.engine, message, broken="availability")
        for f, tries in invoked.items():
            if tries >= TRIES_THAT_COUNT and not answered[f]:
                sim.engine.doubt(f"No {f} succeeded. Each timed out or got an error.")
        if reason := self.workload.doubt():
            sim.engine.doubt(reason)
        sim.stop()

    def _work(self, client: Client) -> Steps[None]:
        host, rng, gap = client.host, client.rng, self.gap_us
        due = int(host.now)
        while True:
            due += 1 + int(rng.expovariate() * gap)
            start = round(due / gap) * gap if rng.chance(_SHARE_ON_THE_BEAT) else due
            if max(start, host.now) >= self.duration_us:
                return
            yield host.sleep(max(0, start - int(host.now)))
            yield from self.workload.operate(client)
            due = max(due, int(host.now) - gap)  # It does not make up for a long wait in a rush.

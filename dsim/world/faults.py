"""Draws a plan of crashes and partitions, and carries a plan out."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from dsim_traces.steps import Json

if TYPE_CHECKING:
    from dsim.world.network import Network


class Injector:
    def __init__(self, network: "Network") -> None:
        self._network = network
        self._engine = network.sim.engine
        self._targets: list[str] | None = None
        self._until: int | None = None
        self._engine.on_start.append(self._start)

    def limit_swarm(self, hosts: Iterable[str] | None, until: int | None) -> None:
        self._targets = None if hosts is None else list(hosts)
        self._until = until

    def _start(self) -> None:
        sim = self._network.sim
        if sim.fault_plan == "swarm":
            sim.fault_plan = self._draw()
        for fault in sim.fault_plan:
            self._engine.after(fault["at"], self._strike, fault)

    def _draw(self) -> tuple[Json, ...]:
        rng = self._network.sim.rng("swarm")
        targets = self._targets or list(self._network.hosts)
        beat_us = self._network.profile.election_timeout[1]
        until = self._until or 40 * beat_us
        plan: list[Json] = []
        at = rng.randint(0, 4 * beat_us)
        while targets and at < until:
            fault = {"at": at, "for": min(rng.randint(1, 6 * beat_us), until - at)}
            hosts = rng.sample(targets, len(targets))
            if len(hosts) > 1 and rng.chance(0.5):
                cut = rng.randint(1, len(hosts) - 1)
                plan.append({**fault, "kind": "partition", "groups": [hosts[:cut], hosts[cut:]]})
            else:
                plan.append({**fault, "kind": "crash", "hosts": hosts[:1]})
            at += rng.randint(1, 6 * beat_us)
        return tuple(plan)

    def _strike(self, fault: Json) -> None:
        self._engine.begin(self._engine.root, {"kind": "fault", "fault": fault})
        if fault["kind"] == "partition":
            self._network.partition(*fault["groups"])
            self._engine.timer(self._engine.root, fault["for"], "heal", self._network.heal)
        for host in map(self._network.named, fault.get("hosts", ())):
            if host.up:
                host.crash()
                self._engine.timer(self._engine.root, fault["for"], "restart", host.restart)

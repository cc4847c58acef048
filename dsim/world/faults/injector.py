"""Carries a fault plan out. docs/faults.md says what a plan can hold."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dsim.kernel.boots import Boot
from dsim.kernel.scenario import suggestion
from dsim.world.faults import adversary
from dsim.world.faults.effects import Strike, strike
from dsim.world.faults.swarm import SwarmLimits, draw_plan
from dsim.world.faults.targets import resolved
from dsim.world.host import Host
from dsim.world.net.fabric import Fabric
from dsim_traces.errors import UsageError
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import Action, Heal, HostFault, NetworkFault, Recover, Restart, typed
from dsim_traces.plans.schema import Located
from dsim_traces.plans.text import describe
from dsim_traces.steps import Json, Step

# A fault comes first among the events of its instant, whenever it was added to the plan.
_FIRST = -2
_SETUP_STEP = 1


class Injector:
    def __init__(self, network: Fabric[Host]) -> None:
        self.limits = SwarmLimits()
        # What faults of the kind "action" can ask of the scenario.
        self.actions: dict[str, Callable[[Json], object]] = {}
        # Whether a fault from `add` would also strike in a replay.
        self.is_open = True
        self._network = network
        self._engine = network.sim.engine
        self._plan: list[Fault] = []
        # The faults not yet due, last first. Only the next one is in the engine's queue.
        self._coming: list[Fault] = []
        self._armed: list[Fault] = []
        self._awaiting_leader: list[tuple[Fault, str | None]] = []
        self._active: dict[Strike, None] = {}
        # Rises with each recovery, which cancels faults that are about to strike.
        self._recoveries = 0
        self._leaders: dict[str, Boot] = {}
        self._hits: Counter[str] = Counter()
        self._is_watching = self._is_written = False
        # The step in which each fault struck, by the fault's id, since a plan may repeat one.
        self._struck: dict[int, int] = {}
        self._engine.slots.put(Injector, self)
        self._engine.on_start.append(self._start)
        network.sim.stats(self._stats)

    def add(self, stored: Json) -> None:
        """Adds a fault to a run under way, which replays as if the plan had always held it.

        It must be due after the present, and no earlier than any fault in the plan.
        """
        fault = self._checked(stored)
        assert fault.at > self._engine.now
        self._plan.append(fault)
        self._network.sim.fault_plan = tuple(each.stored() for each in self._plan)
        self._coming.insert(0, fault)
        if len(self._coming) == 1:
            self._queue_next()

    def replace_rest(self, faults: Sequence[Fault]) -> None:
        """Calls off every fault that has not struck, even one that waits, and plans these."""
        self.is_open = False
        self._recoveries += 1
        self._armed, self._awaiting_leader = [], []
        self._coming = sorted(faults, key=lambda fault: fault.at)[::-1]
        if self._coming:
            self._queue_next()

    def struck_steps(self) -> dict[int, int]:
        """The step in which the fault at each position of the plan struck, if it has."""
        return {
            at: self._struck[id(fault)]
            for at, fault in enumerate(self._plan)
            if id(fault) in self._struck
        }

    def watch(self) -> None:
        """Follows events from now on, so as to know the leader."""
        if not self._is_watching:
            self._is_watching = True
            self._engine.log.watchers.append(self._on_events)

    def down(self) -> list[str]:
        return [name for name in self.servers if not self._network.hosts[name].up]

    @property
    def servers(self) -> list[str]:
        return list(self._network.hosts if self.limits.hosts is None else self.limits.hosts)

    def _start(self) -> None:
        sim = self._network.sim
        for name in self.servers:
            if name not in self._network.hosts:
                raise UsageError(f"network.swarm() names {name!r}, which is not a host")
        if isinstance(sim.fault_plan, str):
            sim.fault_plan = self.draw(sim.fault_plan)
        self._is_written = any(isinstance(fault, Located) for fault in sim.fault_plan)
        self._plan = sorted(map(self._checked, sim.fault_plan), key=lambda fault: fault.at)
        sim.fault_plan = tuple(each.stored() for each in self._plan)
        self._coming = self._plan[::-1]
        if self._plan:
            self.watch()
            self._queue_next()

    def draw(self, search: str) -> tuple[Json, ...]:
        network, limits = self._network, replace(self.limits, hosts=tuple(self.servers))
        rng = network.sim.rng(search)
        if search == "swarm":
            return draw_plan(rng, network.profile, limits)
        has_files = any(network.hosts[name].can_open_files for name in self.servers)
        return adversary.draw_plan(rng, network.profile, limits, has_files=has_files)

    def _checked(self, stored: Json) -> Fault:
        fault = typed(stored)
        error = getattr(stored, "error", UsageError)
        for name in fault.names():
            if not name.startswith("@") and name not in self._network.hosts:
                raise error(f"there is no host {name!r}. {suggestion(name, self._network.hosts)}")
        if isinstance(fault, Action) and fault.name not in self.actions:
            advice = suggestion(fault.name, self.actions)
            raise error(f"the scenario has no action {fault.name!r}. {advice}")
        return fault

    def _queue_next(self) -> None:
        delay = max(0, self._coming[-1].at - self._engine.now)
        self._engine.release((_SETUP_STEP, self._fall_due, self._coming), delay, _FIRST)

    def _fall_due(self, coming: list[Fault]) -> None:
        if coming is not self._coming:  # They were called off.
            return
        fault = self._coming.pop()
        if self._coming:
            self._queue_next()
        if fault.when is None:
            self._strike((fault, None, self._recoveries))
            return
        self._armed.append(fault)
        if fault.when == "@write":
            for host in self._network.hosts.values():
                host.disk.on_write = self._on_write
        elif fault.when == "@send" and self._on_step not in self._engine.log.observers:
            self._engine.log.observers.append(self._on_step)

    def _on_step(self, step: Step, *_: bytes) -> None:
        if self._armed and any("send" in it and "event" not in it for it in step["effects"]):
            node = step.get("node")
            if node in self._network.hosts:
                self._trigger(node, "@send", "@send")

    def _on_write(self, node: str) -> bool:
        waiting = len(self._armed)
        self._trigger(node, "@write", "@write")
        return len(self._armed) < waiting

    def _on_events(self, step: Step) -> None:
        for effect in step["effects"]:
            event = effect.get("event")
            node = effect.get("node", step.get("node"))
            if event is None or type(node) is not str or node not in self._network.hosts:
                continue
            if event in ("leader", "follower", "candidate"):
                self._leaders.pop(node, None)
            if event == "leader":
                self._leaders[node] = self._network.hosts[node].boot
                for fault, trigger in self._awaiting_leader:
                    self._engine.after(0, self._strike, (fault, trigger, self._recoveries))
                self._awaiting_leader = []
            if self._armed:
                self._trigger(node, event, "@event" if "node" in step else event)

    def _trigger(self, node: str, name: str, wildcard: str) -> None:
        """Sets off only the fault that has waited longest, so that several make a series."""
        for position, fault in enumerate(self._armed):
            if fault.when not in (name, wildcard):
                continue
            if node in self._resolved(HostFault(hosts=fault.on), node).names():
                del self._armed[position]
                self._engine.after(fault.after, self._strike, (fault, node, self._recoveries))
                return

    def _leader(self) -> str | None:
        return next((name for name, boot in reversed(self._leaders.items()) if boot.alive), None)

    def _resolved(self, fault: Fault, trigger: str | None) -> Fault:
        return resolved(fault, self._network.hosts, self.servers, self._leader(), trigger)

    def _strike(self, due: tuple[Fault, str | None, int]) -> None:
        planned, trigger, recoveries = due
        if recoveries != self._recoveries:
            return
        if self._leader() is None and "@leader" in planned.targets():
            self._awaiting_leader.append((planned, trigger))
            return
        fault = self._resolved(planned, trigger)
        self._engine.begin(self._engine.root, {"kind": "fault", "fault": fault.stored()})
        self._struck[id(planned)] = self._engine.log.count
        network = self._network
        match fault:
            case Heal():
                self._end_all(NetworkFault)
                network.heal()
            case Recover():
                self._recoveries += 1
                self._armed, self._awaiting_leader = [], []
                self._end_all(Fault)
            case Action():
                self.actions[fault.name](fault.value)
            case _:
                if isinstance(fault, Restart):
                    self._hits["crash"] += any(network.hosts[name].up for name in fault.hosts)
                if struck := strike(network, fault):
                    self._active[struck] = None
                    if fault.length is not None:
                        self._engine.after(fault.length, self._expire, struck)

    def _expire(self, struck: Strike) -> None:
        if struck in self._active:
            self._engine.begin(
                self._engine.root, {"kind": "fault-end", "fault": struck.fault.stored()}
            )
            self._end(struck)

    def _end_all(self, family: type[Fault]) -> None:
        for struck in [struck for struck in self._active if isinstance(struck.fault, family)]:
            self._end(struck)

    def _end(self, struck: Strike) -> None:
        del self._active[struck]
        self._hits[struck.fault.kind] += struck.has_hit()
        struck.end()

    def _stats(self) -> Mapping[str, Json]:
        if not self._plan:
            return {}
        for fault in [*self._armed, *(fault for fault, _ in self._awaiting_leader)]:
            if self._is_written:
                awaited = f"the event {fault.when}" if fault in self._armed else "a leader"
                warning = (
                    f'"{describe(fault.stored())}" never struck: it still waits for {awaited}.'
                )
                self._network.sim.warnings.append(warning)
        hits = self._hits + Counter(s.fault.kind for s in self._active if s.has_hit())
        lasting = sum(fault.lasts for fault in self._plan)
        return {
            "faults": max(lasting, hits.total()),
            "faults_hit": hits.total(),
            "faults_by_kind": dict(sorted(hits.items())),
        }

"""The network that a scenario makes. It joins hosts to their links, faults and runtimes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from dsim.kernel.simulation import Simulation
from dsim.runtimes.choice import runtime_for
from dsim.runtimes.resumable import main_process_of
from dsim.world.faults.injector import Injector
from dsim.world.faults.swarm import SwarmLimits
from dsim.world.host import Host, HostFunction
from dsim.world.net.conditions import Condition, Predicate, everywhere
from dsim.world.net.fabric import Fabric
from dsim.world.net.profiles import Span, profile_named
from dsim.world.unanswered import receives_of, warn_if_unanswered
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json


@dataclass(frozen=True)
class Filter:
    cancel: Callable[[], None]


class Network(Fabric[Host]):
    def __init__(
        self,
        sim: Simulation,
        profile: str = "lan",
        *,
        delay: Span | None = None,
        loss: float | None = None,
        election_timeout: Span | None = None,
        heartbeat: int | None = None,
        ordered: bool = False,
    ) -> None:
        if not isinstance(sim, Simulation):
            raise UsageError("a Network takes the simulation first: dsim.Network(sim)")
        if sim.has_network:
            raise UsageError("a simulation has one Network. Put all its hosts on that one")
        sim.has_network = True
        chosen = profile_named(
            profile, delay=delay, loss=loss, election_timeout=election_timeout, heartbeat=heartbeat
        )
        super().__init__(sim, chosen, ordered)
        self._injector = sim.engine.slots.put(Injector, Injector(self))
        sim.engine.at_end.append(self._warn_of_waiting)
        sim.stats(lambda: {"messages": self.sent, "messages_lost": self.lost})

    def __dir__(self) -> list[str]:
        """Only what docs/api.md lists. The rest is for dsim's own layers."""
        return [
            *("action", "delay", "drop", "heal", "host"),
            *("hosts", "link", "partition", "profile", "swarm"),
        ]

    def host(self, name: str, function: HostFunction) -> Host:
        """Adds a host, which boots at once. Each boot calls `function(host)` afresh."""
        if type(name) is not str or name.startswith("@"):
            raise UsageError(f"a host's name is a string that does not begin with @, not {name!r}")
        if name in self.hosts:
            raise UsageError(f"there is a host named {name} already")
        if not callable(function):
            raise UsageError(f'pass the function without calling it: network.host("{name}", f)')
        self.hosts[name] = Host(self, name, function, runtime_for(function))
        return self.hosts[name]

    def drop(self, predicate: Predicate) -> Filter:
        """Loses each message for which `predicate(sender, receiver, payload)` is true."""
        return self._filter(Condition("filter", everywhere, predicate=predicate))

    def delay(self, predicate: Predicate, by: int) -> Filter:
        """Adds `by` to the delay of each message for which the predicate is true."""
        if type(by) is not int or by < 0:
            raise UsageError(f"a delay is whole microseconds, such as 5 * dsim.MS, not {by!r}")
        return self._filter(Condition("delay", everywhere, by=by, predicate=predicate))

    def swarm(
        self,
        hosts: Iterable[str] | None = None,
        until: int | None = None,
        *,
        kinds: Iterable[str] | None = None,
        events: Iterable[str] = (),
        spare: int = 0,
    ) -> None:
        """Says what the swarm and the adversary may do: to which hosts, until when, of which kinds.

        Faults often strike just after one of `events`. Up to `spare` hosts may stay down for good.
        """
        self._injector.limits = SwarmLimits(
            None if hosts is None else tuple(hosts),
            until,
            None if kinds is None else tuple(kinds),
            tuple(events),
            spare,
        )

    def action(self, name: str, function: Callable[[Json], object]) -> None:
        """Lets a fault plan call `function(value)`, with the sentence `do NAME with VALUE`."""
        if type(name) is not str or not callable(function):
            raise UsageError('an action is a name and a function: action("deploy", deploy)')
        self._injector.actions[name] = function

    def _warn_of_waiting(self, idle: bool) -> None:
        for host in self.hosts.values():
            if host.boot.running and not self.sim.engine.properties.broken:
                warn_if_unanswered(host, receives_of(main_process_of(host)), idle=idle)

    def _filter(self, condition: Condition) -> Filter:
        if not callable(condition.predicate):
            raise UsageError("pass a function: lambda sender, receiver, payload: ...")
        self.impose(condition)
        return Filter(lambda: self.lift(condition))

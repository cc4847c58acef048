"""The hosts of a run, and what lies between them."""

from collections.abc import Iterable

from dsim.kernel.scenario import suggestion
from dsim.kernel.simulation import Simulation
from dsim.world.faults import Injector
from dsim.world.host import Host, HostFunction
from dsim.world.link import Link
from dsim.world.profiles import Span, profile_named
from dsim_traces.errors import UsageError


class Network:
    def __init__(
        self,
        sim: Simulation,
        profile: str = "lan",
        *,
        delay: Span | None = None,
        loss: float | None = None,
        election_timeout: Span | None = None,
        heartbeat: int | None = None,
    ) -> None:
        if sim.has_network:
            raise UsageError("a simulation has one Network. Put all its hosts on that one")
        sim.has_network = True
        self.sim = sim
        self.profile = profile_named(
            profile, delay=delay, loss=loss, election_timeout=election_timeout, heartbeat=heartbeat
        )
        self.hosts: dict[str, Host] = {}
        self.sent = self.lost = 0
        self.is_split = False
        self._group_of: dict[str, int] = {}
        self._injector = Injector(self)
        sim.stats(lambda: {"messages": self.sent, "messages_lost": self.lost})

    def host(self, name: str, function: HostFunction) -> Host:
        """Adds a host, which boots at once. Each boot calls `function(host)` afresh."""
        if type(name) is not str:
            raise UsageError(f"a host's name is a string, not {name!r}")
        if name in self.hosts:
            raise UsageError(f"there is a host named {name} already")
        if not callable(function):
            raise UsageError(f'pass the function without calling it: network.host("{name}", f)')
        self.hosts[name] = Host(self, name, function)
        return self.hosts[name]

    def partition(self, *groups: Iterable[str]) -> None:
        """Drops what arrives from one group in another, in place of any earlier partition.

        A single group is cut off from everyone else. Otherwise, hosts in no group reach all.
        """
        sides = [[group] if isinstance(group, str) else sorted(group) for group in groups]
        if len(sides) == 1:
            sides.append([name for name in self.hosts if name not in sides[0]])
        group_of: dict[str, int] = {}
        for number, side in enumerate(sides):
            for name in side:
                if group_of.setdefault(self.named(name).name, number) != number:
                    raise UsageError(f"{name} is in two groups. A host in none reaches them all")
        self._group_of = group_of
        self.is_split = True
        self.sim.emit("partition", groups=sides)

    def heal(self) -> None:
        if self.is_split:
            self.is_split = False
            self.sim.emit("heal")

    def swarm(self, hosts: Iterable[str] | None = None, until: int | None = None) -> None:
        """Limits `--faults swarm` to these hosts, and has all its faults end by `until`."""
        self._injector.limit_swarm(hosts, until)

    def separates(self, sender: str, receiver: str) -> bool:
        one, other = self._group_of.get(sender), self._group_of.get(receiver)
        return one is not None and other is not None and one != other

    def link_between(self, sender: str, receiver: str) -> Link:
        return Link(self, sender, self.named(receiver))

    def named(self, name: str) -> Host:
        if name not in self.hosts:
            raise ValueError(f"there is no host {name!r}. {suggestion(str(name), self.hosts)}")
        return self.hosts[name]

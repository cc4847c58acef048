"""The hosts of a run, and what lies between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dsim.kernel.scenario import suggestion
from dsim.kernel.simulation import Simulation
from dsim.world.faults.injector import Injector
from dsim.world.faults.swarm import SwarmLimits
from dsim.world.host import Host, HostFunction
from dsim.world.net.conditions import Condition, Predicate, across, everywhere
from dsim.world.net.link import Link, LinkSettings
from dsim.world.net.ordered_link import OrderedLink
from dsim.world.net.profiles import Profile, Span, check_rate, check_span, profile_named
from dsim.world.unanswered import receives_of, warn_if_unanswered
from dsim_traces.errors import UsageError
from dsim_traces.steps import Json

if TYPE_CHECKING:
    from dsim.runtimes.aio.runtime import Runtime

_UNSET = LinkSettings()


@dataclass(frozen=True)
class Filter:
    cancel: Callable[[], None]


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
        ordered: bool = False,
    ) -> None:
        if not isinstance(sim, Simulation):
            raise UsageError("a Network takes the simulation first: dsim.Network(sim)")
        if sim.has_network:
            raise UsageError("a simulation has one Network. Put all its hosts on that one")
        sim.has_network = True
        self.sim = sim
        self.profile = profile_named(
            profile, delay=delay, loss=loss, election_timeout=election_timeout, heartbeat=heartbeat
        )
        self.hosts: dict[str, Host] = {}
        self.sent = self.lost = 0
        # Called within the step, after any change to a link or to the health of a host.
        self.on_change: list[Callable[[], None]] = []
        self.links: dict[Link, None] = {}
        # What the hosts written in asyncio share, if there are any.
        self.runtime: Runtime | None = None
        self._ordered = ordered
        self._settings: dict[tuple[str, str], LinkSettings] = {}
        self._in_use: dict[tuple[str, str], bool] = {}
        self._conditions: list[Condition] = []
        self._partition: Condition | None = None
        self.injector = Injector(self)
        sim.engine.at_end.append(self._warn_of_waiting)
        sim.stats(lambda: {"messages": self.sent, "messages_lost": self.lost})

    def host(self, name: str, function: HostFunction) -> Host:
        """Adds a host, which boots at once. Each boot calls `function(host)` afresh."""
        if type(name) is not str or name.startswith("@"):
            raise UsageError(f"a host's name is a string that does not begin with @, not {name!r}")
        if name in self.hosts:
            raise UsageError(f"there is a host named {name} already")
        if not callable(function):
            raise UsageError(f'pass the function without calling it: network.host("{name}", f)')
        self.hosts[name] = Host(self, name, function)
        return self.hosts[name]

    def link(
        self,
        one: str,
        other: str,
        *,
        delay: Span | None = None,
        loss: float | None = None,
        duplicate: float | None = None,
        ordered: bool | None = None,
        one_way: bool = False,
    ) -> None:
        """Gives the link between two hosts settings of its own."""
        check_span("the delay", delay or (0, 0))
        check_rate("the loss", loss or 0)
        check_rate("duplicate", duplicate or 0)
        values = {"delay": delay, "loss": loss, "duplicate": duplicate, "ordered": ordered}
        given = {name: value for name, value in values.items() if value is not None}
        ends = (self.named(one).name, self.named(other).name)
        for pair in (ends,) if one_way else (ends, ends[::-1]):
            if ordered is not None and self._in_use.get(pair, ordered) != ordered:
                raise UsageError("say that a link is ordered before it carries a message")
            self._settings[pair] = replace(self._settings.get(pair, _UNSET), **given)  # type: ignore[arg-type]
        self._refresh()

    def drop(self, predicate: Predicate) -> Filter:
        """Loses each message for which `predicate(sender, receiver, payload)` is true."""
        return self._filter(Condition("filter", everywhere, predicate=predicate))

    def delay(self, predicate: Predicate, by: int) -> Filter:
        """Adds `by` to the delay of each message for which the predicate is true."""
        if type(by) is not int or by < 0:
            raise UsageError(f"a delay is whole microseconds, such as 5 * dsim.MS, not {by!r}")
        return self._filter(Condition("delay", everywhere, by=by, predicate=predicate))

    def partition(self, *groups: Iterable[str], one_way: bool = False) -> None:
        """Drops what arrives from one group in another, in place of any earlier partition.

        A single group is cut off from everyone else. Otherwise, hosts in no group reach all.
        """
        sides = [[group] if isinstance(group, str) else sorted(group) for group in groups]
        sides = [[self.named(name).name for name in side] for side in sides]
        if len(sides) == 1:
            sides.append([name for name in self.hosts if name not in sides[0]])
        partition = Condition("partition", across(sides, one_way))
        self._conditions = [other for other in self._conditions if other is not self._partition]
        self._partition = partition
        self.sim.emit("partition", groups=sides, **({"one_way": True} if one_way else {}))
        self.impose(partition)

    def heal(self) -> None:
        """Ends the partition that `partition` made."""
        if self._partition is not None:
            partition, self._partition = self._partition, None
            self.sim.emit("heal")
            self.lift(partition)

    def swarm(
        self,
        hosts: Iterable[str] | None = None,
        until: int | None = None,
        *,
        kinds: Iterable[str] | None = None,
        events: Iterable[str] = (),
        spare: int = 0,
    ) -> None:
        """Says what `--faults swarm` may do: to which hosts, until when, and of which kinds.

        Faults often strike just after one of `events`. Up to `spare` hosts may stay down for good.
        """
        self.injector.limits = SwarmLimits(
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
        self.injector.actions[name] = function

    def impose(self, condition: Condition) -> None:
        self._conditions.append(condition)
        self._refresh()

    def lift(self, condition: Condition) -> None:
        if condition in self._conditions:
            self._conditions.remove(condition)
            self._refresh()

    def set_profile(self, profile: Profile) -> None:
        self.profile = profile
        self._refresh()

    def note_change(self) -> None:
        for listener in self.on_change:
            listener()

    def delay_between(self, sender: str, receiver: str) -> Span:
        return self._settings.get((sender, receiver), _UNSET).delay or self.profile.delay

    def conditions_on(self, sender: str, receiver: str) -> list[Condition]:
        """With the link's standing loss and duplication."""
        settings = self._settings.get((sender, receiver), _UNSET)
        found = [condition for condition in self._conditions if condition.covers(sender, receiver)]
        if loss := self.profile.loss if settings.loss is None else settings.loss:
            found.insert(0, Condition("loss", everywhere, loss))
        if settings.duplicate:
            found.append(Condition("duplicate", everywhere, settings.duplicate))
        return found

    def is_clear(self, sender: str, receiver: str) -> bool:
        slowest = self.delay_between(sender, receiver)[1]
        return not self.conditions_on(sender, receiver) and slowest <= self.profile.delay[1]

    def is_cut(self, sender: str, receiver: str) -> bool:
        return any(
            condition.kind in ("partition", "clog") and condition.covers(sender, receiver)
            for condition in self._conditions
        )

    def link_between(self, sender: Host, receiver: str) -> Link:
        ordered = self._settings.get((sender.name, receiver), _UNSET).ordered
        ordered = self._ordered if ordered is None else ordered
        link = (OrderedLink if ordered else Link)(self, sender, self.named(receiver))
        self.links[link] = None
        self._in_use[sender.name, receiver] = ordered
        return link

    def named(self, name: str) -> Host:
        if name not in self.hosts:
            text = f"there is no host {name!r}. {suggestion(str(name), self.hosts)}"
            if type(name) is str:
                self.sim.warn(f"The code caught this error: {text}")  # If not, nobody sees this.
            raise ValueError(text)
        return self.hosts[name]

    def _warn_of_waiting(self, idle: bool) -> None:
        for host in self.hosts.values():
            if host.boot.running and not self.sim.engine.properties.broken:
                warn_if_unanswered(host, receives_of(host.main), idle=idle)

    def _filter(self, condition: Condition) -> Filter:
        if not callable(condition.predicate):
            raise UsageError("pass a function: lambda sender, receiver, payload: ...")
        self.impose(condition)
        return Filter(lambda: self.lift(condition))

    def _refresh(self) -> None:
        for link in self.links:
            link.refresh()
        self.note_change()

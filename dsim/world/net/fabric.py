"""What lies between the hosts: the settings of each link, and the conditions in force on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from dsim.kernel.boots import Boot
from dsim.kernel.scenario import suggestion
from dsim.kernel.simulation import Simulation
from dsim.world.inbox import Receiver
from dsim.world.net.conditions import Condition, Covers, across, everywhere
from dsim.world.net.profiles import Profile, Span, check_rate, check_span
from dsim_traces.errors import UsageError


class Endpoint(Protocol):
    """As much of a host as a link needs."""

    name: str
    boot: Boot
    inbox: Receiver


class Route(Protocol):
    """As much of a link as the fabric needs."""

    @property
    def ends(self) -> tuple[str, str]: ...

    def refresh(self) -> None: ...


@dataclass(frozen=True, slots=True)
class LinkSettings:
    """None leaves a value to the network."""

    delay: Span | None = None
    loss: float | None = None
    duplicate: float | None = None
    ordered: bool | None = None


H = TypeVar("H", bound=Endpoint)

_UNSET = LinkSettings()


class Fabric(Generic[H]):
    """The part of `dsim.Network` that hosts, links and faults work with."""

    def __init__(self, sim: Simulation, profile: Profile, ordered: bool) -> None:
        self.sim = sim
        self.profile = profile
        self.hosts: dict[str, H] = {}
        self.sent = self.lost = 0
        # Called within the step, after any change to a link or to the health of a host.
        self.on_change: list[Callable[[], None]] = []
        self.links: dict[Route, None] = {}
        self._ordered = ordered
        self._settings: dict[tuple[str, str], LinkSettings] = {}
        self._in_use: dict[tuple[str, str], bool] = {}
        self._conditions: list[Condition] = []
        self._partition: Condition | None = None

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
        self._conditions.append(partition)
        self._refresh()

    def heal(self) -> None:
        """Ends the partition that `partition` made."""
        if self._partition is not None:
            partition, self._partition = self._partition, None
            self.sim.emit("heal")
            self.lift(partition)

    def impose(self, condition: Condition) -> None:
        self._conditions.append(condition)
        self._refresh(condition.covers)

    def lift(self, condition: Condition) -> None:
        if condition in self._conditions:
            self._conditions.remove(condition)
            self._refresh(condition.covers)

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

    def is_ordered(self, sender: str, receiver: str) -> bool:
        """Asked when a link is first used, after which the answer cannot change."""
        ordered = self._settings.get((sender, receiver), _UNSET).ordered
        return self._in_use.setdefault(
            (sender, receiver), self._ordered if ordered is None else ordered
        )

    def named(self, name: str) -> H:
        if name not in self.hosts:
            error = ValueError(f"there is no host {name!r}. {suggestion(str(name), self.hosts)}")
            # A host named None is state gone wrong, as when no leader is known yet.
            raise self.sim.refused(error) if type(name) is str else error
        return self.hosts[name]

    def _refresh(self, changed: Covers = everywhere) -> None:
        for link in self.links:
            if changed(*link.ends):
                link.refresh()
        self.note_change()

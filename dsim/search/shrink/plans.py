"""Edits of a whole fault plan. An edit need not keep the failure, since each one is tried."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from math import floor

from dsim_traces.errors import UsageError
from dsim_traces.plans.checking import check_fault
from dsim_traces.plans.fault import TRIGGER, Fault, Hosts
from dsim_traces.plans.kinds import HostFault, Partition, typed
from dsim_traces.steps import Json, Step

Plan = tuple[Fault, ...]


def stored(plan: Iterable[Fault]) -> tuple[Json, ...]:
    """As a recipe holds it."""
    return tuple(fault.stored() for fault in plan)


def valid(faults: Iterable[Fault]) -> Plan:
    """In order of time, less the faults that an edit has left with no meaning."""
    kept = []
    for fault in faults:
        try:
            check_fault(fault.stored())
        except UsageError:
            continue
        kept.append(fault)
    return tuple(sorted(kept, key=lambda fault: fault.at))


def strikes(plan: Plan, steps: Sequence[Step]) -> dict[int, Fault]:
    """For the position of each fault that struck, the same with no trigger and no selector."""
    waiting: dict[str, list[int]] = {}
    for position, fault in enumerate(plan):
        waiting.setdefault(_deed(fault), []).append(position)
    found = {}
    for step in steps:
        time, struck = step["time"], typed(step["fault"])
        alike = waiting.get(_deed(struck), [])
        on_time = [at for at in alike if plan[at].at == time and plan[at].when is None]
        late = [at for at in alike if plan[at].at <= time]
        for position in (on_time or late)[:1]:
            alike.remove(position)
            # A fault with no trigger comes first in its instant, so before what set this one off.
            found[position] = struck.replace(at=time if on_time else floor(time) + 1)
    return found


def removals(plan: Plan) -> Iterator[Plan]:
    """All faults, then those of each kind, then ever smaller blocks."""
    yield ()
    for kind in dict.fromkeys(fault.kind for fault in plan):
        yield tuple(fault for fault in plan if fault.kind != kind)
    size = len(plan)
    while (size := size // 2) > 0:
        for start in range(0, len(plan), size):
            yield plan[:start] + plan[start + size :]


def merges(plan: Plan) -> Iterator[Plan]:
    """Two faults of a kind as one that covers the time of both, or the hosts of both.

    A fault that only ends others becomes their length.
    """
    for position, ending in enumerate(plan):
        if ending.is_repair and not ending.lasts:
            ended = [_ended(fault, ending.at) for fault in plan[:position]]
            yield valid([*ended, *plan[position + 1 :]])
            if position:
                yield valid([*plan[: position - 1], ended[-1], *plan[position + 1 :]])
    for (one, first), (other, second) in combinations(enumerate(plan), 2):
        if first.kind != second.kind:
            continue
        rest = [fault for position, fault in enumerate(plan) if position not in (one, other)]
        longer = first.without("length")
        if first.length is not None and second.length is not None:
            longer = longer.replace(length=max(first.length, second.at + second.length - first.at))
        yield valid([*rest, longer])
        if isinstance(first, HostFault) and isinstance(second, HostFault):
            hosts = tuple(dict.fromkeys(first.hosts + second.hosts))
            for base in first, second, longer:
                yield valid([*rest, base.replace(hosts=hosts)])


def cut_out(plan: Iterable[Fault], start: int, end: int) -> Plan:
    """The plan with the time from `start` to `end` taken out."""

    def moved(time: int) -> int:
        return time - max(0, min(time, end) - start)

    edited = []
    for fault in plan:
        new = fault.replace(at=moved(fault.at))
        if fault.length is not None and fault.when is None:
            new = new.replace(length=max(1, moved(fault.at + fault.length) - new.at))
        edited.append(new)
    return valid(edited)


def scaled(plan: Plan, factor: float, members: Sequence[str] | None = None) -> Plan:
    """Every time in it, or only these."""

    def times(fault: Fault) -> dict[str, int]:
        given = fault.given("time")
        return {name: int(given[name] * factor) for name in members or given if name in given}

    return valid(fault.replace(**times(fault)) for fault in plan)


def renamed(plan: Plan, names: Mapping[str, str | None]) -> Plan:
    """A host whose new name is None is left out."""

    def listed(old: Hosts) -> Hosts:
        return tuple(new for new in dict.fromkeys(names.get(name, name) for name in old) if new)

    edited = []
    for fault in plan:
        new = fault.replace(**{member: listed(old) for member, old in fault.host_lists().items()})
        if isinstance(fault, Partition):
            new = new.replace(groups=tuple(filter(None, map(listed, fault.groups))))
        edited.append(new)
    return valid(edited)


def _ended(fault: Fault, time: int) -> Fault:
    if not fault.lasts:
        return fault
    return fault.replace(
        length=min(time if fault.length is None else fault.length, time - fault.at)
    )


def _deed(fault: Fault) -> str:
    """What stays the same when it strikes."""
    bare = fault.without("at", *TRIGGER, *fault.given("hosts"), *fault.given("groups"))
    return repr((bare.kind, bare.given()))

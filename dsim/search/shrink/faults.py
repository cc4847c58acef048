"""Edits of one fault, and how hard a fault is to read."""

from collections.abc import Iterator
from itertools import chain

from dsim.kernel.streams import Stream
from dsim_traces.plans.fault import Fault, Hosts
from dsim_traces.plans.kinds import Partition


def intricacy(fault: Fault) -> int:
    names = fault.names()
    selectors = sum(name.startswith("@") for name in names)
    digits = sum(len(str(abs(time)).strip("0")) for time in fault.given("time").values())
    parts = 1 + len(fault.given()) + len(names) + 5 * (selectors + fault.has("when"))
    return 10 * parts + digits


def simpler(fault: Fault) -> Iterator[Fault]:
    """Drops the timing, then details from the last declared, then lists and single hosts."""
    details = reversed(fault.given("mode") | fault.given("strength"))
    for member in dict.fromkeys(("length", "after", "on", *details, *fault.host_lists())):
        if fault.has(member) and member not in fault.needed():
            yield fault.without(member)
    for member, names in fault.host_lists().items():
        if len(names) > 1:
            for name in names:
                yield fault.replace(**{member: _others(names, name)})
    if isinstance(fault, Partition):
        if len(fault.groups) > 1:
            for group in sorted(fault.groups, key=len):
                yield fault.without("one_way").replace(groups=(group,))
        for name in chain(*fault.groups):
            if all(fewer := tuple(_others(group, name) for group in fault.groups)):
                yield fault.replace(groups=fewer)


def rounder(fault: Fault) -> Iterator[Fault]:
    for member, value in fault.given("time").items():
        for power in range(len(str(abs(value))), 0, -1):
            unit = 10**power
            if value % unit:
                if (lower := value - value % unit) or member == "at":
                    yield fault.replace(**{member: lower})
                yield fault.replace(**{member: lower + unit})


def varied(fault: Fault, rng: Stream) -> Fault:
    """Mostly earlier, shorter or simpler. A later fault may stand in for several."""
    if rng.chance(0.3) and (choices := list(simpler(fault))):
        return rng.choice(choices)
    member, time = rng.choice(list(fault.given("time").items()))
    factor = rng.choice((rng.random(), rng.random() ** 3, rng.uniform(0.7, 1.3)))
    return fault.replace(**{member: int(time * factor)})


def _others(names: Hosts, name: str) -> Hosts:
    return tuple(other for other in names if other != name)

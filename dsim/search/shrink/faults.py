"""Edits of one fault, and how hard a fault is to read."""

from collections.abc import Iterator

from dsim.kernel.streams import Stream
from dsim.search.shrink.plans import HOST_LISTS, TIMES, names_in, without
from dsim_traces.steps import Json

_OPTIONAL = ("for", "after", "on", "disk", "one_way", "both_ways", "drift", "offset", "from", "to")


def intricacy(fault: Json) -> int:
    names = names_in(fault)
    selectors = sum(name.startswith("@") for name in names)
    digits = sum(len(str(abs(fault[member])).strip("0")) for member in TIMES if member in fault)
    parts = len(fault) + len(names) + 5 * (selectors + ("when" in fault))
    return 10 * parts + digits


def simpler(fault: Json) -> Iterator[Json]:
    for member in _OPTIONAL:
        if member in fault:
            yield without(fault, member)
    for member in HOST_LISTS:
        if len(names := fault.get(member, ())) > 1:
            for name in names:
                yield {**fault, member: [other for other in names if other != name]}
    if len(groups := fault.get("groups", ())) > 1:
        for group in sorted(groups, key=len):
            yield {**without(fault, "one_way"), "groups": [group]}
    if groups:
        for name in names_in({"groups": groups}):
            fewer = [[other for other in group if other != name] for group in groups]
            if all(fewer):
                yield {**fault, "groups": fewer}


def rounder(fault: Json) -> Iterator[Json]:
    for member in TIMES:
        value = fault.get(member, 0)
        for power in range(len(str(abs(value))), 0, -1):
            unit = 10**power
            if value % unit:
                if (lower := value - value % unit) or member == "at":
                    yield {**fault, member: lower}
                yield {**fault, member: lower + unit}


def varied(fault: Json, rng: Stream) -> Json:
    """Mostly earlier, shorter or simpler. A later fault may stand in for several."""
    if rng.chance(0.3) and (choices := list(simpler(fault))):
        return rng.choice(choices)
    member = rng.choice([member for member in TIMES if member in fault])
    factor = rng.choice((rng.random(), rng.random() ** 3, rng.uniform(0.7, 1.3)))
    return {**fault, member: int(fault[member] * factor)}

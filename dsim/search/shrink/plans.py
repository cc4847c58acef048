"""Edits of a whole fault plan. An edit need not keep the failure, since each one is tried."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from math import floor

from dsim_traces.errors import UsageError
from dsim_traces.plans.schema import KINDS, check_fault
from dsim_traces.steps import Json, Step

Plan = tuple[Json, ...]

HOST_LISTS = ("hosts", "from", "to", "on")
_AIM = ("at", "when", "after", "groups", *HOST_LISTS)
TIMES = ("at", "for", "after", "by", "offset")


def without(fault: Json, *members: str) -> Json:
    return {name: value for name, value in fault.items() if name not in members}


def valid(faults: Iterable[Json]) -> Plan:
    """In order of time, less the faults that an edit has left with no meaning."""
    kept = []
    for fault in faults:
        try:
            check_fault(fault)
        except UsageError:
            continue
        kept.append(fault)
    return tuple(sorted(kept, key=lambda fault: fault["at"]))


def names_in(fault: Json) -> list[str]:
    lists = [*(fault.get(member, ()) for member in HOST_LISTS), *fault.get("groups", ())]
    return [name for names in lists for name in names]


def strikes(plan: Plan, steps: Sequence[Step]) -> dict[int, Json]:
    """For the position of each fault that struck, the same with no trigger and no selector."""
    waiting: dict[str, list[int]] = {}
    for position, fault in enumerate(plan):
        waiting.setdefault(_deed(fault), []).append(position)
    found = {}
    for step in steps:
        time, struck = step["time"], step["fault"]
        alike = waiting.get(_deed(struck), [])
        on_time = [at for at in alike if plan[at]["at"] == time and "when" not in plan[at]]
        late = [at for at in alike if plan[at]["at"] <= time]
        for position in (on_time or late)[:1]:
            alike.remove(position)
            # A fault with no trigger comes first in its instant, so before what set this one off.
            found[position] = {**struck, "at": time if on_time else floor(time) + 1}
    return found


def removals(plan: Plan) -> Iterator[Plan]:
    """All faults, then those of each kind, then ever smaller blocks."""
    yield ()
    for kind in dict.fromkeys(fault["kind"] for fault in plan):
        yield tuple(fault for fault in plan if fault["kind"] != kind)
    size = len(plan)
    while (size := size // 2) > 0:
        for start in range(0, len(plan), size):
            yield plan[:start] + plan[start + size :]


def merges(plan: Plan) -> Iterator[Plan]:
    """Two faults of a kind as one that covers the time of both, or the hosts of both.

    A fault that only ends others becomes their length.
    """
    for position, ending in enumerate(plan):
        if ending["kind"] in ("recover", "heal", "restart", "resume"):
            ended = [_ended(fault, ending["at"]) for fault in plan[:position]]
            yield valid([*ended, *plan[position + 1 :]])
            if position:
                yield valid([*plan[: position - 1], ended[-1], *plan[position + 1 :]])
    for (one, first), (other, second) in combinations(enumerate(plan), 2):
        if first["kind"] != second["kind"]:
            continue
        rest = [fault for position, fault in enumerate(plan) if position not in (one, other)]
        longer = without(first, "for")
        if "for" in first and "for" in second:
            longer["for"] = max(first["for"], second["at"] + second["for"] - first["at"])
        yield valid([*rest, longer])
        if "hosts" in first:
            hosts = list(dict.fromkeys(first["hosts"] + second["hosts"]))
            for base in first, second, longer:
                yield valid([*rest, {**base, "hosts": hosts}])


def cut_out(plan: Iterable[Json], start: int, end: int) -> Plan:
    """The plan with the time from `start` to `end` taken out."""

    def moved(time: int) -> int:
        return time - max(0, min(time, end) - start)

    edited = []
    for fault in plan:
        edited.append({**fault, "at": moved(fault["at"])})
        if "for" in fault and "when" not in fault:
            edited[-1]["for"] = max(1, moved(fault["at"] + fault["for"]) - moved(fault["at"]))
    return valid(edited)


def scaled(plan: Plan, factor: float, members: Sequence[str] = TIMES) -> Plan:
    return valid(
        fault | {member: int(fault[member] * factor) for member in members if member in fault}
        for fault in plan
    )


def renamed(plan: Plan, names: Mapping[str, str | None]) -> Plan:
    """A host whose new name is None is left out."""

    def listed(old: Sequence[str]) -> list[str]:
        return [new for new in dict.fromkeys(names.get(name, name) for name in old) if new]

    edited = []
    for fault in plan:
        new = fault | {member: listed(fault[member]) for member in HOST_LISTS if member in fault}
        if "groups" in fault:
            new["groups"] = [group for group in map(listed, fault["groups"]) if group]
        edited.append(new)
    return valid(edited)


def _ended(fault: Json, time: int) -> Json:
    if "for" not in KINDS[fault["kind"]][1]:
        return fault
    return {**fault, "for": min(fault.get("for", time), time - fault["at"])}


def _deed(fault: Json) -> str:
    return repr(sorted(without(fault, *_AIM).items()))

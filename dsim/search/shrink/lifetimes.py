"""When each fault of a plan ends, as far as the plan itself tells."""

from math import inf

from dsim.search.shrink.plans import Plan, names_in
from dsim.world.faults.effects import HOST_KINDS, NETWORK_KINDS
from dsim_traces.steps import Json

_ENDED_BY = {"crash": "restart", "pause": "resume", "clock": "clock"}


def is_repair(fault: Json) -> bool:
    """A clock that is set to no offset and no drift is set right."""
    if fault["kind"] == "clock":
        return not (fault.get("offset") or fault.get("drift"))
    return fault["kind"] in ("recover", "heal", "restart", "resume")


def lasts(fault: Json) -> bool:
    return fault["kind"] in NETWORK_KINDS + HOST_KINDS and not is_repair(fault)


def waits(fault: Json) -> bool:
    """Whether it may strike later than its time."""
    return "when" in fault or "@leader" in names_in(fault)


def end_of(plan: Plan, position: int) -> float:
    """When the fault is over if it strikes on time. Infinite if nothing is sure to end it."""
    fault = plan[position]
    end: float = fault["at"] + fault.get("for", inf)
    hosts = set(fault.get("hosts", ()))
    for later in plan[position + 1 :]:
        if later["at"] >= end:
            break
        if not is_repair(later) or waits(later):
            continue
        if later["kind"] == _ENDED_BY.get(fault["kind"]):
            # Any other role may mean another host by then.
            named = {name for name in later["hosts"] if not name.startswith("@")}
            hosts = set() if "@all" in later["hosts"] else hosts - named
            is_over = not hosts
        else:
            is_healed = later["kind"] == "heal" and fault["kind"] in NETWORK_KINDS
            is_over = is_healed or later["kind"] == "recover"
        if is_over:
            return float(later["at"])
    return end


def recovery_after(plan: Plan, position: int) -> float:
    """Only `recover` bounds a fault that waits, since it cancels the wait."""
    later = (each for each in plan[position + 1 :] if each["kind"] == "recover")
    return next((each["at"] for each in later if not waits(each)), inf)


def most_at_once(plan: Plan, kinds: tuple[str, ...]) -> int:
    """The most faults of these kinds that are in force together."""
    changes: list[tuple[float, int]] = []
    for position, fault in enumerate(plan):
        if fault["kind"] in kinds:
            changes += [(fault["at"], 1), (end_of(plan, position), -1)]
    most = count = 0
    for _, change in sorted(changes):
        count += change
        most = max(most, count)
    return most

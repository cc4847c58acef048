"""When each fault of a plan ends, as far as the plan itself tells."""

from math import inf

from dsim.search.shrink.plans import Plan
from dsim_traces.plans.fault import Fault
from dsim_traces.plans.kinds import HostFault, Recover


def lasts(fault: Fault) -> bool:
    return fault.lasts and not fault.is_repair


def waits(fault: Fault) -> bool:
    """Whether it may strike later than its time."""
    return fault.when is not None or "@leader" in fault.names()


def length_of(fault: Fault, otherwise: float) -> float:
    return otherwise if fault.length is None else fault.length


def end_of(plan: Plan, position: int) -> float:
    """When the fault is over if it strikes on time. Infinite if nothing is sure to end it."""
    fault = plan[position]
    end = fault.at + length_of(fault, inf)
    hosts = fault.targets()
    for later in plan[position + 1 :]:
        if later.at >= end:
            break
        if not later.is_repair or waits(later):
            continue
        is_over = isinstance(later, Recover) or later.kind == fault.ended_by
        if is_over and isinstance(later, HostFault):
            # Any other role may mean another host by then.
            named = {name for name in later.hosts if not name.startswith("@")}
            hosts = set() if "@all" in later.hosts else hosts - named
            is_over = not hosts
        if is_over:
            return float(later.at)
    return end


def recovery_after(plan: Plan, position: int) -> float:
    """Only `recover` bounds a fault that waits, since it cancels the wait."""
    later = (each for each in plan[position + 1 :] if isinstance(each, Recover))
    return next((each.at for each in later if not waits(each)), inf)


def most_at_once(plan: Plan) -> int:
    """The most faults that block progress and are in force together."""
    changes: list[tuple[float, int]] = []
    for position, fault in enumerate(plan):
        if fault.blocks:
            changes += [(fault.at, 1), (end_of(plan, position), -1)]
    most = count = 0
    for _, change in sorted(changes):
        count += change
        most = max(most, count)
    return most

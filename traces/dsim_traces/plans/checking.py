"""Checks a stored fault against the type of its kind."""

from collections.abc import Mapping

from dsim_traces.errors import UsageError
from dsim_traces.plans.fault import STORED_NAMES, TRIGGER, Fault
from dsim_traces.plans.kinds import KINDS, Partition, SwitchProfile
from dsim_traces.plans.schema import PROFILES, SELECTORS, advice, shown
from dsim_traces.steps import Json


def check_fault(stored: Json) -> None:
    """Raises UsageError unless `stored` can stand in a plan."""
    fault = _checked(stored, ("at",), TRIGGER)
    groups = fault.groups if isinstance(fault, Partition) else ()
    if not all((*fault.host_lists().values(), *groups)):
        raise UsageError("a list of hosts is empty")
    names = fault.names()
    for name in names:
        if name.startswith("@") and name not in SELECTORS:
            raise UsageError(f"there is no selector {shown(name)}. {advice(name, SELECTORS)}")
    if fault.when is None:
        if fault.has("after") or fault.has("on"):
            raise UsageError('"after" and "on" belong to a trigger, and there is no "when"')
        if "@trigger" in names:
            raise UsageError('"it" (@trigger) is the host that set off "when", and there is none')
    elif fault.when.startswith("@") and fault.when not in ("@event", "@write", "@send"):
        raise UsageError(
            f'"when" is an event, "@send", "@event" or "@write", not {shown(fault.when)}'
        )
    group_of: dict[str, int] = {}
    for number, group in enumerate(groups):
        for name in group:
            if group_of.setdefault(name, number) != number:
                raise UsageError(
                    f"{shown(name)} is in two groups. For a bridge, leave it out of every group"
                )


def check_struck(stored: Json) -> None:
    """The same for a fault in a step, which has no time and may have found no host to strike."""
    _checked(stored, (), ())


def _checked(stored: Json, timing: tuple[str, ...], trigger: tuple[str, ...]) -> Fault:
    if not isinstance(stored, Mapping) or "kind" not in stored:
        raise UsageError(f'a fault is an object with "kind" and "at", not {shown(stored)}')
    kind = stored["kind"]
    if type(kind) is not str or kind not in KINDS:
        raise UsageError(f"there is no kind of fault {shown(kind)}. {advice(kind, KINDS)}")
    of_kind = KINDS[kind]
    needed = [*timing, *of_kind.needed()]
    length = ["length"] if of_kind.lasts else []
    own = [name for name in of_kind.members if name not in Fault.members]
    names = (*needed, *length, *own, *trigger)
    allowed = {STORED_NAMES.get(name, name): of_kind.members[name] for name in names}
    for name, value in stored.items():
        if name in allowed:
            if not allowed[name].is_valid(value):
                raise UsageError(f'"{name}" must be {allowed[name].wanted}, not {shown(value)}')
        elif name == "for":
            raise UsageError(f'{kind} is over at once, so it takes no "for"')
        elif name != "kind":
            raise UsageError(f"{kind} has no member {shown(name)}. {advice(name, allowed)}")
    for name in map(STORED_NAMES.get, needed, needed):
        if name not in stored:
            raise UsageError(f'{kind} needs "{name}": {allowed[name].wanted}')
    fault = of_kind.from_members(stored)
    if isinstance(fault, SwitchProfile) and fault.name not in PROFILES:
        raise UsageError(f"there is no profile {shown(fault.name)}. {advice(fault.name, PROFILES)}")
    return fault

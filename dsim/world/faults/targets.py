"""Works out which hosts a fault means by "@leader" and its like."""

from collections.abc import Mapping, Sequence

from dsim.world.host import Host
from dsim_traces.plans.fault import TRIGGER, Fault, Hosts
from dsim_traces.plans.kinds import Partition


def resolved(
    fault: Fault,
    hosts: Mapping[str, Host],
    servers: Sequence[str],
    leader: str | None,
    trigger: str | None,
) -> Fault:
    """The fault as it strikes: with names for selectors, and nothing about when."""
    named = fault.targets()
    taken = named | {leader} | ({trigger} if "@trigger" in named else set())
    meanings = {
        "@leader": [leader] if leader else [],
        "@trigger": [trigger] if trigger else [],
        "@follower": [name for name in servers if name not in taken and hosts[name].up][:1],
        "@all": list(servers),
    }
    named.update(name for selector in named & meanings.keys() for name in meanings[selector])
    meanings["@rest"] = [name for name in servers if name not in named]

    def spelt_out(names: Hosts) -> Hosts:
        return tuple(dict.fromkeys(each for name in names for each in meanings.get(name, (name,))))

    fault = fault.without("at", *TRIGGER)
    if isinstance(fault, Partition):
        # A selector can turn out to mean a host of another group. The first group keeps it.
        placed: set[str] = set()
        groups = []
        for group in fault.groups if len(fault.groups) > 1 else (*fault.groups, ("@rest",)):
            groups.append(tuple(name for name in spelt_out(group) if name not in placed))
            placed.update(groups[-1])
        return fault.replace(groups=tuple(groups))
    return fault.replace(**{name: spelt_out(each) for name, each in fault.host_lists().items()})

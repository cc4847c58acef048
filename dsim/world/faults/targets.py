"""Works out which hosts a fault means by "@leader" and its like."""

from collections.abc import Iterator, Mapping, Sequence

from dsim.world.host import Host
from dsim_traces.steps import Json

_LISTS = ("hosts", "from", "to")
_TIMING = ("at", "when", "after", "on")


def names_in(fault: Json) -> Iterator[str]:
    for member in *_LISTS, "on":
        yield from fault.get(member, ())
    for group in fault.get("groups", ()):
        yield from group


def resolved(
    fault: Json,
    hosts: Mapping[str, Host],
    servers: Sequence[str],
    leader: str | None,
    trigger: str | None,
) -> Json:
    """The fault as it strikes: with names for selectors, and nothing about when."""
    named = set(names_in({**fault, "on": ()}))
    taken = named | {leader} | ({trigger} if "@trigger" in named else set())
    meanings = {
        "@leader": [leader] if leader else [],
        "@trigger": [trigger] if trigger else [],
        "@follower": [name for name in servers if name not in taken and hosts[name].up][:1],
        "@all": list(servers),
    }
    named.update(name for selector in named & meanings.keys() for name in meanings[selector])
    meanings["@rest"] = [name for name in servers if name not in named]

    def spelt_out(names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(each for name in names for each in meanings.get(name, (name,))))

    result = {member: value for member, value in fault.items() if member not in _TIMING}
    for member in _LISTS:
        if member in fault:
            result[member] = spelt_out(fault[member])
    if "groups" in fault:
        # A selector can turn out to mean a host of another group. The first group keeps it.
        placed: set[str] = set()
        result["groups"] = []
        for group in fault["groups"] if len(fault["groups"]) > 1 else [*fault["groups"], ["@rest"]]:
            result["groups"].append([name for name in spelt_out(group) if name not in placed])
            placed.update(result["groups"][-1])
    return result

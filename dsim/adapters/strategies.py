"""Hypothesis strategies for what decides a run. Each gives plain JSON data, which a trace can hold.

They are built from lists of independent parts, with the simplest choice first, so that Hypothesis
can delete or lower any one part and leave the others as they were. Its shrinker deletes at most
five choices in a row, and a list spends one on each element, so a part makes no more than four.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import count

from hypothesis import strategies as st

from dsim.kernel.scenario import suggestion
from dsim_traces.durations import MS, SECOND
from dsim_traces.errors import UsageError
from dsim_traces.plans.fault import Fault, Hosts
from dsim_traces.plans.kinds import KINDS, Crash, LinkFault, Partition, Reorder, Skew, lasting_kinds
from dsim_traces.plans.schema import PROFILES
from dsim_traces.steps import Json

__all__ = ["fault_plans", "networks", "seeds", "workloads"]

_KINDS = (
    "crash", "partition", "pause", "loss", "duplicate", "delay", "reorder", "clog", "clock",
    "slow-disk",
)  # fmt: skip
_FUNCTIONS = {
    "register": ("read", "write"),
    "cas-register": ("read", "write", "cas"),
    "multi-register": ("txn",),
    "kv": ("get", "put", "append"),
    "mutex": ("acquire", "release"),
    "set": ("read", "add", "contains", "remove"),
    "fifo-queue": ("dequeue", "enqueue"),
    "unordered-queue": ("dequeue", "enqueue"),
}
# Moments are on a grid of about this many points, which keeps shrunk plans round.
_TICKS = 100

# A first example that had to import these could miss Hypothesis's deadline, and pass for flaky.
for _module in (
    "dsim.runs.runner",
    "dsim.network",
    "dsim_traces.plans.reading",
    "dsim_verify.linearizability.live",
):
    import_module(_module)


def seeds() -> st.SearchStrategy[int]:
    return st.integers(0, 2**32 - 1)


def networks(
    *, profiles: Sequence[str] = PROFILES, max_loss: float = 0.3
) -> st.SearchStrategy[dict[str, Json]]:
    """Keywords for `dsim.Network(sim, **settings)`. They shrink to the first profile, as it is."""
    _check_among("profile", profiles, PROFILES)
    if not 0 <= max_loss <= 1:
        raise UsageError(f"max_loss is a share from 0 to 1, not {max_loss!r}")
    losses = st.integers(0, int(round(max_loss * 100, 6))).map(lambda percent: percent / 100)
    spans = st.tuples(st.integers(1, 20), st.integers(0, 100))
    delays = spans.map(lambda span: [span[0] * MS, sum(span) * MS])
    return st.fixed_dictionaries(
        {"profile": st.sampled_from(profiles)}, optional={"loss": losses, "delay": delays}
    )


def fault_plans(
    hosts: Sequence[str],
    *,
    until: int = SECOND,
    kinds: Sequence[str] = _KINDS,
    max_size: int = 8,
) -> st.SearchStrategy[list[Json]]:
    """Plans for `faults=`, in which `hosts` are struck and every fault is over by `until`.

    They shrink to few, early and short faults, of the first kinds and on the first hosts.
    """
    if isinstance(hosts, str) or not hosts or not all(isinstance(name, str) for name in hosts):
        raise UsageError(f'hosts is a list of names, such as ["n1", "n2"], not {hosts!r}')
    _check_among("kind of fault", kinds, list(dict.fromkeys([*_KINDS, *lasting_kinds()])))
    tick = _tick(until)
    ticks = until // tick
    names = list(dict.fromkeys(hosts))

    sizes = range(1, len(names) // 2 + 2)
    victims = [(names * 2)[first : first + size] for size in sizes for first in range(len(names))]

    def fault(kind: str, at: int, length: int, variant: int) -> Fault:
        strength, which = divmod(variant, len(victims))
        timing = KINDS[kind](at=at * tick, length=min(length, ticks - at) * tick)
        return timing.replace(**_details(timing, tuple(victims[which]), strength, tick))

    # Every kind makes the same draws, so a fault can shrink to another kind at the same moment.
    faults = st.tuples(
        st.sampled_from(kinds),
        st.integers(0, ticks - 1),
        st.integers(1, ticks),
        st.sampled_from(range(20 * len(victims))),
    ).map(lambda parts: fault(*parts))
    return st.lists(faults, max_size=max_size).map(
        lambda plan: [fault.stored() for fault in sorted(plan, key=lambda each: each.at)]
    )


def _details(fault: Fault, hosts: Hosts, strength: int, tick: int) -> Mapping[str, object]:
    """At strength 0 a fault is at its plainest: a rate is then 1, which leaves nothing to luck."""
    rate, by = (20 - strength) / 20, (1 + strength) * tick
    match fault:
        case Crash() if strength % 4 > 1:
            return {"hosts": hosts, "disk": "keep" if strength % 4 == 2 else "tear"}
        case Partition() if strength % 4 == 3:
            return {"groups": (hosts, ("@rest",)), "one_way": True}
        case Reorder():
            rate = 0.5
        case Skew():
            sign = -1 if strength % 2 else 1
            return {"hosts": hosts, "offset": sign * by, "drift": sign * (strength // 2) / 20}
    plain = {"hosts": hosts, "groups": (hosts,), "rate": rate, "by": by}
    details = {name: plain[name] for name in fault.needed()}
    if isinstance(fault, LinkFault) and strength % 3:
        details["receivers" if strength % 3 == 1 else "senders"] = hosts
    return details


def workloads(
    model: str,
    *,
    clients: int = 2,
    keys: Sequence[Json] = (),
    until: int = SECOND,
    max_size: int = 20,
) -> st.SearchStrategy[list[dict[str, Json]]]:
    """Lists of operations for a built-in model, with `process`, `f`, `value`, `key` and `at`.

    Each process is to do its own in order, none before its time `at`. That is not relative to the
    one before, so deleting an operation moves no other away from the fault that it needs. No two
    write the same value, since a repeated one can hide a stale read.
    """
    _check_among("model", [model], list(_FUNCTIONS))
    if type(clients) is not int or clients < 1:
        raise UsageError(f"clients is a whole number from 1, not {clients!r}")
    if isinstance(keys, str):
        raise UsageError(f'keys is a list, such as ["x", "y"], not {keys!r}')
    tick = _tick(until)
    names = list(keys) or {"kv": ["x"], "multi-register": ["x", "y"]}.get(model, [None])
    is_txn = model == "multi-register"
    accesses = [(f, key) for key in names for f in ("read", "write")]

    def draft(f: str, at: int, client: int, variant: int) -> dict[str, Json]:
        """`value` is what a transaction does, or else how far back the value is that it names."""
        value: Json
        if is_txn:
            key, value = None, []
            while variant:  # Every list of accesses has a number, and shorter ones come first.
                variant, which = divmod(variant - 1, len(accesses))
                value.append(accesses[which])
        else:
            value, which = divmod(variant, len(names))
            key = names[which]
        return {"at": at * tick, "process": f"c{client}", "f": f, "value": value, "key": key}

    txns = st.integers(1, sum(len(accesses) ** length for length in (1, 2, 3)))
    drafts = st.tuples(
        st.sampled_from(_FUNCTIONS[model]),
        st.integers(0, until // tick),
        st.integers(1, clients),
        txns if is_txn else st.sampled_from(range(4 * len(names))),
    ).map(lambda parts: draft(*parts))
    return st.lists(drafts, max_size=max_size).map(_with_values)


def _with_values(drafts: list[dict[str, Json]]) -> list[dict[str, Json]]:
    fresh = count(1)
    written: dict[str, list[int]] = {}
    holders: set[tuple[str, str]] = set()
    operations = []
    for draft in sorted(drafts, key=lambda each: each["at"]):
        f, key = draft["f"], repr(draft["key"])
        earlier = written.setdefault(key, [])
        value: Json = None
        if f in ("cas", "contains", "remove"):
            value = earlier[-1 - draft["value"] % len(earlier)] if earlier else 0
        if f in ("write", "cas", "add", "enqueue"):
            earlier.append(next(fresh))
            value = [value, earlier[-1]] if f == "cas" else earlier[-1]
        elif f in ("put", "append"):
            value = f"{next(fresh)};"
        elif f == "txn":
            value = [[g, k, next(fresh) if g == "write" else None] for g, k in draft["value"]]
        elif f in ("acquire", "release"):
            holders ^= {(draft["process"], key)}
            f = "acquire" if (draft["process"], key) in holders else "release"
        operations.append(draft | {"f": f, "value": value})
    return operations


def _tick(until: int) -> int:
    if type(until) is not int or until < 1:
        raise UsageError(f"until is a duration, such as 2 * dsim.SECOND, not {until!r}")
    return max(1, until // _TICKS)


def _check_among(what: str, given: Sequence[str], known: Sequence[str]) -> None:
    if isinstance(given, str) or not given:
        raise UsageError(f"give a list with at least one {what}, not {given!r}")
    for name in given:
        if name not in known:
            raise UsageError(f"there is no {what} {name!r}. {suggestion(str(name), known)}")

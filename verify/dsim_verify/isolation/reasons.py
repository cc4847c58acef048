"""Says why one transaction must come before another."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from dsim_verify.isolation.accesses import is_read, key_name, steps_of
from dsim_verify.isolation.dependencies import NOBODY, Dependencies, Versions
from dsim_verify.linearizability.values import frozen


@dataclass(frozen=True, slots=True)
class Reason:
    first: int
    second: int
    type: str
    # It names the two as {0} and {1}, then the witnesses, and the facts as {key} and the like.
    clause: str
    facts: dict[str, object] = field(default_factory=dict)
    # Other transactions without which the edge cannot be seen.
    witnesses: tuple[int, ...] = ()
    # Whether it rests on an order of two writes that no read shows.
    assumed: bool = False


def reason_for(found: Dependencies, first: int, second: int, type: str) -> Reason:
    if type == "process":
        return Reason(first, second, type, "the same process ran {0} and then {1}")
    if type == "realtime":
        return Reason(first, second, type, "{0} completed before {1} began")
    explain = _from_list if found.workload.has_lists else _from_register
    reasons = [
        reason
        for name in _writes(found, first if type == "wr" else second)
        if (reason := explain(found, found.keys[name], first, second, type))
    ]
    return min(reasons, key=lambda reason: (reason.assumed, len(reason.witnesses)))


def _writes(found: Dependencies, txn: int) -> dict[Hashable, list[Hashable]]:
    operation = found.operations[txn]
    writes: dict[Hashable, list[Hashable]] = {}
    for step in steps_of(operation, found.workload):
        if not is_read(step):
            writes.setdefault(key_name(operation, step[1]), []).append(frozen(step[2]))
    return writes


def _seen_by(key: Versions, txn: int) -> list[int]:
    return [seen for reader, seen in zip(key.readers, key.seen, strict=True) if reader == txn]


def _from_list(
    found: Dependencies, key: Versions, first: int, second: int, type: str
) -> Reason | None:
    def element(txn: int, size: int) -> Hashable:
        """The transaction's first append that is not among so many elements."""
        values = _writes(found, txn)[key.name]
        return values[min(key.ordered[:size].count(txn), len(values) - 1)]

    ordered = key.ordered
    facts: dict[str, object] = {"key": key.name}
    if type == "wr":
        for size in _seen_by(key, second):
            if size and ordered[size - 1] == first:
                facts["value"] = element(first, size - 1)
                return Reason(
                    first, second, type, "{1} saw {0}'s append of {value} to {key}", facts
                )
    elif type == "rw":
        for size in _seen_by(key, first):
            if second in ordered[size:] or second in key.unordered:
                facts["value"] = element(second, size)
                clause = "{0} did not see {1}'s append of {value} to {key}"
                return Reason(first, second, type, clause, facts)
    elif first in ordered and second in (
        ordered[(size := ordered.index(first) + 1) :] + key.unordered
    ):
        facts |= {"earlier": element(first, size - 1), "value": element(second, size)}
        clause = "{1} appended {value} to {key} after {0} appended {earlier}"
        # A reader's own appends follow what `seen` counts.
        readers = [
            txn
            for txn, seen in zip(key.readers, key.seen, strict=True)
            if seen >= size or (txn == first and _reads_back(found, key, txn))
        ]
        reader = next((txn for txn in readers if txn in (first, second)), readers[0])
        return Reason(first, second, type, clause + ", as a read by {2} shows", facts, (reader,))
    elif first in key.unordered and second in key.unordered:
        facts |= {"earlier": element(first, len(ordered)), "value": element(second, len(ordered))}
        clause = "{1} appended {value} to {key} after {0} appended {earlier}"
        return Reason(first, second, type, clause, facts, assumed=True)
    return None


def _reads_back(found: Dependencies, key: Versions, txn: int) -> bool:
    operation = found.operations[txn]
    steps = steps_of(operation, found.workload)
    reads = [is_read(step) for step in steps if key_name(operation, step[1]) == key.name]
    return True in reads[reads.index(False) :]


def _from_register(
    found: Dependencies, key: Versions, first: int, second: int, type: str
) -> Reason | None:
    def value(txn: int) -> Hashable:
        if txn == NOBODY:
            return found.workload.initial_of(key.name)
        return _writes(found, txn)[key.name][-1]

    facts: dict[str, object] = {"key": key.name}
    if type == "wr":
        if first not in _seen_by(key, second):
            return None
        facts["value"] = value(first)
        return Reason(first, second, type, "{1} read {0}'s write of {value} to {key}", facts)
    facts["value"] = value(second)
    # An excerpt keeps its writers in the order that is assumed.
    earlier = key.unordered[: key.unordered.index(second)]
    if type == "ww":
        if first not in earlier:
            return None
        facts["earlier"] = value(first)
        clause = "{1} wrote {value} to {key} after {0} wrote {earlier}"
        return Reason(first, second, type, clause, facts, assumed=True)
    for source in _seen_by(key, first):
        certain = source == NOBODY or source in _seen_by(key, second)
        if certain or source in earlier:
            facts["earlier"] = value(source)
            clause = "{0} read {earlier} from {key}, and did not see {1}'s later write of {value}"
            witnesses = () if source == NOBODY else (source,)
            return Reason(first, second, type, clause, facts, witnesses, not certain)
    return None

"""Decides read atomic and causal consistency, as Biswas and Enea define them.

A transaction sees those that it read from, and those before it in its session. Under causal
consistency it also sees all that they saw. If it read a key from W and sees another writer U of it,
then U's write must be the older. Who sees whom does not depend on the order of the writes, so no
search is needed: the level holds exactly if these edges from U to W close no cycle.

A list is read from every transaction that has an element in it, and the order is known. There the
rule is that a reader sees no writer whose append it missed.
"""

from collections.abc import Iterator

from dsim_verify.isolation.dependencies import NOBODY, Dependencies, Graph, Versions
from dsim_verify.isolation.graphs import graph_of, places_of, sorted_nodes
from dsim_verify.isolation.levels import Order, Rule
from dsim_verify.linearizability.budget import Budget

# How many writers are followed at once, each as one bit. It bounds the memory.
_WRITERS_AT_ONCE = 4096
# For each transaction, its reads: the key, and what `Versions.seen` has for it.
_Reads = dict[int, list[tuple[Versions, int]]]


def visible_order(found: Dependencies, rule: Rule, budget: Budget) -> list[int] | None:
    """An order of the commits under which the rule holds, or None."""
    graph = graph_of(found, Rule.COMMITTED, Order.PROCESS)
    if (order := sorted_nodes(graph, found.by_end)) is None:
        return None
    place = places_of(order, found.size)
    if found.workload.has_lists:
        missed = _missed_appends(found, place)
        if not missed:
            return order
        if rule is Rule.ATOMIC:
            return None if _sees_directly(found, missed, budget) else order
        # A writer matters up to the last transaction that missed it.
        until = {writer: place[txn] for txn in order for writer in missed.get(txn, ())}
        for bit, past in _pasts(found, order, place, until, budget):
            for txn, bits in past.items():
                if any(bit.get(writer, 0) & bits for writer in missed.get(txn, ())):
                    return None
        return order
    older = _direct(found, budget) if rule is Rule.ATOMIC else _causal(found, order, place, budget)
    added: dict[int, dict[int, None]] = {}
    for seen, source in older:
        if source == NOBODY:
            return None
        added.setdefault(source, {})[seen] = None
    for source, others in added.items():
        graph[source] += tuple(others)
    return sorted_nodes(graph, order)


def _reads(found: Dependencies) -> _Reads:
    reads: _Reads = {}
    for key in found.keys.values():
        for txn, seen in zip(key.readers, key.seen, strict=True):
            reads.setdefault(txn, []).append((key, seen))
    return reads


def _missed_appends(found: Dependencies, place: list[int]) -> dict[int, list[int]]:
    """For each reader, the writers that it missed although they come before it in the order."""
    missed: dict[int, list[int]] = {}
    for key in found.keys.values():
        later = key.ordered + sorted(key.unordered, key=place.__getitem__)
        count = len(later)
        for txn, index in zip(key.readers, key.seen, strict=True):
            while index < count and place[later[index]] < place[txn]:
                missed.setdefault(txn, []).append(later[index])
                index += 1
    return missed


def _sees_directly(found: Dependencies, missed: dict[int, list[int]], budget: Budget) -> bool:
    session = found.sessions[1]
    for txn, writers in missed.items():
        for writer in writers:
            if session[writer] == session[txn] and writer < txn and found.status[writer] == "ok":
                return True
    for key in found.keys.values():
        budget.spend(0)
        first = {writer: index for index, writer in reversed(list(enumerate(key.ordered)))}
        for txn, size in zip(key.readers, key.seen, strict=True):
            if txn in missed and any(first.get(writer, size) < size for writer in missed[txn]):
                return True
    return False


def _direct(found: Dependencies, budget: Budget) -> Iterator[tuple[int, int]]:
    """Pairs of a writer that a reader sees, and another that it read the same key from."""
    writes: dict[int, set[Versions]] = {}
    for key in found.keys.values():
        for txn in key.unordered:
            writes.setdefault(txn, set()).add(key)
    reads, session = _reads(found), found.sessions[1]
    latest: dict[tuple[int, Versions], int] = {}
    for txn, status in enumerate(found.status):
        if not txn % 1024:
            budget.spend(0)
        if status != "ok":
            continue
        sources = dict.fromkeys(found.wr[txn])
        for key, source in reads.get(txn, ()):
            seen = [other for other in sources if key in writes[other]]
            if (session[txn], key) in latest:
                seen.append(latest[session[txn], key])
            yield from ((other, source) for other in seen if other != source)
        for key in writes.get(txn, ()):
            latest[session[txn], key] = txn


def _causal(
    found: Dependencies, order: list[int], place: list[int], budget: Budget
) -> Iterator[tuple[int, int]]:
    """As `_direct`, for all that a reader sees. Pairs that follow from others are left out."""
    until: dict[int, int] = {}
    keys_of: dict[int, list[Versions]] = {}
    for key in found.keys.values():
        last_read = max((place[txn] for txn in key.readers), default=-1)
        for txn in key.unordered:
            if place[txn] < last_read:
                until[txn] = max(until.get(txn, 0), last_read)
                keys_of.setdefault(txn, []).append(key)
    reads = _reads(found)
    for bit, past in _pasts(found, order, place, until, budget):
        writers = list(bit)
        writing: dict[Versions, int] = {}
        for txn in writers:
            for key in keys_of[txn]:
                writing[key] = writing.get(key, 0) | bit[txn]
        for txn, bits in past.items():
            for key, source in reads.get(txn, ()):
                others = writing.get(key, 0) & bits & ~(past.get(source, 0) | bit.get(txn, 0))
                while others:
                    seen = writers[others.bit_length() - 1]
                    yield seen, source
                    others &= ~past[seen]


def _pasts(
    found: Dependencies, order: list[int], place: list[int], until: dict[int, int], budget: Budget
) -> Iterator[tuple[dict[int, int], dict[int, int]]]:
    """For each batch of writers: their bits, and for each transaction the bits of those it sees."""
    sees: Graph = list(found.sessions[0])
    for key in found.keys.values():
        for txn, seen in zip(key.readers, key.seen, strict=True):
            sees[txn] += tuple(key.ordered[:seen]) if found.workload.has_lists else (seen,)
    writers = sorted(until, key=place.__getitem__)
    for start in range(0, len(writers), _WRITERS_AT_ONCE):
        batch = writers[start : start + _WRITERS_AT_ONCE]
        bit = {txn: 1 << index for index, txn in enumerate(batch)}
        past: dict[int, int] = {}
        for txn in order[place[batch[0]] : max(until[writer] for writer in batch) + 1]:
            if not place[txn] % 4096:
                budget.spend(0)
            bits = bit.get(txn, 0)
            for before in sees[txn]:
                if before in past:
                    bits |= past[before]
            if bits:
                past[txn] = bits
        yield bit, past

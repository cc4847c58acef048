"""Works out dependencies from lists that are appended to, as Elle does.

A list only grows, so every read of a key must be a prefix of the longest, which then gives the
order of the appends in it. The committed appends that nobody read come after all of those. A read
depends on the writer of its last element (wr), and comes before the writer of the next (rw).
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import chain, pairwise
from typing import Any

from dsim_traces.operations import Operation
from dsim_verify.isolation.accesses import MANY_EDGES, Accesses, Workload, gather
from dsim_verify.isolation.dependencies import Dependencies, Versions
from dsim_verify.isolation.levels import Rule
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown

_PLAIN = {int, str}
_WATCH_EVERY = 64


def list_dependencies(
    operations: Sequence[Operation],
    workload: Workload,
    watch: Callable[[], None],
    dirty: bool = False,
) -> Dependencies:
    """With `dirty`, reads may hold what never committed, and those elements are passed over."""
    found = Dependencies(operations, workload)
    accesses = gather(operations, workload, watch)
    for count, key in enumerate(accesses.values()):
        if not count % _WATCH_EVERY:
            watch()
        found.keys[key.name] = _versions(found, key, dirty)
    # Only now is it known which time-outs committed.
    for count, (key, versions) in enumerate(
        zip(accesses.values(), found.keys.values(), strict=True)
    ):
        if not count % _WATCH_EVERY:
            watch()
        _link(found, key, versions, watch)
    return found


def _versions(found: Dependencies, key: Accesses, dirty: bool) -> Versions:
    reads = _as_lists(found, key)
    found.has_reads |= bool(reads)
    writer_of = found.writers_by_value(key, chain.from_iterable(reads))
    readers, status = key.readers, found.status
    # How much of each read is others' work.
    sizes = list(map(len, reads))
    longest = reads[sizes.index(max(sizes))] if reads else []
    ordered = [writer_of.get(element, -1) for element in longest]
    outcomes = {status[txn] for txn in ordered}
    for index, span in key.own.items():
        own = key.written[span]
        if reads[index][-len(own) :] == own:
            sizes[index] -= len(own)
        else:
            text = "{0} appended {own} to {key}, and then read {read}, which does not end so."
            members = [readers[index], *(writer_of[e] for e in reads[index][-1:] if e in writer_of)]
            facts = {"key": key.name, "own": own, "read": reads[index]}
            found.note("internal", Rule.UNCOMMITTED, members, text, **facts)
            outcomes.add("fail")
    if (
        -1 in ordered
        or "fail" in outcomes
        or (dirty and "info" in outcomes)
        or len(set(longest)) < len(longest)
        or reads != [longest[: len(read)] for read in reads]
    ):
        readers, sizes, longest = _sound_reads(found, key, reads, sizes, writer_of, dirty)
        ordered = [writer_of[element] for element in longest]
        outcomes.add("info")
    if "info" in outcomes:
        found.revealed.update(txn for txn in ordered if status[txn] == "info")
    versions = Versions(key.name, writer_of, ordered, [], readers, sizes)
    if len(set(key.writers)) < len(key.writers):
        _check_several_appends(found, key, versions, longest, dirty)
    key.seen = longest  # All that is still needed of the reads.
    return versions


def _as_lists(found: Dependencies, key: Accesses) -> list[list[Any]]:
    reads: list[list[Any]] = [[] if read is None else read for read in key.seen]
    # Python takes true for 1, so anything but integers and strings goes the slow way.
    if set(map(type, reads)) <= {list} and set(map(type, chain.from_iterable(reads))) <= _PLAIN:
        return reads
    for txn, read in zip(key.readers, reads, strict=True):
        if not isinstance(read, list | tuple):
            raise MisfitError(
                f"a read of key {shown(key.name)} must give a list or nil, not {shown(read)}. "
                "For single values, use --model rw-register",
                found.operations[txn],
            )
    return [list(map(frozen, read)) for read in reads]


def _sound_reads(
    found: Dependencies,
    key: Accesses,
    reads: list[list[Any]],
    sizes: list[int],
    writer_of: dict[Any, int],
    dirty: bool,
) -> tuple[list[int], list[int], list[Any]]:
    """Notes what is wrong with the reads, and leaves that out so that the rest can be judged."""
    status = found.status
    allowed = ("ok",) if dirty else ("ok", "info")
    cleaned = []
    for index, (txn, read, size) in enumerate(zip(key.readers, reads, sizes, strict=True)):
        kept: dict[Hashable, None] = {}
        earlier = set()
        failed = None
        for element in read:
            writer = writer_of.get(element)
            facts = {"key": key.name, "read": read, "value": element}
            if writer is None:
                text = "{0} read {read} from {key}, but no transaction appended {value} to it."
                found.note("value-from-nowhere", Rule.UNCOMMITTED, [txn], text, **facts)
            elif element in earlier:
                text = "{0} read {read} from {key}, but {1} appended {value} only once."
                found.note("duplicate-elements", Rule.UNCOMMITTED, [txn, writer], text, **facts)
            elif status[writer] in allowed:
                kept[element] = None
                if failed is not None:
                    text = (
                        "{0} read {read} from {key}: {2} appended {value} after {1}, which failed."
                    )
                    found.note("dirty-update", Rule.COMMITTED, [txn, failed, writer], text, **facts)
            elif not dirty:
                failed = writer
                text = "{0} read {read} from {key}, but {1}, which appended {value}, failed."
                found.note("G1a", Rule.COMMITTED, [txn, writer], text, **facts)
            earlier.add(element)
        if index not in key.own or size < len(read):
            cleaned.append((txn, list(kept), len(kept.keys() & read[:size])))
    best, longest, _ = max(cleaned, key=lambda each: len(each[1]), default=(0, [], 0))
    readers, sizes = [], []
    for txn, read, size in cleaned:
        if read == longest[: len(read)]:
            readers.append(txn)
            sizes.append(size)
            continue
        one, other = next(pair for pair in zip(read, longest, strict=False) if pair[0] != pair[1])
        found.note(
            "incompatible-order",
            # A reader of uncommitted appends may see one that timed out and is then undone.
            Rule.UNCOMMITTED if dirty else Rule.COMMITTED,
            [txn, best, writer_of[one], writer_of[other]],
            "{0} read {read} from {key}, and {1} read {other}. Neither list begins with the other: "
            "{0} has {ours} where {1} has {theirs}.",
            key=key.name,
            read=read,
            other=longest,
            ours=one,
            theirs=other,
        )
    return readers, sizes, longest


def _check_several_appends(
    found: Dependencies, key: Accesses, versions: Versions, longest: list[Any], dirty: bool
) -> None:
    """One transaction's appends must show in the order that it made them, and all or none."""
    place = {element: index for index, element in enumerate(longest)}
    writes = zip(key.writers, key.written, strict=True)
    for (txn, value), (same, following) in pairwise(writes):
        if txn != same or found.status[txn] == "fail":
            continue
        at, next_at = place.get(value, len(longest)), place.get(following, len(longest))
        facts = {"key": key.name, "value": value, "following": following}
        if next_at < at:
            reader = key.readers[max(range(len(key.seen)), key=lambda i: len(key.seen[i] or ()))]
            text = "{1} appended {value} and then {following} to {key}, but {0} read {read}."
            members = [reader, txn]
            found.note("incompatible-order", Rule.UNCOMMITTED, members, text, read=longest, **facts)
        elif not dirty and at + 1 in versions.seen:
            text = "{0} read {key} up to {value} from {1}, which went on to append {following}."
            for reader, size in zip(versions.readers, versions.seen, strict=True):
                if size == at + 1 and reader != txn:
                    found.note("G1b", Rule.COMMITTED, [reader, txn], text, **facts)


def _link(
    found: Dependencies, key: Accesses, versions: Versions, watch: Callable[[], None]
) -> None:
    ww, wr, rw = found.ww, found.wr, found.rw
    ordered, longest = versions.ordered, key.seen
    for earlier, later in pairwise(ordered):
        if earlier != later:
            ww[later] += (earlier,)
    known, read = len(ordered), set(longest)
    last = ordered[-1] if ordered else None
    writes = zip(key.writers, key.written, strict=True)
    unread = [txn for txn, value in writes if value not in read and txn != last]
    versions.unordered = unordered = found.committed(unread)
    if last is not None:
        for txn in unordered:
            ww[txn] += (last,)
    previous, previous_size = None, 0
    for txn, size in zip(versions.readers, versions.seen, strict=True):
        if size:
            writer = ordered[size - 1]
            if writer != txn:
                wr[txn] += (writer,)
            else:
                text = "{0} read {value} from {key} before it appended that itself."
                facts = {"key": key.name, "value": longest[size - 1]}
                found.note("future-read", Rule.UNCOMMITTED, [txn], text, **facts)
        if size < known:
            writer = ordered[size]
            if writer != txn:
                rw[writer].append(txn)
        else:
            if len(unordered) > MANY_EDGES:
                watch()
            for writer in unordered:
                if writer != txn:
                    rw[writer].append(txn)
        if txn == previous and size != previous_size:
            found.note(
                "internal",
                Rule.ATOMIC,
                [txn, ordered[max(size, previous_size) - 1]],
                "{0} read {key} twice. Of others' appends it saw {first}, and then {second}.",
                key=key.name,
                first=longest[:previous_size],
                second=longest[:size],
            )
        previous, previous_size = txn, size

"""Works out dependencies from registers, whose reads show no order of the writes.

Values are unique, so a read names its writer (wr). A read of the initial value comes before every
write (rw). A transaction that reads a version and then writes comes after its writer (ww), and so
after the version that all its other readers saw (rw). The rest is left to the search.
"""

from collections.abc import Callable, Sequence

from dsim_traces.operations import Operation
from dsim_verify.isolation.accesses import MANY_EDGES, Accesses, Workload, gather
from dsim_verify.isolation.dependencies import NOBODY, Dependencies, Versions
from dsim_verify.isolation.levels import Rule
from dsim_verify.linearizability.values import frozen


def register_dependencies(
    operations: Sequence[Operation], workload: Workload, watch: Callable[[], None]
) -> Dependencies:
    found = Dependencies(operations, workload)
    accesses = gather(operations, workload, watch)
    for key in accesses.values():
        watch()
        found.keys[key.name] = _versions(found, key)
    # Only now is it known which time-outs committed.
    for key, versions in zip(accesses.values(), found.keys.values(), strict=True):
        watch()
        versions.unordered = found.committed(key.writers)
        _link(found, versions, watch)
    return found


def readers_by_writer(versions: Versions) -> dict[int, list[int]]:
    readers: dict[int, list[int]] = {}
    for txn, writer in dict.fromkeys(zip(versions.readers, versions.seen, strict=True)):
        readers.setdefault(writer, []).append(txn)
    return readers


def _versions(found: Dependencies, key: Accesses) -> Versions:
    reads = [value if value.__class__ is int else frozen(value) for value in key.seen]
    found.has_reads |= bool(reads)
    external = [value for index, value in enumerate(reads) if index not in key.own]
    writer_of = found.writers_by_value(key, external)
    initial = found.workload.initial_of(key.name)
    if initial in writer_of and initial in external and found.status[writer_of[initial]] != "fail":
        raise found.ambiguity(key, initial, writer_of[initial], "is also its initial value")
    final = dict(zip(key.writers, key.written, strict=True))
    versions = Versions(key.name, writer_of, [], [], [], [])
    previous, previous_value = None, None
    for index, (txn, value) in enumerate(zip(key.readers, reads, strict=True)):
        writer = NOBODY if value == initial else writer_of.get(value)
        members = [txn] if writer is None or writer == NOBODY else [txn, writer]
        facts = {"key": key.name, "value": value}
        if index in key.own:
            if value != (own := key.written[key.own[index].stop - 1]):
                text = "{0} wrote {own} to {key}, and then read {value}."
                found.note("internal", Rule.UNCOMMITTED, members, text, own=own, **facts)
        elif writer is None:
            text = "{0} read {value} from {key}, but no transaction wrote that to it."
            found.note("value-from-nowhere", Rule.UNCOMMITTED, members, text, **facts)
        elif writer == txn:
            text = "{0} read {value} from {key} before it wrote that itself."
            found.note("future-read", Rule.UNCOMMITTED, members, text, **facts)
        elif writer != NOBODY and found.status[writer] == "fail":
            text = "{0} read {value} from {key}, but {1}, which wrote it, failed."
            found.note("G1a", Rule.COMMITTED, members, text, **facts)
        elif writer != NOBODY and final[writer] != value:
            text = "{0} read {value} from {key}, but {1}, which wrote it, went on to write {final}."
            found.note("G1b", Rule.COMMITTED, members, text, final=final[writer], **facts)
        else:
            if txn == previous and value != previous_value:
                text = "{0} read {first} from {key} and then {value}, and wrote nothing between."
                members += [other for other in versions.seen[-1:] if other != NOBODY]
                found.note("internal", Rule.ATOMIC, members, text, first=previous_value, **facts)
            previous, previous_value = txn, value
            versions.readers.append(txn)
            versions.seen.append(writer)
            if writer != NOBODY and found.status[writer] == "info":
                found.revealed.add(writer)
    return versions


def _link(found: Dependencies, versions: Versions, watch: Callable[[], None]) -> None:
    writers = set(versions.unordered)
    for writer, readers in readers_by_writer(versions).items():
        updaters = [txn for txn in readers if txn in writers]
        if writer != NOBODY:
            for txn in readers:
                found.wr[txn] += (writer,)
            for txn in updaters:
                found.ww[txn] += (writer,)
        if len(updaters) > 1:
            # A lost update. Edges both ways between its writers would pass for write skew.
            readers = [txn for txn in readers if txn not in writers]
        for later in versions.unordered if writer == NOBODY else updaters:
            if len(readers) > MANY_EDGES:
                watch()
            found.rw[later] += (txn for txn in readers if txn != later)
    if lost := lost_update(versions, writers):
        text = "{0} and {1} read the same value of {key}, and both wrote to it."
        found.note("lost-update", Rule.SNAPSHOT, lost, text, key=versions.name)


def lost_update(versions: Versions, writers: set[int]) -> list[int] | None:
    """Two writers that read one version, and then the writer of that version, if it has one."""
    first_updater: dict[int, int] = {}
    for txn, writer in zip(versions.readers, versions.seen, strict=True):
        if txn in writers and first_updater.setdefault(writer, txn) != txn:
            return [first_updater[writer], txn, *([] if writer == NOBODY else [writer])]
    return None

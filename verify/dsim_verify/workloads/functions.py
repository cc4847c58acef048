"""What each workload calls its operations, and whether a history is plainly one of its own.

A history that a linearizability model can check is never claimed here. So `set-full`,
`total-queue` and `owned-mutex` have to be named: their files look like `set`'s, a queue's and
`mutex`'s.
"""

from collections.abc import Callable, Collection, Sequence

from dsim_traces.operations import Operation
from dsim_traces.steps import Json

FINAL_READ = "final-read"
READS = ("read", "get", FINAL_READ)
INCREMENTS = ("add", "inc", "incr", "increment")
DECREMENTS = ("dec", "decr", "decrement")
COUNTER = (*INCREMENTS, *DECREMENTS, *READS)
INSERTS = ("add", "broadcast")
ENQUEUES = ("enqueue", "enq", "push", "put", "offer")
DEQUEUES = ("dequeue", "deq", "pop", "take", "poll")
ACQUIRES = ("acquire", "lock")
RELEASES = ("release", "unlock")
KAFKA = ("send", "poll", "txn", "assign", "subscribe", "crash", "debug-topic-partitions")

Recognizer = Callable[[Sequence[Operation]], bool]


def is_list(value: Json, length: int | None = None) -> bool:
    return isinstance(value, list | tuple) and length in (None, len(value))


def is_number(value: Json) -> bool:
    return type(value) in (int, float)


def known_by(telling: str, *others: str) -> Recognizer:
    return lambda ops: _uses_only(ops, (telling, *others)) and any(op.f == telling for op in ops)


def is_counter(operations: Sequence[Operation]) -> bool:
    return _counts(operations) and not _is_eventual(operations)


def is_g_counter(operations: Sequence[Operation]) -> bool:
    return _counts(operations) and _is_eventual(operations) and not _decrements(operations)


def is_pn_counter(operations: Sequence[Operation]) -> bool:
    return _counts(operations) and _is_eventual(operations) and _decrements(operations)


def is_marked_final(op: Operation) -> bool:
    return op.f == FINAL_READ or (op.final and op.f in READS)


def is_long_fork(operations: Sequence[Operation]) -> bool:
    """Its reads name their keys and gain values, which a register's reads never do."""

    def fits(op: Operation) -> bool:
        steps = op.value
        if not is_list(steps) or not steps or (op.f == "write" and len(steps) > 1):
            return False
        return all(is_list(step, 3) and step[0] == op.f[0] for step in steps)

    return (
        _uses_only(operations, ("read", "write"))
        and all(map(fits, operations))
        and any(op.f == "read" and op.value != op.result for op in operations)
    )


def is_kafka(operations: Sequence[Operation]) -> bool:
    return _uses_only(operations, KAFKA) and any(
        is_list(step) and step and step[0] in ("send", "poll")
        for op in operations
        if op.f in ("send", "poll") and is_list(op.value)
        for step in op.value
    )


def _uses_only(operations: Sequence[Operation], functions: Collection[str]) -> bool:
    return all(op.f in functions for op in operations)


def _counts(operations: Sequence[Operation]) -> bool:
    if not _uses_only(operations, COUNTER) or _uses_only(operations, READS):
        return False
    # A set's read of two numbers is no [key value], since its invocation has no key.
    keyed = all(is_list(op.value, 2) for op in operations)
    return any(
        is_number(op.result[1] if keyed and is_list(op.result, 2) else op.result)
        for op in operations
        if op.f in READS
    )


def _is_eventual(operations: Sequence[Operation]) -> bool:
    """Maelstrom marks the reads that it judges. Jepsen's counter judges them all."""
    return any(map(is_marked_final, operations))


def _decrements(operations: Sequence[Operation]) -> bool:
    deltas = (
        -1 if op.f in DECREMENTS else op.value[1] if is_list(op.value, 2) else op.value
        for op in operations
        if op.f not in READS
    )
    return any(is_number(delta) and delta < 0 for delta in deltas)

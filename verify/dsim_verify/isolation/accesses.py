"""Reads the steps of transactions, and sorts them by key."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dsim_traces.histories.pairing import plain_name
from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown

READS = ("r", "read")
_WATCH_EVERY = 8192
# One key can give an edge from each reader to each writer, so past this the limits are watched.
MANY_EDGES = 256


@dataclass(frozen=True, slots=True)
class Workload:
    name: str
    # What a step that writes may be called.
    writes: tuple[str, ...]
    example: str
    # What registers hold at first: one value for all, or an object with one for each key.
    initial: Json = None
    # If not, all transactions overlap, and those of a process ran in the order listed.
    has_real_time: bool = True

    @property
    def has_lists(self) -> bool:
        return self.writes == ("append",)

    def initial_of(self, key: Hashable) -> Hashable:
        if not isinstance(self.initial, dict):
            return frozen(self.initial)
        # In JSON, the name of a member is always a string.
        return frozen(self.initial.get(key, self.initial.get(shown(key))))


LIST_APPEND = Workload("list-append", ("append",), '[["append", "x", 3], ["r", "y", [1, 2]]]')
RW_REGISTER = Workload("rw-register", ("w", "write"), '[["w", "x", 3], ["r", "y", 2]]')


@dataclass(slots=True, eq=False)
class Accesses:
    """All that was done to one key. A transaction is its index among the operations."""

    name: Hashable
    # Every write, whatever became of its transaction.
    writers: list[int] = field(default_factory=list)
    written: list[Any] = field(default_factory=list)
    # The reads of the transactions that are known to have committed.
    readers: list[int] = field(default_factory=list)
    seen: list[Any] = field(default_factory=list)
    # For a read that follows its transaction's own writes: its index, and their indexes.
    own: dict[int, slice] = field(default_factory=dict)


def gather(
    operations: Sequence[Operation], workload: Workload, watch: Callable[[], None]
) -> dict[Hashable, Accesses]:
    keys: dict[Hashable, Accesses] = {}
    write = workload.writes[0]
    for txn, operation in enumerate(operations):
        if not txn % _WATCH_EVERY:
            watch()
        # This runs once a step, so the usual case makes no call of ours.
        ok = operation.status == "ok"
        steps = operation.result if ok else operation.value
        asked = operation.value
        if not (steps.__class__ is asked.__class__ is list and len(steps) == len(asked)):
            steps = steps_of(operation, workload)
        if ok and asked and steps is not asked and isinstance(asked, list | tuple):
            _refuse_other_steps(asked, steps, operation)
        try:
            for step in steps:
                if step.__class__ is not list and not isinstance(step, tuple):
                    raise _misshapen(step, operation, workload)
                action, name, value = step
                if name.__class__ is not int or operation.key is not None:
                    name = key_name(operation, name)
                key = keys.get(name)
                if key is None:
                    key = keys[name] = Accesses(name)
                if action == write or (action != "r" and _writes(step, operation, workload)):
                    key.writers.append(txn)
                    key.written.append(value if value.__class__ is int else frozen(value))
                elif ok:
                    writers = key.writers
                    if writers and writers[-1] == txn:
                        key.own[len(key.readers)] = slice(bisect_left(writers, txn), len(writers))
                    key.readers.append(txn)
                    key.seen.append(value)
        except (ValueError, TypeError):
            raise _misshapen(step, operation, workload) from None
    return keys


def key_name(operation: Operation, name: Json) -> Hashable:
    return frozen(name if operation.key is None else (operation.key, name))


def is_read(step: Sequence[Any]) -> bool:
    return isinstance(step[0], str) and plain_name(step[0]) in READS


def steps_of(operation: Operation, workload: Workload) -> Sequence[Any]:
    """As completed if the transaction is ok, and otherwise as invoked."""
    asked, answer = operation.value, operation.result
    ok = operation.status == "ok"
    if ok and isinstance(answer, list | tuple):
        if isinstance(asked, list | tuple) and len(answer) < len(asked):
            cause = f"the completion must repeat all {len(asked):,} steps, writes included"
            raise MisfitError(cause, operation)
        return answer
    if asked is None and operation.status == "fail":
        return ()
    if not isinstance(asked, list | tuple):
        raise MisfitError(
            f"the value of a {workload.name} transaction is a list such as {workload.example}, "
            f"not {shown(asked)}",
            operation,
        )
    if ok and any(isinstance(step, list | tuple) and step and is_read(step) for step in asked):
        cause = f"the completion must say what was read, as in {workload.example}"
        raise MisfitError(cause, operation)
    return asked


def _refuse_other_steps(asked: Sequence[Any], done: Sequence[Any], operation: Operation) -> None:
    """A completion is its invocation, with the values that were left out filled in."""
    try:
        for one, other in zip(asked, done, strict=True):
            if one != other and not (
                one[1] == other[1]
                and (one[0] == other[0] or is_read(one) == is_read(other))
                and (one[2] is None or one[2] == other[2] or is_read(one))
            ):
                break
        else:
            return
    except (LookupError, TypeError):
        return  # It is no step at all, which the caller reports.
    except ValueError:
        pass
    raise MisfitError(
        f"the txn {shown(asked)} completes as {shown(done)}, which is not what was invoked. "
        "Only the values read may differ",
        operation,
    )


def _writes(step: Sequence[Any], operation: Operation, workload: Workload) -> bool:
    action = plain_name(step[0]) if isinstance(step[0], str) else None
    if action in READS or action in workload.writes:
        return action not in READS
    other = RW_REGISTER if workload.has_lists else LIST_APPEND
    hint = f". Try --model {other.name}" if action in other.writes else ""
    raise MisfitError(
        f"a step of {workload.name} is r or {workload.writes[0]}, not {shown(step[0])}{hint}",
        operation,
    )


def _misshapen(step: object, operation: Operation, workload: Workload) -> MisfitError:
    return MisfitError(
        f"a step has an action, a key and a value, as in {workload.example}, not {shown(step)}",
        operation,
    )

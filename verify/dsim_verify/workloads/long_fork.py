"""Jepsen's long fork: each key is written once, and no two reads see two writes in opposite orders.

A read that has x and lacks y puts x's write first. So there is a fork exactly when some pair of
keys is put in both orders. Reads that saw the same are looked at once.
"""

from collections.abc import Hashable
from itertools import product

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError
from dsim_verify.linearizability.values import frozen, shown
from dsim_verify.workloads.functions import is_list
from dsim_verify.workloads.part import Part

FORK = "no long fork"
ONE_VALUE = "one value for each key"


def check_long_fork(part: Part) -> None:
    writes: dict[Hashable, Operation] = {}
    reads: dict[tuple[tuple[Hashable, Hashable], ...], Operation] = {}
    for op in part.operations:
        if op.f == "read" and op.status != "ok":
            continue
        steps = _steps(op, op.result if op.f == "read" else op.value)
        if all(kind == "r" for kind, _, _ in steps):
            if op.status == "ok":
                seen = tuple(
                    (frozen(key), frozen(value)) for _, key, value in _steps(op, op.result)
                )
                reads.setdefault(seen, op)
        elif len(steps) > 1:
            cause = (
                "a transaction of long-fork only reads, or writes one key. Try --model rw-register"
            )
            raise MisfitError(cause, op)
        elif op.status != "fail" and writes.setdefault(frozen(steps[0][1]), op) is not op:
            part.exercised = True
            part.undecided.append(
                f"key {shown(steps[0][1])} is written twice, and long-fork needs each key to be "
                "written once. Try --model rw-register"
            )
            return
    values: dict[Hashable, tuple[Hashable, Operation]] = {}
    earlier: dict[tuple[Hashable, Hashable], Operation] = {}
    for seen, read in reads.items():
        part.watch()
        part.exercised |= len(seen) > 1
        has = [key for key, value in seen if value is not None]
        lacks = [key for key, value in seen if value is None]
        for key, value in seen:
            if value is not None and values.setdefault(key, (value, read))[0] != value:
                before, other = values[key]
                message = f"Key {shown(key)} was read as {shown(before)} and as {shown(value)}."
                part.refute(ONE_VALUE, message, other, read)
        for x, y in product(has, lacks):
            earlier.setdefault((x, y), read)
            if x != y and (y, x) in earlier:
                message = (
                    f"One read saw the write of key {shown(y)} and not that of key {shown(x)}. "
                    "Another saw the opposite."
                )
                sources = [writes[key] for key in (x, y) if key in writes]
                part.refute(FORK, message, *sources, earlier[y, x], read)


def _steps(op: Operation, steps: Json) -> list[Json]:
    if not is_list(steps) or not all(is_list(step, 3) and step[0] in ("r", "w") for step in steps):
        example = '[["r", key, value], ...] or [["w", key, value]]'
        raise MisfitError(f"long-fork needs {example}, not {shown(steps)}", op)
    return list(steps)

"""Cuts a history down to a few transactions that fail by themselves.

An excerpt keeps some transactions, and of their reads only what those transactions wrote. Any
execution that explains the whole history explains the excerpt too, once the others are taken out.
So an excerpt that violates a level proves that the history does.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dsim_traces.operations import Operation
from dsim_verify.isolation.accesses import is_read, key_name, steps_of
from dsim_verify.isolation.decision import as_judged_at, dependencies_of, witness
from dsim_verify.isolation.dependencies import Dependencies
from dsim_verify.isolation.levels import Level
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.values import frozen

_FIRST_PREFIX = 32
_WORK_PER_TRANSACTION = 20


def excerpt(found: Dependencies, members: Iterable[int]) -> list[Operation]:
    kept = set(members)
    return [_trimmed(found, found.operations[txn], kept) for txn in sorted(kept)]


def _trimmed(found: Dependencies, operation: Operation, kept: set[int]) -> Operation:
    if operation.status != "ok":
        return operation
    steps, asked = [], []
    for step in steps_of(operation, found.workload):
        action, name, value = step
        if not is_read(step):
            steps.append(step)
            asked.append(step)
            continue
        key = key_name(operation, name)
        writer_of = found.keys[key].writer_of

        def stays(value: Any, writer_of: dict[Any, int] = writer_of) -> bool:
            writer = writer_of.get(frozen(value))
            return writer is None or writer in kept

        if found.workload.has_lists:
            value = value and [element for element in value if stays(element)]
        elif not stays(value) and frozen(value) != found.workload.initial_of(key):
            continue
        steps.append([action, name, value])
        asked.append([action, name, None])
    return replace(operation, value=asked, result=steps)


def fails(found: Dependencies, members: list[int], level: Level, budget: Budget) -> bool:
    def watch() -> None:
        budget.spend(0)

    budget.spend(_WORK_PER_TRANSACTION * len(members))
    part = dependencies_of(excerpt(found, members), found.workload, watch)
    return witness(as_judged_at(part, level, watch), level, budget) is None


def shrunk(found: Dependencies, members: list[int], level: Level, budget: Budget) -> list[int]:
    """Some of the members that fail the level. Within the budget, none of them can be left out."""
    with suppress(BudgetSpentError):
        size = _FIRST_PREFIX
        while size < len(members) and not fails(found, members[:size], level, budget):
            size *= 2
        members = members[:size]
        size = len(members)
        while size > 1:
            size = (size + 1) // 2
            for start in reversed(range(0, len(members), size)):
                rest = members[:start] + members[start + size :]
                if rest and fails(found, rest, level, budget):
                    members = rest
    return members

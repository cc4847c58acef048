"""Decides what to do when a write's completion names another value than its invocation.

The invoked value is always the one that counts. In a run, `ok()` is given the system's answer,
and a row has it as its output, so a difference there is a warning. Jepsen's entries repeat the
value, so there either of the two may be what was written, and choosing one would be a guess.
"""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown

# By the models' own names.
_WRITES = frozenset({"write", "put", "cas", "add", "enqueue", "append", "remove"})
_ACKNOWLEDGEMENTS = frozenset({"", "ok", "ack", "done", "success", "stored", "true"})


def completion_warnings(spec: Spec, operations: list[Operation], unit: str) -> list[str]:
    """Raises MisfitError."""
    if all(op.value is None and op.result is None for op in operations):
        writes = any(spec.functions.get(op.f) in _WRITES for op in operations)
        return ['no operation has a "value", so only nil was written and read'] * writes
    unequal = (op for op in operations if op.value is not None and op.result != op.value)
    differing = [op for op in unequal if op.result is not None and differs(spec, op)]
    if not differing:
        return []
    in_doubt = defaultdict(list)
    for op in differing:
        is_entry = unit != "step" and op.invoked_at != op.completed_at
        if is_entry and _kind(op.value) is _kind(op.result):
            in_doubt[op.f].append(op)
    for f, ops in in_doubt.items():
        answered = [op for op in operations if op.f == f and op.result is not None]
        # One that differs, or a few among many that repeat their value, show no pattern.
        is_usual = len(ops) > 1 and 2 * len(ops) > len(answered)
        if not (is_usual and _are_counts_or_revisions(spec.functions[f], answered, operations)):
            cause = "Complete it with the value that was invoked, or with none"
            raise MisfitError(f"{_difference(ops[0])}. {cause}", ops[0])
    return [difference_warning(differing[0], len(differing), unit)]


def difference_warning(first: Operation, count: int, unit: str) -> str:
    more = f", and {count - 1:,} more differ likewise" if count > 1 else ""
    return (
        f"{_difference(first)} at {unit} {first.completed_at or 0:,}{more}. "
        "That is taken for an acknowledgement, so the input counts as what was written"
    )


def differs(spec: Spec, op: Operation) -> bool:
    """An answer of another kind, such as true or a map with a revision, only acknowledges."""
    value, result = op.value, op.result
    if value is None or result is None or spec.functions.get(op.f) not in _WRITES:
        return False
    if spec.name == "multi-register":  # It compares each step itself.
        return False
    if isinstance(result, str):
        return result.lower() not in _ACKNOWLEDGEMENTS and result != str(value)
    if isinstance(result, bool) or _kind(value) is not _kind(result):
        return False
    if isinstance(value, dict) and isinstance(result, dict) and value.keys().isdisjoint(result):
        return False
    if spec.name == "set" and isinstance(result, list) and result[:1] == [value]:
        return False  # The element, and whether the set changed.
    return frozen(value) != frozen(result)


def _are_counts_or_revisions(f: str, answered: list[Operation], history: list[Operation]) -> bool:
    """A count is of the rows changed or the elements held. An object's revisions only grow."""
    results: list[Any] = [op.result for op in answered]
    if any(type(result) is not int or result < 0 for result in results):
        return False
    if max(results) <= (len(history) if f in ("add", "enqueue") else 1):
        return True
    by_key: dict[object, list[Any]] = defaultdict(list)
    for op in answered:
        by_key[frozen(op.key)].append(op)
    return all(
        earlier.result < later.result
        for ops in by_key.values()
        for earlier, later in pairwise(ops)
        if earlier.completed < later.invoked
    )


def _difference(op: Operation) -> str:
    return f"the {op.f} of {shown(op.value)} completes with {shown(op.result)}"


def _kind(value: Json) -> type:
    kind = type(value)
    return int if kind is float else list if kind is tuple else kind

"""Decides what a write wrote when its completion names another value than its invocation.

Knossos replaces an invocation's value with that of its `ok` (`complete`, in knossos.history), so
Jepsen's entries are read that way. A run is checked as it goes, when the invoked value may have
been used already, so there a difference is refused. A row's output never stands for its input.
"""

from dataclasses import replace

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.spec import MisfitError, Spec
from dsim_verify.linearizability.values import frozen, shown

# By the models' own names. Knossos has no model with an append or a remove.
_COMPLETION_COUNTS = frozenset({"write", "put", "cas", "add", "enqueue"})
_WRITES = _COMPLETION_COUNTS | {"append", "remove"}
_ACKNOWLEDGEMENTS = frozenset({"", "ok", "ack", "done", "success", "stored", "true"})


def with_completed_values(
    spec: Spec, operations: list[Operation], unit: str
) -> tuple[list[Operation], list[str]]:
    """The operations as they count, and any warning. Raises MisfitError."""
    unequal = (op for op in operations if op.value is not None and op.result != op.value)
    differing = [op for op in unequal if op.result is not None and _differs(spec, op)]
    if not differing:
        return operations, []
    first = differing[0]
    warning = f"{_difference(first)} at {unit} {first.completed_at or 0:,}"
    if len(differing) > 1:
        warning += f", and {len(differing) - 1:,} more differ likewise"
    if unit != "step" and first.invoked_at == first.completed_at:
        return operations, [f"{warning}. In a row, the input counts as what was written"]
    for op in differing:
        if unit == "step" or spec.functions[op.f] not in _COMPLETION_COUNTS:
            refuse_another_value(spec, op)
    changed = {op: replace(op, value=op.result) for op in differing}
    warning += ". As in Knossos, the completion's value counts as what was written"
    return [changed.get(op, op) for op in operations], [warning]


def refuse_another_value(spec: Spec, op: Operation) -> None:
    if _differs(spec, op):
        cause = f"{_difference(op)}. Complete it with the value that was invoked, or with none"
        raise MisfitError(cause, op)


def _difference(op: Operation) -> str:
    return f"the {op.f} of {shown(op.value)} completes with {shown(op.result)}"


def _differs(spec: Spec, op: Operation) -> bool:
    """An answer of another kind, such as true or a map with a revision, only acknowledges."""
    value, result = op.value, op.result
    if value is None or result is None or spec.functions.get(op.f) not in _WRITES:
        return False
    if spec.name == "multi-register":  # It compares each step itself.
        return False
    if isinstance(result, bool) or _kind(value) is not _kind(result):
        return False
    if isinstance(result, str) and result.lower() in _ACKNOWLEDGEMENTS:
        return False
    if spec.name == "set" and isinstance(result, list) and result[:1] == [value]:
        return False  # The element, and whether the set changed.
    return frozen(value) != frozen(result)


def _kind(value: Json) -> type:
    kind = type(value)
    return int if kind is float else list if kind is tuple else kind

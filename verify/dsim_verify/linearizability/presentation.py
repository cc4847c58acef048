"""How the answers about a history are shown: its counts, the order and the explanation."""

from collections.abc import Iterator
from math import isfinite

from dsim_traces.operations import Operation
from dsim_traces.steps import Json
from dsim_verify.linearizability.explanation import describe
from dsim_verify.linearizability.history_check import Outcome
from dsim_verify.linearizability.values import shown

_MAX_FUNCTIONS_SHOWN = 20


def history_members(outcome: Outcome) -> dict[str, object]:
    members: dict[str, object] = {
        "operations": len(outcome.operations),
        "functions": outcome.counts,
        "inferred": outcome.inferred,
        "independent": outcome.independent,
    }
    if found := outcome.explanation:
        members["explanation"] = {
            "operation": as_members(found.operation),
            "is_first": found.is_first,
            "states": found.states,
            "all_states": found.all_states,
            "reasons": found.reasons,
            "counterexample": [as_members(op) for op in found.counterexample],
            "cut_short_by": found.unfinished,
        }
        members["failing_keys"] = [op.key for op in outcome.culprits() if op.key is not None]
    if outcome.order is not None:
        members["order"] = [as_members(op) for op in outcome.order]
    return {name: _as_json(value) for name, value in members.items()}


def count_lines(outcome: Outcome) -> Iterator[str]:
    for f, count in list(outcome.counts.items())[:_MAX_FUNCTIONS_SHOWN]:
        yield f"    {f[:40]}: {', '.join(f'{n:,} {status}' for status, n in count.items())}"
    if (more := len(outcome.counts) - _MAX_FUNCTIONS_SHOWN) > 0:
        yield f"    and {more:,} more functions, which --json lists"
    if len(keys := [op.key for op in outcome.culprits() if op.key is not None]) > 1:
        yield f"  {len(keys):,} keys fail: {', '.join(map(shown, keys))}"


def order_lines(outcome: Outcome, unit: str) -> Iterator[str]:
    if outcome.order is None:
        return
    yield f"  An order that works{' until then' if outcome.explanation else ''}:"
    for op in outcome.order:
        late = "" if op.status == "ok" else ", timed out"
        yield f"    {unit} {op.invoked_at:,}  {describe(op)}{late}"


def _as_json(value: object) -> Json:
    """The state of a user's model can be any Python value."""
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else repr(value)
    if isinstance(value, dict):
        return {k if isinstance(k, str) else repr(k): _as_json(v) for k, v in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_as_json, value), key=repr)
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else repr(value)


def as_members(op: Operation) -> dict[str, Json]:
    return {
        "process": op.process,
        "f": op.f,
        "key": op.key,
        "value": op.value,
        "result": op.result,
        "status": op.status,
        "invoked_at": op.invoked_at,
        "completed_at": op.completed_at,
    }

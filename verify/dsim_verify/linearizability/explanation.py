"""What is known about a violation of linearizability, and how it reads."""

from dataclasses import dataclass, field

from dsim_traces.operations import Operation
from dsim_traces.records import Evidence, Violation
from dsim_traces.steps import Json
from dsim_verify.linearizability.calls import Call
from dsim_verify.linearizability.values import frozen, shown

PROPERTY = "linearizability"
_REASONS_SHOWN = 4
_OPERATIONS_SHOWN = 20


@dataclass(slots=True)
class Explanation:
    # No order explains the history up to the completion of this operation.
    operation: Operation
    # False if the budget ran out before an earlier such operation was ruled out.
    is_first: bool
    # States that the operation could have met, and for each why it cannot happen there.
    states: list[Json] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    all_states: bool = False
    # Not linearizable by themselves. In the order of invocation.
    counterexample: list[Operation] = field(default_factory=list)
    # An order of the operation's part of the history, up to just before it completed.
    order_before: list[Call] | None = None
    # The budget that ran out, if one did.
    unfinished: str | None = None


def as_violation(
    explanation: Explanation, time: float | None = None, unit: str = "step"
) -> Violation:
    """`unit` is what positions count: "step" in a run or a trace, and otherwise "line"."""
    culprit, operations = explanation.operation, explanation.counterexample
    lines = [f"No order explains {describe(culprit)}."]
    if not explanation.is_first:
        lines.append("An earlier operation may be at fault too.")
    lines += _why(explanation)
    if explanation.unfinished:
        lines.append(f"This explanation was cut short by {explanation.unfinished}.")
    count = len(operations)
    if count == 1:
        lines.append("It is not linearizable even by itself:")
    else:
        lines.append(f"These {count:,} operations are not linearizable by themselves:")
    if count > _OPERATIONS_SHOWN:
        lines[-1] = f"{lines[-1][:-1]}. The last {_OPERATIONS_SHOWN} are:"
    by_rank = any(op.invoked_at == op.completed_at for op in operations) and unit != "step"
    evidence = tuple(
        Evidence(
            op.invoked_at,
            f"{describe(op)}, {_span(op, unit, by_rank)}{'  <--' if op is culprit else ''}",
        )
        for op in operations[-_OPERATIONS_SHOWN:]
    )
    assert culprit.completed_at is not None
    return Violation(PROPERTY, culprit.completed_at, "\n".join(lines), time, evidence)


def in_brief(culprit: Operation) -> Violation:
    assert culprit.completed_at is not None
    return Violation(PROPERTY, culprit.completed_at, f"No order explains {describe(culprit)}.")


def describe(op: Operation) -> str:
    """Such as: read -> 3 by process 1."""
    words = [op.f]
    echoed = frozen(op.result) == frozen(op.value)
    observes = op.f in ("read", "get", "dequeue")
    if (op.value is not None or op.f in ("write", "put")) and not (observes and echoed):
        words.append(shown(op.value))
    if op.status == "ok" and (observes or not (echoed or op.result is None)):
        words.append(f"-> {shown(op.result)}")
    if op.key is not None:
        words.append(f"on key {shown(op.key)}")
    if op.process is not None:
        process = op.process if isinstance(op.process, str) else shown(op.process)
        words.append(f"by process {process}")
    return " ".join(words)


def _why(explanation: Explanation) -> list[str]:
    """Each reason says what matters of its state, so the states are not listed."""
    reasons = list(dict.fromkeys(explanation.reasons))
    if len(reasons) < 2:
        scope = "Whatever the order" if explanation.all_states else "In the orders tried"
        return [f"{scope}, {reason.rstrip('.')}." for reason in reasons]
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN - 1 :] = [f"{len(reasons) - _REASONS_SHOWN + 1} other reasons"]
    heading = "Depending on the order:" if explanation.all_states else "In the orders tried:"
    return [heading, f"  {reasons[0]}", *(f"  or {reason}" for reason in reasons[1:])]


def _span(op: Operation, unit: str, by_rank: bool) -> str:
    """Where one line holds both ends of an operation, only ranks show what overlaps."""
    if op.status != "ok" or op.completed is None:
        return f"from event {op.invoked:,}, timed out" if by_rank else "timed out"
    if by_rank:
        return f"events {op.invoked:,} to {op.completed:,}"
    return f"until {unit} {op.completed_at:,}"

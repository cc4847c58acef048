"""Decides one part of a history."""

from dsim_verify.linearizability.budget import Budget
from dsim_verify.linearizability.calls import Call, Decision
from dsim_verify.linearizability.search import search
from dsim_verify.linearizability.spec import Spec


def decide(spec: Spec, calls: list[Call], budget: Budget) -> Decision:
    """`calls` are in the order of invocation. Raises BudgetSpentError."""
    return spec.shortcut(calls, budget) or search(spec.machine(calls), budget)

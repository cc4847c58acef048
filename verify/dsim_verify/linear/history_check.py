"""Checks a whole history: from operations to a verdict that people can use."""

from bisect import bisect_right
from dataclasses import dataclass, field
from time import process_time

from dsim_traces.operations import Operation
from dsim_traces.records import Verdict
from dsim_traces.steps import Json
from dsim_verify.linear.budget import Budget, BudgetSpentError
from dsim_verify.linear.calls import Call, Linearizable, prefix
from dsim_verify.linear.choice import spec_for
from dsim_verify.linear.explain import Explanation, explain
from dsim_verify.linear.inference import (
    has_independent_keys,
    inferred_model,
    likely_false_alarms,
    with_independent_keys,
)
from dsim_verify.linear.limits import Limits, collector_paused
from dsim_verify.linear.orders import merged
from dsim_verify.linear.parts import Part, difficulty, earliest, first_refuted, parts_of
from dsim_verify.linear.shares import decide_again, deciding_share
from dsim_verify.linear.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linear.user_model import Model
from dsim_verify.linear.user_spec import UserSpec
from dsim_verify.linear.values import shown


@dataclass(frozen=True, slots=True)
class Request:
    """How to check. None leaves a choice to the history."""

    model: str | Model | None = None
    initial: Json = DEFAULT
    nil_matches_any: bool = False
    independent: bool | None = None
    order: bool = False
    # Checks the operations of a trace all at once, even if nothing above calls for that.
    whole: bool = False
    # What to call the user's own model.
    label: str | None = field(default=None, compare=False)

    def spec(self, model: str | Model) -> Spec:
        return spec_for(model, self.initial, nil_matches_any=self.nil_matches_any)


@dataclass(slots=True)
class Outcome:
    verdict: Verdict
    # With independent keys, these have their `key` and the inner value. A drain is its dequeues.
    operations: list[Operation]
    model: str | None = None
    inferred: bool = False
    independent: bool = False
    # CPU seconds from parsed operations to the verdict.
    check_s: float = 0.0
    explanation: Explanation | None = None
    # On request. For a violation, it explains all that completed before the culprit did.
    order: list[Operation] | None = None
    # For `unknown`: what ran out, how far the check got, and what made it hard.
    undecided: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check_operations(
    operations: list[Operation], request: Request, limits: Limits, unit: str = "line"
) -> Outcome:
    """Raises MisfitError. `unit` is what the operations' positions count."""
    spec = None if request.model is None else request.spec(request.model)
    with collector_paused():
        started = process_time()
        outcome = Outcome("ok", operations)
        if request.independent or (
            request.independent is None and _may_have_independent_keys(spec, operations)
        ):
            outcome.operations = operations = with_independent_keys(operations)
            outcome.independent = True
        if not any(op.status == "ok" for op in operations):
            outcome.warnings.append("no operation completed with ok, so there is nothing to check")
            if spec is None:
                outcome.order = [] if request.order else None
                return outcome
        if spec is None:
            spec, outcome.inferred = request.spec(inferred_model(operations)), True
        outcome.model = request.label or spec.name
        outcome.operations, warnings = spec.rewritten(operations)
        outcome.warnings += warnings
        parts = _parts(spec, outcome)
        budget = Budget(watch=limits.watch)
        limits.doing = lambda: f"checking, {_share_explained(parts):.0%}"
        try:
            found = first_refuted(parts, budget, request.order)
        except BudgetSpentError as spent:
            outcome.verdict, outcome.check_s = "unknown", process_time() - started
            outcome.undecided = _why_unknown(parts, str(spent), unit)
            return outcome
        outcome.check_s = process_time() - started
        if found:
            limits.doing = lambda: "violated, explaining"
            found, where, is_first = earliest(parts, found, budget)
            outcome.verdict = "violated"
            outcome.explanation = explanation = explain(found.spec, found.calls, where, budget)
            explanation.is_first &= is_first
            given = request.initial is not DEFAULT
            outcome.warnings += likely_false_alarms(
                found.spec, explanation.operation, outcome.operations, given, unit == "step"
            )
        elif isinstance(spec, UserSpec):
            outcome.warnings += spec.doubts()
        if request.order:
            limits.doing = lambda: "working out an order"
            try:
                outcome.order = _order(parts, found, outcome.explanation, budget)
            except BudgetSpentError as spent:
                outcome.warnings.append(f"no order is shown: working it out ran into {spent}")
        return outcome


def _may_have_independent_keys(spec: Spec | None, operations: list[Operation]) -> bool:
    if isinstance(spec, UserSpec):
        return False
    if spec and spec.name == "multi-register" and any(op.f != "txn" for op in operations):
        return False
    return has_independent_keys(operations)


def _parts(spec: Spec, outcome: Outcome) -> list[Part]:
    # A user's model may be a whole store whose keys affect each other, such as a cache.
    by_key = outcome.independent or not isinstance(spec, UserSpec)
    try:
        return parts_of(spec, outcome.operations, by_key)
    except MisfitError as error:
        if not outcome.inferred:
            raise
        cause = f"{error}. The model {spec.name} was inferred: name another with --model"
        raise MisfitError(cause, error.operation) from None


def _order(
    parts: list[Part], found: Part | None, explanation: Explanation | None, budget: Budget
) -> list[Operation] | None:
    orders: list[list[Call]] = []
    for part in parts:
        decision = part.decision
        if explanation:
            if part is found and explanation.order_before is not None:
                orders.append(explanation.order_before)
                continue
            calls = prefix(part.calls, (explanation.operation.completed or 0) - 1)
            if not calls:
                continue
            decision = decide_again(part.spec, calls, deciding_share(budget, calls))
        if not isinstance(decision, Linearizable):
            return None
        orders.append(decision.order())
    return merged(orders)


def _share_explained(parts: list[Part]) -> float:
    done = sum(bisect_right(p.calls, p.reached, key=lambda call: call.invoked) for p in parts)
    return done / sum(len(part.calls) for part in parts)


def _why_unknown(parts: list[Part], limit: str, unit: str) -> list[str]:
    left = [part for part in parts if part.decision is None]
    hardest = max(left, key=lambda part: part.attempt.spent if part.attempt else 0)
    completed = [call for call in hardest.calls if call.operation.status == "ok"]
    explained = [call for call in completed if call.returned <= hardest.reached]
    progress = f"{len(explained):,} of {len(completed):,} completed operations are explained"
    if explained:
        progress += f", up to {unit} {max(c.operation.completed_at or 0 for c in explained):,}"
    if len(parts) > 1:
        key = hardest.calls[0].operation.key
        name = "the hardest" if key is None else f"key {shown(key)}"
        progress = (
            f"{len(parts) - len(left):,} of {len(parts):,} independent parts are linearizable. "
            f"In {name}, {progress}"
        )
    return [f"the check ran into {limit}", progress, difficulty(hardest)]

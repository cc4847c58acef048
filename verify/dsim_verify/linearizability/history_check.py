"""Checks a whole history: from operations to a verdict that people can use."""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from time import process_time

from dsim_traces.histories.limits import collector_paused
from dsim_traces.operations import Operation
from dsim_traces.records import Verdict, Violation
from dsim_traces.steps import Json
from dsim_verify.findings import Findings
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Linearizable, Refuted, prefix
from dsim_verify.linearizability.choice import spec_for
from dsim_verify.linearizability.completions import completion_warnings
from dsim_verify.linearizability.deadline import within
from dsim_verify.linearizability.exercise import (
    Counts,
    counts_of,
    never_succeeded,
    nothing_observed,
)
from dsim_verify.linearizability.explain import Explanation, explain
from dsim_verify.linearizability.explanation import PROPERTY, as_violation, in_brief
from dsim_verify.linearizability.inference import (
    has_independent_keys,
    inferred_model,
    likely_false_alarms,
    with_independent_keys,
)
from dsim_verify.linearizability.limits import Limits
from dsim_verify.linearizability.orders import merged
from dsim_verify.linearizability.other_keys import OtherKeys, other_keys
from dsim_verify.linearizability.parts import Part, difficulty, earliest, first_refuted, parts_of
from dsim_verify.linearizability.shares import decide_again, deciding_share
from dsim_verify.linearizability.spec import DEFAULT, MisfitError, Spec
from dsim_verify.linearizability.user_model import Model
from dsim_verify.linearizability.user_spec import UserSpec
from dsim_verify.linearizability.values import shown
from dsim_verify.suite import Suite

# How long past the time limit a check may take to end by itself, and say how far it got.
_GRACE_S = 0.25
_MODEL_IS_STUCK = "the model had not returned by then. Look for a loop or a wait in it"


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
    # The keywords of a suite that has its own.
    settings: Mapping[str, Json] = field(default_factory=dict)
    # What `model` names, once `catalogue.resolved` has loaded it.
    suite: Suite | None = field(default=None, compare=False)

    def spec(self, model: str | Model) -> Spec:
        return spec_for(model, self.initial, nil_matches_any=self.nil_matches_any)


@dataclass(slots=True)
class Outcome:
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
    # For `unknown` too: why there was nothing to judge, and what to do.
    unexercised: str | None = None
    counts: Counts = field(default_factory=dict)
    # The keys that fail besides that of `explanation`.
    others: OtherKeys = field(default_factory=OtherKeys)

    @property
    def verdict(self) -> Verdict:
        return self.findings("line").verdict

    def reasons(self) -> list[str]:
        """Why the verdict is `unknown`."""
        return [self.unexercised] if self.unexercised else self.undecided

    def culprits(self) -> list[Operation]:
        """For each key that fails, an operation that no order explains."""
        explained = [self.explanation, *self.others.explained] if self.explanation else []
        return [each.operation for each in explained] + self.others.unexplained

    def _violations(self, unit: str, time: float | None) -> tuple[Violation, ...]:
        explained = [self.explanation, *self.others.explained] if self.explanation else []
        return (
            *(as_violation(each, time, unit) for each in explained),
            *map(in_brief, self.others.unexplained),
        )

    def findings(self, unit: str, time: float | None = None) -> Findings:
        return Findings(
            self._violations(unit, time),
            () if self.reasons() else (PROPERTY,),
            tuple(self.undecided),
            tuple(self.warnings),
            unexercised=((PROPERTY, self.unexercised),) if self.unexercised else (),
        )


def check_operations(
    operations: list[Operation], request: Request, limits: Limits, unit: str = "line"
) -> Outcome:
    """Raises MisfitError. `unit` is what the operations' positions count."""
    spec = None if request.model is None else request.spec(request.model)
    outcome = Outcome(operations, counts=counts_of(operations))
    outcome.warnings += never_succeeded(outcome.counts)
    seconds, started = limits.seconds_left(), process_time()

    def check() -> Outcome:
        _check(outcome, spec, request, limits, unit)
        return outcome

    def left_behind() -> Outcome:
        so_far = replace(outcome, warnings=list(outcome.warnings), order=None)
        if not so_far.explanation:
            so_far.check_s = process_time() - started
            so_far.undecided = [f"the check ran into {limits.time_limit()}", _MODEL_IS_STUCK]
        return so_far

    with collector_paused():
        if not isinstance(spec, UserSpec):
            return check()
        spec.watch = limits.watch
        return check() if seconds is None else within(seconds + _GRACE_S, check, left_behind)


def _check(
    outcome: Outcome, spec: Spec | None, request: Request, limits: Limits, unit: str
) -> None:
    started = process_time()
    operations = outcome.operations
    if request.independent or (
        request.independent is None and _may_have_independent_keys(spec, operations)
    ):
        outcome.operations = operations = with_independent_keys(operations)
        outcome.independent = True
    any_ok = any(count["ok"] for count in outcome.counts.values())
    if spec is None and not any_ok:
        outcome.unexercised = nothing_observed(None, bool(outcome.counts), any_ok)
        outcome.order = [] if request.order else None
        return
    if spec is None:
        model = inferred_model(operations, request.initial is not DEFAULT)
        spec, outcome.inferred = request.spec(model), True
    outcome.model = request.label or spec.name
    differences = completion_warnings(spec, operations, unit)
    outcome.operations, warnings = spec.rewritten(operations)
    outcome.warnings += differences + warnings
    parts = _parts(spec, outcome)
    budget = Budget(watch=limits.watch)
    limits.doing = lambda: f"checking, {_share_explained(parts):.0%}"
    try:
        found = first_refuted(parts, budget, request.order)
    except BudgetSpentError as spent:
        outcome.check_s = process_time() - started
        outcome.undecided = _why_unknown(parts, str(spent), unit)
        return
    outcome.check_s = process_time() - started
    if found:
        limits.doing = lambda: "violated, explaining"
        if isinstance(spec, UserSpec) and limits.seconds_left() is not None:
            outcome.explanation = _unexplained(found, limits.time_limit())
        found, where, is_first = earliest(parts, found, budget)
        outcome.explanation = explanation = explain(found.spec, found.calls, where, budget)
        explanation.is_first &= is_first
        given = request.initial is not DEFAULT
        outcome.warnings += likely_false_alarms(
            found.spec, explanation.operation, outcome.operations, given, unit == "step"
        )
        if unit != "step":  # A run ends at its first violation.
            limits.doing = lambda: "violated, checking the other keys"
            outcome.others = other_keys(parts, found, budget)
            if left := outcome.others.undecided:
                outcome.warnings.append(
                    f"{left:,} more {'key' if left == 1 else 'keys'} may fail too: "
                    "the check gave up on them, since the verdict was known"
                )
    else:
        if not any(call.has_result and spec.observes(call) for p in parts for call in p.calls):
            outcome.unexercised = nothing_observed(spec, bool(outcome.counts), any_ok)
        if isinstance(spec, UserSpec):
            outcome.warnings += spec.doubts()
    if request.order:
        limits.doing = lambda: "working out an order"
        try:
            outcome.order = _order(parts, found, outcome.explanation, budget)
        except BudgetSpentError as spent:
            outcome.warnings.append(f"no order is shown: working it out ran into {spent}")


def _unexplained(part: Part, limit: str) -> Explanation:
    """What is known without another step, in case the model gets stuck while explaining."""
    assert isinstance(part.decision, Refuted)
    calls = prefix(part.calls, part.decision.latest)
    culprit = max((c for c in calls if c.returned != NEVER), key=lambda call: call.returned)
    return Explanation(
        culprit.operation,
        is_first=False,
        counterexample=[call.operation for call in calls],
        unfinished=limit,
    )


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

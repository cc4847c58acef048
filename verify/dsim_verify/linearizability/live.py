"""Checks linearizability event by event, in a run or in its trace."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from dsim_traces.histories.pairing import Pairing, PairingError
from dsim_traces.histories.unread import refuse_misnamed_value
from dsim_traces.operations import ENTRY_TYPES, Operation
from dsim_traces.steps import Event, Json
from dsim_verify.checker import EventError, Handler, Report
from dsim_verify.findings import Findings
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import Call, Refuted
from dsim_verify.linearizability.completions import difference_warning, differs
from dsim_verify.linearizability.exercise import nothing_observed
from dsim_verify.linearizability.explain import explain
from dsim_verify.linearizability.explanation import PROPERTY, as_violation, describe
from dsim_verify.linearizability.forgetting import Forgetter
from dsim_verify.linearizability.running_order import RunningOrder
from dsim_verify.linearizability.spec import MisfitError, Spec, twin_of
from dsim_verify.linearizability.user_spec import UserSpec
from dsim_verify.linearizability.values import frozen, shown

# Calls on one object between attempts to forget.
STRIDE = 32
# One completion may take this much search, and all of them this much and a share for each.
WORK = 3_000_000
_WORK_PER_COMPLETION = 1_000
_WORK_TO_EXPLAIN = 300_000


@dataclass(slots=True)
class _Object:
    kept: RunningOrder
    forgetter: Forgetter
    running: dict[Operation, None] = field(default_factory=dict)
    last_return: int = -1


class LiveLinearizability:
    """Reports the first `ok` or `fail` after which no order explains the history."""

    def __init__(self, spec: Spec, report: Report, stride: int = STRIDE, work: int = WORK) -> None:
        self._spec = spec
        self._is_users = isinstance(spec, UserSpec)
        self._report = report
        self._stride = stride
        self._most_work = self._credit = work
        self._pairing = Pairing(keep=False, unit="step")
        # None stands for an object that is no longer checked.
        self._objects: dict[Hashable, _Object | None] = {}
        self._open: dict[Operation, tuple[Hashable, Spec]] = {}
        self._undecided: list[str] = []
        self._invoked = self._succeeded = self._observed = False
        # The writes that completed with another value.
        self._first_differing: Operation | None = None
        self._differing = 0

    def handlers(self) -> Mapping[str, Handler]:
        return dict.fromkeys(ENTRY_TYPES, self._on_event)

    def finish(self) -> Findings:
        first = self._first_differing
        warnings = (difference_warning(first, self._differing, "step"),) if first else ()
        if self._observed or self._undecided:
            undecided = tuple(self._undecided[:1])
            return Findings(checked=(PROPERTY,), undecided=undecided, warnings=warnings)
        reason = nothing_observed(self._spec, self._invoked, self._succeeded)
        return Findings(unexercised=((PROPERTY, reason),), warnings=warnings)

    def calls_held(self) -> int:
        orders = [each.kept for each in self._objects.values() if each]
        return sum(len(kept.order) + len(kept.spare) for kept in orders)

    def _on_event(self, event: Event) -> None:
        get = event.fields.get
        process, f, key, value = get("process"), get("f"), get("key"), get("value")
        if process is None and f is None:  # The scenario's own event, such as an "info" note.
            return
        try:
            operation = self._pairing.add(
                process, event.name, f, key, untagged(value), event.position
            )
            if operation is None:
                return
            if value is None:
                refuse_misnamed_value(operation, event.fields, event.position)
            if operation.completed is None:
                self._begin(operation)
            else:
                self._complete(operation, event)
        except PairingError as error:
            raise EventError(event.position, error.cause) from None
        except MisfitError as error:
            raise EventError(event.position, str(error)) from None

    def _begin(self, operation: Operation) -> None:
        self._invoked = True
        spec = self._spec if operation.key is None else self._spec.for_key(operation.key)
        (call,) = spec.calls((operation,))
        # A user's model may be a whole store whose keys affect each other.
        name = spec.part_of(call) if isinstance(spec, UserSpec) else frozen(operation.key)
        self._open[operation] = name, spec
        if name not in self._objects:
            kept = RunningOrder(spec, Budget())
            self._objects[name] = _Object(kept, Forgetter(kept, self._twin, self._stride))
        if target := self._objects[name]:
            target.running[operation] = None
            target.kept.offer(call)

    def _complete(self, operation: Operation, event: Event) -> None:
        name, spec = self._open.pop(operation)
        calls = spec.calls((operation,)) if operation.status == "ok" else ()
        if calls:
            self._succeeded = True
            if differs(spec, operation):
                self._first_differing = self._first_differing or operation
                self._differing += 1
        target = self._objects[name]
        if target is None:
            return
        del target.running[operation]
        kept = target.kept
        self._credit = min(self._credit + _WORK_PER_COMPLETION, self._most_work)
        kept.budget = budget = Budget(self._credit)
        try:
            if calls:
                refuted = kept.require(calls[0], target.running)
            else:
                refuted = kept.withdraw(operation) if operation.status == "fail" else None
        except BudgetSpentError as error:
            self._give_up(name, operation, event, str(error))
            return
        finally:
            self._credit = max(0, self._credit - budget.spent)
        self._observed = self._observed or bool(refuted or (calls and spec.observes(calls[0])))
        if refuted:
            self._refute(kept, refuted, operation, event)
        elif calls:
            (call,) = calls
            if len(kept.order) >= target.forgetter.due and not target.running:
                target.forgetter.at_rest(call, alone=target.last_return < call.invoked)
            target.last_return = call.returned

    def _twin(self, call: Call) -> Hashable:
        return twin_of(call), frozen(call.operation.process) if self._is_users else None

    def _give_up(self, name: Hashable, operation: Operation, event: Event, limit: str) -> None:
        self._objects[name] = None
        where = "" if operation.key is None else f" for key {shown(operation.key)}"
        self._undecided.append(
            f"{PROPERTY} is undecided{where} from step {event.position:,}: too many operations "
            f"overlap or timed out for {limit}"
        )

    def _refute(self, kept: RunningOrder, refuted: Refuted, last: Operation, event: Event) -> None:
        explanation = explain(kept.spec, kept.calls(), refuted, Budget(_WORK_TO_EXPLAIN))
        found = as_violation(explanation)
        message = found.message
        evidence = [(item.step, item.text) for item in found.evidence]
        if last.status == "fail":
            message = f"The {describe(last)} failed, although it was needed.\n{message}"
        self._report(PROPERTY, event, message, evidence)
        self._objects = dict.fromkeys(self._objects)


def untagged(value: Json) -> Json:
    """A trace's value as a history would have it, where a tuple is a list like any other."""
    if type(value) is list:
        return [untagged(item) for item in value]
    if type(value) is not dict:
        return value
    match value:
        case {"$tuple": list(items)}:
            return untagged(items)
        case {"$int": str(digits)} if digits.removeprefix("-").isdecimal() and len(digits) < 4000:
            return int(digits)
        case {"$dict": list(pairs)} if all(map(_has_plain_key, pairs)):
            return {key: untagged(item) for key, item in pairs}
    return {key: untagged(item) for key, item in value.items()}


def _has_plain_key(pair: Json) -> bool:
    return type(pair) is list and len(pair) == 2 and type(pair[0]) in (int, str)

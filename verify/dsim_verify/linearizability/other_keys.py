"""Once one key has failed, finds which of the others fail too."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from dsim_traces.operations import Operation
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import Linearizable, Refuted
from dsim_verify.linearizability.explain import Narrowed, explain, narrowed
from dsim_verify.linearizability.explanation import Explanation
from dsim_verify.linearizability.parts import Part
from dsim_verify.linearizability.shares import Share, decide_again
from dsim_verify.linearizability.user_spec import UserSpec
from dsim_verify.linearizability.values import frozen

# The verdict is known by now, so a few hard keys must not hold it up for long.
_WORK_PER_KEY = 100_000
_WORK_PER_CALL = 100
_WORK_FOR_HARD_KEYS = 1_000_000
_MOST_EXPLAINED = 4


@dataclass(slots=True)
class OtherKeys:
    # Each list has the earliest first. An operation is one that no order explains.
    explained: list[Explanation] = field(default_factory=list)
    unexplained: list[Operation] = field(default_factory=list)
    # How many keys may or may not fail, because the budget ran out.
    undecided: int = 0


def other_keys(parts: list[Part], found: Part, budget: Budget) -> OtherKeys:
    """Never raises BudgetSpentError. A key that has several parts is reported once."""
    failed: dict[Hashable, tuple[Part, Narrowed]] = {}
    undecided: set[Hashable] = set()
    first, wasted = _key_of(found), 0
    for part in parts:
        if isinstance(part.decision, Linearizable):
            continue
        if (key := _key_of(part)) == first or key in failed:
            continue
        spare = _WORK_PER_KEY if wasted < _WORK_FOR_HARD_KEYS else 1_000
        share = Share(budget, spare + _WORK_PER_CALL * len(part.calls))
        try:
            decision = part.decision or decide_again(part.spec, part.calls, share)
        except BudgetSpentError:
            undecided.add(key)
            wasted += share.spent
            continue
        if isinstance(decision, Refuted):
            failed[key] = part, narrowed(part.spec, part.calls, decision, share)
    others = OtherKeys(undecided=len(undecided - failed.keys()))
    for part, where in sorted(failed.values(), key=lambda each: each[1].latest):
        if len(others.explained) < _MOST_EXPLAINED:
            others.explained.append(explain(part.spec, part.calls, where, budget))
        else:
            culprit = next(call for call in part.calls if call.returned == where.latest)
            others.unexplained.append(culprit.operation)
    return others


def _key_of(part: Part) -> Hashable:
    if isinstance(part.spec, UserSpec):
        return id(part)  # Its parts are the keys that the user's function gave.
    return frozen(part.calls[0].operation.key)

"""Splits a history into parts that cannot affect each other, and decides them in turn."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass

from dsim_traces.operations import Operation
from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import NEVER, Call, Decision, Linearizable, Refuted, prefix
from dsim_verify.linearizability.explain import narrowed
from dsim_verify.linearizability.limits import MemorySpentError
from dsim_verify.linearizability.search import decide
from dsim_verify.linearizability.shares import Share, ShareSpentError, decide_again
from dsim_verify.linearizability.spec import Spec
from dsim_verify.linearizability.values import frozen

# Work in the first round, which is enough for most parts, and its growth from round to round.
_FIRST_WORK = 100_000
_FIRST_WORK_PER_CALL = 100
_GROWTH = 4
# For finding an earlier violation in other parts, once the verdict is known.
_EARLIER_WORK = 1_000_000


@dataclass(slots=True, eq=False)
class Part:
    spec: Spec
    calls: list[Call]
    decision: Decision | None = None
    # The budget of the latest attempt, which knows how far that got.
    attempt: Budget | None = None

    @property
    def reached(self) -> int:
        """The rank up to which the part is known to be linearizable."""
        if isinstance(self.decision, Linearizable):
            return NEVER
        return self.attempt.reached if self.attempt else 0


def parts_of(spec: Spec, operations: list[Operation], by_key: bool) -> list[Part]:
    groups: dict[Hashable, list[Operation]] = {None: operations}
    if by_key and any(op.key is not None for op in operations):
        groups = {}
        for op in operations:
            groups.setdefault(frozen(op.key), []).append(op)
    parts = []
    for group in filter(None, groups.values()):
        own = spec if group[0].key is None else spec.for_key(group[0].key)
        parts += [Part(*part) for part in own.split(own.calls(group)) if part[1]]
    return parts


def first_refuted(parts: list[Part], budget: Budget, keep_orders: bool) -> Part | None:
    """Raises BudgetSpentError. Rounds of growing work keep a hard part from starving the rest."""
    waiting, scale = parts, 1
    out_of_memory: MemorySpentError | None = None
    while waiting:
        again = []
        for part in waiting:
            work = scale * (_FIRST_WORK + _FIRST_WORK_PER_CALL * len(part.calls))
            part.attempt = Share(budget, NEVER if len(waiting) == 1 else work)
            try:
                part.attempt.spend(0)
                part.decision = decide(part.spec, part.calls, part.attempt)
            except ShareSpentError:
                again.append(part)
            except MemorySpentError as error:
                out_of_memory = error.with_traceback(None)
            if isinstance(part.decision, Refuted):
                return part
            if part.decision and not keep_orders and len(parts) > 1:
                part.decision = Linearizable(list)  # Frees what the search kept for the order.
        waiting, scale = again, scale * _GROWTH
    if out_of_memory:
        raise out_of_memory
    return None


def earliest(parts: list[Part], found: Part, budget: Budget) -> tuple[Part, Refuted, bool]:
    """The part that fails first, where, and whether every other part is known not to."""
    assert isinstance(found.decision, Refuted)
    where = narrowed(found.spec, found.calls, found.decision, budget)
    others = [part for part in parts if part.decision is None]
    share = Share(budget, _EARLIER_WORK + sum(_FIRST_WORK_PER_CALL * len(p.calls) for p in others))
    unsettled = len(others)
    for part in others:
        with suppress(BudgetSpentError):
            calls = prefix(part.calls, where.latest)
            own = Share(share, _FIRST_WORK + _FIRST_WORK_PER_CALL * len(calls))
            decision = decide_again(part.spec, calls, own) if calls else None
            if isinstance(decision, Refuted):
                found, where = part, narrowed(part.spec, calls, decision, share)
            unsettled -= 1
    return found, where, unsettled == 0


def difficulty(part: Part) -> str:
    """What makes a search slow."""
    moments = [(call.invoked, 1) for call in part.calls if call.returned != NEVER]
    moments += [(call.returned, -1) for call in part.calls if call.returned != NEVER]
    most = now = 0
    for _, change in sorted(moments):
        now += change
        most = max(most, now)
    timed_out = sum(call.returned == NEVER and not part.spec.is_read(call) for call in part.calls)
    return (
        f"up to {most:,} operations overlap, and {timed_out:,} that timed out may take effect "
        "at any later time"
    )

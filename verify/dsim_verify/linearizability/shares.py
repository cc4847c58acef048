"""Lets one task use a bounded part of a budget."""

from dsim_verify.linearizability.budget import Budget, BudgetSpentError
from dsim_verify.linearizability.calls import Call, Decision
from dsim_verify.linearizability.search import decide
from dsim_verify.linearizability.spec import Spec

_DECIDING_WORK = 400_000
_DECIDING_WORK_PER_CALL = 6


class ShareSpentError(BudgetSpentError):
    """The share ran out. The budget behind it may have more."""


class Share(Budget):
    """At most `work` units, which `whole` is charged for too."""

    def __init__(self, whole: Budget, work: int) -> None:
        super().__init__()
        self._whole = whole
        self._limit = work

    def spend(self, work: int) -> None:
        self.spent += work
        self._whole.spend(work)
        if self.spent > self._limit:
            raise ShareSpentError("the work allowed for an explanation")


def deciding_share(budget: Budget, calls: list[Call]) -> Share:
    return Share(budget, _DECIDING_WORK + _DECIDING_WORK_PER_CALL * len(calls))


def decide_again(spec: Spec, calls: list[Call], budget: Budget) -> Decision:
    """Charges for setting up too, so that many easy decisions add up."""
    budget.spend(len(calls) + 20)
    return decide(spec, calls, budget)

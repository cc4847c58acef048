"""How much a check may spend before it answers `unknown`."""

from collections.abc import Callable


class BudgetSpentError(Exception):
    """The message says which budget ran out."""


class Budget:
    """Counts work, in units of roughly one configuration tried.

    `watch` is called every few thousand units. It can show progress, and raises BudgetSpentError
    when time or memory has run out. Without it, the same history always gets the same answer.
    """

    def __init__(self, work: int | None = None, watch: Callable[[], None] | None = None) -> None:
        self.spent = 0
        # The rank up to which the part in hand is known to be linearizable.
        self.reached = 0
        self._work = work
        self._watch = watch

    def spend(self, work: int) -> None:
        """Call this about once for each thousand units, or each millisecond."""
        self.spent += work
        if self._work is not None and self.spent > self._work:
            raise BudgetSpentError(f"the limit of {self._work:,} steps of search")
        if self._watch is not None:
            self._watch()

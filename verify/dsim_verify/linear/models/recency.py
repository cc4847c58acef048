"""Which earlier calls a later one could still feel."""

from bisect import bisect
from collections.abc import Iterable
from itertools import accumulate

from dsim_verify.linear.calls import NEVER, Call


class Recency:
    """`erasers` are calls after which nothing that came before has any effect."""

    def __init__(self, erasers: Iterable[Call]) -> None:
        spans = sorted((c.returned, c.invoked) for c in erasers if c.returned != NEVER)
        self._returns = [returned for returned, _ in spans]
        self._last_invoked = [-1, *accumulate((invoked for _, invoked in spans), max)]

    def visible(self, candidates: Iterable[Call], observer: Call) -> list[Call]:
        """Those that can come before `observer` with no eraser surely in between."""
        erased = self._last_invoked[bisect(self._returns, observer.invoked)]
        return [c for c in candidates if c.returned > erased and c.invoked < observer.returned]

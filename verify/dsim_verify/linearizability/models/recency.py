"""Which earlier calls a later one could still feel."""

from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate

from dsim_verify.linearizability.calls import NEVER, Call


class Recency:
    """`erasers` are calls after which nothing that came before has any effect."""

    def __init__(self, erasers: Iterable[Call]) -> None:
        spans = sorted((c.returned, c.invoked) for c in erasers if c.returned != NEVER)
        self._returns = [returned for returned, _ in spans]
        self._last_invoked = [-1, *accumulate((invoked for _, invoked in spans), max)]

    def visible(self, candidates: Iterable[Call], observer: Call) -> list[Call]:
        """Those that can come before `observer` with no eraser surely in between."""
        erased = self._erased_before(observer)
        return [c for c in candidates if c.returned > erased and c.invoked < observer.returned]

    def among(self, candidates: Iterable[Call]) -> Callable[[Call], list[Call]]:
        """`visible` for many observers, each of which looks only at the calls near it."""
        ordered = sorted(candidates, key=lambda call: call.invoked)
        timed_out = [call for call in ordered if call.returned == NEVER]
        ended = [call for call in ordered if call.returned != NEVER]
        last_returned = list(accumulate((call.returned for call in ended), max))

        def visible_to(observer: Call) -> list[Call]:
            start = bisect(last_returned, self._erased_before(observer))
            end = bisect_left(ended, observer.returned, key=lambda call: call.invoked)
            return self.visible(ended[start:end] + timed_out, observer)

        return visible_to

    def _erased_before(self, observer: Call) -> int:
        return self._last_invoked[bisect(self._returns, observer.invoked)]

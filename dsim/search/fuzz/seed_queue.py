"""Which seeds are left, and what the others came to.

Batches arrive in any order and are added up in the order of their seeds. A batch ends with the seed
that ends the search, and all that lie beyond that seed are dropped. So the sum is that of one
process going through the seeds in order, however they were shared out.
"""

from heapq import heappop, heappush

from dsim.search.fuzz.jobs import Batch


class SeedQueue:
    def __init__(self, seeds: range, keep_going: bool) -> None:
        self._keep_going = keep_going
        self._left = [(seeds.start, seeds.stop)]
        self._sum = Batch(seeds.start)
        self._early: dict[int, Batch] = {}
        # No seed from here on matters.
        self.stop = seeds.stop
        self.cut = False

    @property
    def next_seed(self) -> int:
        """The lowest seed with no result."""
        return self._sum.first + self._sum.runs

    @property
    def complete(self) -> bool:
        return self.next_seed >= self.stop

    def take(self, most: int, shares: int) -> range:
        """The lowest seeds that are left. Near the end, few enough to keep `shares` jobs busy."""
        if not self._left or self._left[0][0] >= self.stop:
            return range(0)
        start, stop = heappop(self._left)
        end = min(stop, start + max(1, min(most, (self.stop - start) // shares)))
        self.give_back(range(end, stop))
        return range(start, end)

    def give_back(self, seeds: range) -> None:
        if seeds:
            heappush(self._left, (seeds.start, seeds.stop))

    def enter(self, batch: Batch) -> None:
        if batch.first >= self.stop:
            return
        if batch.error or (batch.failures and not self._keep_going):
            self.stop, self.cut = batch.first + batch.runs, True
            self._early = {first: it for first, it in self._early.items() if first < self.stop}
        self._early[batch.first] = batch
        while self.next_seed in self._early:
            self._sum.absorb(self._early.pop(self.next_seed))

    def total(self) -> Batch:
        """Includes the batches beyond a gap, which only a search that was cut short has."""
        total = Batch(self._sum.first)
        for batch in self._sum, *(self._early[first] for first in sorted(self._early)):
            total.absorb(batch)
        return total

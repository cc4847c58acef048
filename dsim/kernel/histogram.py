"""Percentiles of any number of values, in bounded memory."""

import math
from collections import Counter

_SIGNIFICANT_BITS = 9


class Histogram:
    """Keeps each whole number to within 0.2%."""

    def __init__(self) -> None:
        self.count = 0
        self._buckets: Counter[int] = Counter()

    def add(self, value: int) -> None:
        dropped = max(0, value.bit_length() - _SIGNIFICANT_BITS)
        self._buckets[(value >> dropped << dropped) + (1 << dropped) // 2] += 1
        self.count += 1

    def percentile(self, percent: int) -> int | None:
        rank = math.ceil(self.count * percent / 100)
        for value in sorted(self._buckets):
            rank -= self._buckets[value]
            if rank <= 0:
                return value
        return None

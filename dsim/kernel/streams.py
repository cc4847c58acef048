"""Named random streams, each derived from the seed and its name alone."""

import math
from bisect import bisect
from collections.abc import Callable, MutableSequence, Sequence
from hashlib import sha256
from itertools import accumulate, chain
from random import Random  # noqa: TID251
from typing import TypeVar

from dsim.kernel.arithmetic import exp, log

T = TypeVar("T")
Draw = Callable[[], float]

_WORD = 0xFFFFFFFF
# One draw has at least 32 bits, so up to this many outcomes its bias is under one in 256.
_ONE_DRAW_OUTCOMES = 1 << 24


def mulberry32(state: int) -> Draw:
    """Tommy Ettinger's generator, common in games, with the same outputs as in JavaScript."""
    state &= _WORD

    def draw() -> float:
        nonlocal state
        state = (state + 0x6D2B79F5) & _WORD
        mixed = (state ^ state >> 15) * (state | 1) & _WORD
        mixed ^= (mixed + (mixed ^ mixed >> 7) * (mixed | 61)) & _WORD
        return (mixed ^ mixed >> 14) / (_WORD + 1)

    return draw


def mt19937(state: int) -> Draw:
    # random() is the one method whose outputs CPython promises to keep.
    return Random(state).random


GENERATORS = {"mt19937": mt19937, "mulberry32": mulberry32}
DEFAULT_GENERATOR = "mt19937"


class Stream:
    """The methods of `random.Random`, with the same results on every Python and processor.

    All of them are built on `random`, and a smaller draw gives a simpler result.
    """

    __slots__ = ("random",)

    def __init__(self, seed: int, name: str, generator: str = DEFAULT_GENERATOR) -> None:
        state = sha256(f"{seed}/{name}".encode()).digest()[:16]
        self.random: Draw = GENERATORS[generator](int.from_bytes(state))

    def begin_with(self, draws: Sequence[float]) -> None:
        """Replaces the next draws. Later ones are the seed's, so rejection sampling still ends."""
        for _ in draws:
            self.random()
        self.random = chain(map(float, draws), iter(self.random, None)).__next__

    def chance(self, probability: float) -> bool:
        return self.random() >= 1 - probability

    def uniform(self, a: float, b: float) -> float:
        return a + (b - a) * self.random()

    def randint(self, a: int, b: int) -> int:
        outcomes = b - a + 1
        if outcomes <= 0:
            raise ValueError(f"there is no integer from {a} to {b}")
        if outcomes <= _ONE_DRAW_OUTCOMES:
            return a + int(self.random() * outcomes)
        bits = outcomes.bit_length() + 32
        return a + (self.getrandbits(bits) * outcomes >> bits)

    def randrange(self, start: int, stop: int | None = None, step: int = 1) -> int:
        if stop is None:
            start, stop = 0, start
        return start + step * self.randint(0, -((start - stop) // step) - 1)

    def getrandbits(self, k: int) -> int:
        value = 0
        for _ in range(0, k, 32):
            value = value << 32 | int(self.random() * (_WORD + 1))
        return value >> -k % 32

    def randbytes(self, n: int) -> bytes:
        return b"".join(self.getrandbits(32).to_bytes(4) for _ in range(0, n, 4))[:n]

    def choice(self, seq: Sequence[T]) -> T:
        if not _ordered(seq):
            raise IndexError("cannot choose from an empty sequence")
        return seq[self.randint(0, len(seq) - 1)]

    def choices(
        self, population: Sequence[T], weights: Sequence[float] | None = None, *, k: int = 1
    ) -> list[T]:
        if weights is None:
            return [self.choice(population) for _ in range(k)]
        totals = list(accumulate(weights))
        if len(totals) != len(_ordered(population)) or not totals or totals[-1] <= 0:
            raise ValueError("give one weight for each item, with a sum above zero")
        last = len(totals) - 1
        return [population[bisect(totals, self.random() * totals[-1], hi=last)] for _ in range(k)]

    def shuffle(self, x: MutableSequence[T]) -> None:
        self._shuffle_front(x, len(x) - 1)

    def sample(self, population: Sequence[T], k: int) -> list[T]:
        items = list(_ordered(population))
        if not 0 <= k <= len(items):
            raise ValueError(f"cannot take {k} of {len(items)} items")
        self._shuffle_front(items, k)
        return items[:k]

    def expovariate(self, lambd: float = 1.0) -> float:
        return abs(log(1 - self.random())) / lambd

    def gauss(self, mu: float = 0.0, sigma: float = 1.0) -> float:
        while True:  # Marsaglia's polar method.
            x, y = self.uniform(-1, 1), self.uniform(-1, 1)
            if 0 < (square := x * x + y * y) < 1:
                return mu + sigma * x * math.sqrt(-2 * log(square) / square)

    normalvariate = gauss

    def lognormvariate(self, mu: float, sigma: float) -> float:
        return exp(self.gauss(mu, sigma))

    def triangular(self, low: float = 0.0, high: float = 1.0, mode: float | None = None) -> float:
        peak = 0.5 if mode is None or low == high else (mode - low) / (high - low)
        draw = self.random()
        if draw < peak:
            return low + (high - low) * math.sqrt(draw * peak)
        return high - (high - low) * math.sqrt((1 - draw) * (1 - peak))

    def _shuffle_front(self, items: MutableSequence[T], count: int) -> None:
        for index in range(count):
            other = self.randint(index, len(items) - 1)
            items[index], items[other] = items[other], items[index]


def _ordered(items: Sequence[T]) -> Sequence[T]:
    if isinstance(items, set | frozenset):
        raise TypeError("the order of a set changes from run to run. Pass sorted(...) instead")
    return items

"""The ways in which a seed orders threads. No one of them finds every race, so a seed draws one.

Each gives the threads priorities, and the ready thread with the highest runs. A strategy changes
them as threads reach sites. Which sites it acts at follows from their numbers and not from a
count of instructions, so that a cache which a library has filled moves no other decision.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol
from zlib import crc32

from dsim.kernel.streams import Stream
from dsim.runtimes.threads.sites import Site

_WORD = 2**32


class Contender(Protocol):
    number: int
    # From 1 up for a thread that runs freely. Below 1, a strategy is holding it back.
    priority: float
    # The site that it is about to pass, unless it has not started.
    site: Site | None


class Strategy(ABC):
    def __init__(self, rng: Stream) -> None:
        self._rng = rng
        self._salt = rng.getrandbits(32)
        self._lowest = 0.0

    def admit(self, thread: Contender) -> None:
        thread.priority = 1 + self._rng.random()

    @abstractmethod
    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        """Whether priorities have changed, now that `thread` is at `site` for this time."""

    def pick(self, ready: Sequence[Contender]) -> int:
        return max(range(len(ready)), key=lambda position: ready[position].priority)

    def _hold_back(self, thread: Contender) -> bool:
        thread.priority = self._lowest = self._lowest - 1
        return True

    def _lot(self, number: int) -> float:
        """A number from 0 to 1 that looks random, and is fixed for the run (Murmur3's mixer)."""
        mixed = (number ^ self._salt) % _WORD
        mixed = (mixed ^ mixed >> 16) * 0x85EBCA6B % _WORD
        mixed = (mixed ^ mixed >> 13) * 0xC2B2AE35 % _WORD
        return (mixed ^ mixed >> 16) / _WORD

    def _of_any_size(self, most_bits: int) -> int:
        """From 1 up, with each power of two as likely, since a run's length is not known."""
        low = 1 << self._rng.randrange(most_bits)
        return self._rng.randint(low, 2 * low - 1)


class RandomSwitches(Strategy):
    """Switches anywhere by chance, and finds races that need many switches."""

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._rate = rng.choice((0.5, 0.2, 0.05, 0.01, 0.0))
        self._sync_rate = rng.choice((0.1, 0.5))
        self._switches = 0

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        rate = self._sync_rate if site.action == "sync" else self._rate
        if not rate or (site.in_library and site.action != "sync"):
            return False
        # The rate falls, so that a long run does not become a long trace.
        if (
            self._lot(site.number + 7919 * visit + 104729 * thread.number) * (200 + self._switches)
            >= 200 * rate
        ):
            return False
        self._switches += 1
        thread.priority = 0.9 + self._rng.random()
        return True

    def pick(self, ready: Sequence[Contender]) -> int:
        return self._rng.randrange(len(ready)) if len(ready) > 1 else 0


class Pct(Strategy):
    """Holds a thread back at a few moments (Burckhardt and others, 2010)."""

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        length = 8 * self._of_any_size(10)
        self._moments = {rng.randint(1, length) for _ in range(rng.randint(1, 3))}
        self._passed = 0

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if site.in_library:
            return False
        self._passed += 1
        return self._passed in self._moments and self._hold_back(thread)


class SlowSites(Strategy):
    """Holds back every thread that comes to one of a few sites.

    All the writers of ten then stop at the same place, and a rare branch of a long loop is as
    likely a place as any other.
    """

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._share = 1 / rng.choice((3, 6, 12, 24, 48))
        self._first_visit = rng.choice((1, 1, 1, 2, self._of_any_size(4)))
        self._visits = rng.choice((1, 1, 3, 50))
        self._is_slow: dict[Site, bool] = {}

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if site not in self._is_slow:
            self._is_slow[site] = self._lot(site.number) < self._share
        is_due = self._is_slow[site] and 0 <= visit - self._first_visit < self._visits
        return is_due and self._hold_back(thread)


class _Aimed(Strategy):
    """Acts only on accesses to some of the names, so that all other code costs no luck."""

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._share = 1 / rng.choice((1, 2, 2, 4, 8))
        self._targets: dict[str, bool] = {"": False}

    def _is_target(self, site: Site) -> bool:
        if site.key not in self._targets:
            number = crc32(site.key.encode(errors="replace"))
            self._targets[site.key] = self._lot(number) < self._share
        return self._targets[site.key]


class PartialOrderSampling(_Aimed):
    """Each access gets a priority, and a new one after a conflict (Yuan and others, 2018)."""

    _MOST_DRAWS = 2_000

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._waiting: dict[str, dict[Contender, Site]] = {}
        self._draws = 0

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if not self._is_target(site) or self._draws > self._MOST_DRAWS:
            return False
        waiting = self._waiting.setdefault(site.key, {})
        waiting[thread] = site
        for other, its_site in list(waiting.items()):
            if other.site is not its_site and other is not thread:
                del waiting[other]
            elif other is thread or its_site.conflicts_with(site):
                self._draws += 1
                other.priority = self._rng.random()
        return True


class Ambush(_Aimed):
    """One thread waits before an access, and goes just after another's that conflicts with it.

    This is RaceFuzzer's idea (Sen, 2008). It goes at an access made from a new site, or at the
    last of a number of them, which reaches one bad turn of a long loop.
    """

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._goes_at_new_site = rng.choice((0.0, 0.3, 0.6))
        self._waits_at_write = rng.chance(0.4)
        self._waiter: tuple[Contender, Site] | None = None
        self._patience = 0
        self._sprung_by: Contender | None = None
        self._ambushes_left = rng.choice((1, 4, 16))

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if self._waiter is not None and self._waiter[0] is thread:
            self._waiter = self._sprung_by = None  # Nothing else was left to run.
        if self._waiter is None:
            return self._may_wait(thread, site)
        waiter, awaited = self._waiter
        if self._sprung_by is thread:
            waiter.priority = 1 + self._rng.random()
            self._waiter = self._sprung_by = None
            return self._hold_back(thread)
        if site.conflicts_with(awaited):
            self._patience -= 1
            is_new = visit == 1 and self._rng.chance(self._goes_at_new_site)
            if is_new or self._patience <= 0:
                self._sprung_by = thread
        return False

    def _may_wait(self, thread: Contender, site: Site) -> bool:
        if not self._ambushes_left or not self._is_target(site):
            return False
        if (site.action == "write" and not self._waits_at_write) or self._rng.chance(0.2):
            return False
        self._ambushes_left -= 1
        self._waiter = thread, site
        self._patience = self._of_any_size(12) if self._rng.chance(0.8) else 1
        return self._hold_back(thread)


_MIX: tuple[Callable[[Stream], Strategy], ...] = (
    RandomSwitches,
    RandomSwitches,
    Pct,
    SlowSites,
    SlowSites,
    PartialOrderSampling,
    Ambush,
    Ambush,
)


def draw_strategy(rng: Stream) -> Strategy:
    return rng.choice(_MIX)(rng)

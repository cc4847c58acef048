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
from dsim.runtimes.threads.owners import long_loop_turns
from dsim.runtimes.threads.sites import Site

_WORD = 2**32
_TINY = 1e-6
# A loop is long from this many turns.
_LONG = 12


class Contender(Protocol):
    number: int
    # From 1 up for a thread that runs freely. Below 1, a strategy is holding it back.
    priority: float
    # The site that it is about to pass, unless it has not started.
    site: Site | None
    # Whether the schedule is asked at incidental sites.
    heeds_incidental: bool
    # Whether it has given way only so that the work of a counted loop takes time.
    is_computing: bool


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
        priorities = [thread.priority for thread in ready]
        return priorities.index(max(priorities))

    def _hold_back(self, thread: Contender) -> bool:
        thread.priority = self._lowest = self._lowest - 1
        return True

    def _let_others_catch_up(self, thread: Contender) -> bool:
        """Puts it behind all that run freely, and ahead of all that are held back."""
        thread.priority = 1 + (thread.priority % 1) * _TINY
        return True

    def _lot(self, number: int) -> float:
        """A number from 0 to 1 that looks random, and is fixed for the run (Murmur3's mixer)."""
        mixed = (number ^ self._salt) % _WORD
        mixed = (mixed ^ mixed >> 16) * 0x85EBCA6B % _WORD
        mixed = (mixed ^ mixed >> 13) * 0xC2B2AE35 % _WORD
        return (mixed ^ mixed >> 16) / _WORD

    def _lot_at(self, thread: Contender, site: Site, visit: int) -> float:
        return self._lot(site.number + 7919 * visit + 104729 * thread.number)

    def _of_any_size(self, most_bits: int) -> int:
        """From 1 up, with each power of two as likely, since a run's length is not known."""
        low = 1 << self._rng.randrange(most_bits)
        return self._rng.randint(low, 2 * low - 1)


class RandomSwitches(Strategy):
    """Switches anywhere by chance, and finds races that need many switches."""

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._rate = rng.choice((0.8, 0.5, 0.5, 0.2, 0.05, 0.0))
        self._sync_rate = rng.choice((0.1, 0.5))
        self._switches = 0

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        rate = self._sync_rate if site.action == "sync" else self._rate
        if not rate or (site.in_library and site.action != "sync"):
            return False
        # The rate falls, so that a long run does not become a long trace.
        if self._lot_at(thread, site, visit) * (200 + self._switches) >= 200 * rate:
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
        length = 6 * self._of_any_size(rng.choice((2, 4, 10)))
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
        self._share = 1 / rng.choice((2, 3, 4, 8, 16, 32))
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
        self._share = 1 / rng.choice((1, 1, 2, 2, 4, 8))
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


class RoundRobin(_Aimed):
    """Threads take turns at their accesses, so that each sees as many of the others' as it can."""

    def __init__(self, rng: Stream) -> None:
        super().__init__(rng)
        self._rate = rng.choice((1.0, 0.85, 0.7))
        self._switches_left = rng.choice((16, 16, 200))

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if not self._switches_left or not self._is_target(site):
            return False
        if self._lot_at(thread, site, visit) >= self._rate:
            return False
        self._switches_left -= 1
        return self._hold_back(thread)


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
        self._have_yielded: set[Contender] = set()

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
        if site.action == "write" and not self._waits_at_write:
            # The reader that would wait for this write may not have come so far yet.
            is_first = thread not in self._have_yielded
            self._have_yielded.add(thread)
            return is_first and self._let_others_catch_up(thread)
        if self._rng.chance(0.2):
            return False
        self._ambushes_left -= 1
        self._waiter = thread, site
        self._patience = self._of_any_size(12) if self._rng.chance(0.8) else 1
        return self._hold_back(thread)


class OneTurn(Strategy):
    """Runs a long loop to one of its turns, each as likely, and lets the other threads in there.

    Or it lets them in where the loop first leaves its routine, in a rare branch or at its end.
    A program that shows no long loop gets the other strategy, and so loses no seed to this one.
    """

    def __init__(self, rng: Stream, other: Strategy) -> None:
        super().__init__(rng)
        self._other = other
        self.admit = other.admit  # type: ignore[method-assign]
        self._have_shown: set[Contender] = set()
        self._looper: Contender | None = None
        self._turn = self._turns_seen = 0
        self._aims_at_new_site = rng.chance(0.25)
        self._has_acted = self._is_over = False

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        if self._is_over:
            return self._other.reconsiders(thread, site, visit)
        if self._looper is None:
            return self._look_for_loop(thread, site, visit)
        if thread is not self._looper or site.in_library:
            return False
        self._turns_seen = max(self._turns_seen, visit)
        if self._aims_at_new_site:
            is_due = visit == 1 and self._turns_seen > _LONG and self._rng.chance(0.3)
        else:  # Only what acts can bring about a new state for the others to see.
            is_due = visit > self._turn and self._has_acted and self._rng.chance(0.6)
        self._has_acted, self._is_over = site.acts, is_due
        if is_due:
            self._other._hold_back(thread)  # noqa: SLF001
        return is_due

    def pick(self, ready: Sequence[Contender]) -> int:
        is_aiming = self._looper is not None and not self._is_over
        return super().pick(ready) if is_aiming else self._other.pick(ready)

    def _look_for_loop(self, thread: Contender, site: Site, visit: int) -> bool:
        if site.in_library:
            return self._other.reconsiders(thread, site, visit)
        is_new = thread not in self._have_shown
        self._have_shown.add(thread)
        turns = long_loop_turns() if is_new or visit == 2 else 0
        if visit == _LONG:
            turns = long_loop_turns() or _LONG * self._of_any_size(7)
        if turns and self._rng.chance(0.9):
            self._looper, self._turn, thread.priority = thread, self._rng.randrange(turns), 3
            return True
        if is_new:  # Another thread may have the loop, and this one must be left for its turn.
            return self._let_others_catch_up(thread)
        return self._other.reconsiders(thread, site, visit)


_MIX: tuple[Callable[[Stream], Strategy], ...] = (
    RandomSwitches,
    RandomSwitches,
    Pct,
    SlowSites,
    SlowSites,
    PartialOrderSampling,
    PartialOrderSampling,
    RoundRobin,
    RoundRobin,
    Ambush,
    Ambush,
)


def draw_strategy(rng: Stream) -> Strategy:
    strategy = rng.choice(_MIX)(rng)
    return OneTurn(rng, strategy) if rng.chance(0.4) else strategy

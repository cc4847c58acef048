"""Chooses the thread that runs next: by a strategy that the seed drew, or as a trace says.

Left alone, a thread runs until it waits, and then the one that has been ready longest runs. Only
the choices that differ from this are recorded, so the shrinker can take them away one at a time.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from dsim.kernel.streams import Stream
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.strategies import Contender, draw_strategy

# In place of a thread's number: run none until another is ready, as when the machine is busy.
STALL = 0
# The shares of seeds that may switch at incidental sites, and in which threads start level.
_SHARE_WITH_INCIDENTAL = 0.2
_SHARE_STARTING_LEVEL = 0.6
# A thread that passes this many sites and starts no other has finished starting them.
_SITES_BETWEEN_STARTS = 8


def place_of(thread: Contender, site: Site, visit: int) -> str:
    """Names a moment in a way that other threads' doings do not move."""
    return f"{'L' * site.in_library}{thread.number}:{site.number}:{visit}"


def is_in_library(place: str) -> bool:
    return place.startswith("L")


class Schedule(Protocol):
    def admit(self, thread: Contender) -> None: ...

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        """Whether another thread may get the turn here."""

    def choose(self, place: str, ready: Sequence[Contender], may_stall: bool) -> int | None:
        """A position in `ready`, whose first is the default, or None for a stall."""


class DrawnSchedule:
    """In most seeds, a thread that is starting others keeps its turn until it has started them all.

    Otherwise the first would often end before the last began, and a strategy would spend its few
    decisions on the code that starts them.
    """

    def __init__(self, rng: Stream, note: Callable[[str, int], None]) -> None:
        self._strategy = draw_strategy(rng)
        self._stalls = rng.chance(0.75)
        self._note = note
        self._heeds_incidental = rng.chance(_SHARE_WITH_INCIDENTAL)
        self._starts_level = rng.chance(_SHARE_STARTING_LEVEL)
        self._latest: Contender | None = None
        self._sites_left = 0

    def admit(self, thread: Contender) -> None:
        thread.heeds_incidental = self._heeds_incidental
        self._sites_left = _SITES_BETWEEN_STARTS * self._starts_level
        self._strategy.admit(thread)

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        self._latest = thread
        if not self._sites_left:
            return self._strategy.reconsiders(thread, site, visit)
        self._sites_left -= not (site.in_library or site.is_incidental)
        return not self._sites_left

    def choose(self, place: str, ready: Sequence[Contender], may_stall: bool) -> int | None:
        if self._sites_left and ready[0] is self._latest:
            return 0
        self._sites_left = 0
        position = self._strategy.pick(ready)
        if may_stall and self._stalls and self._should_wait(ready[position]):
            self._note(place, STALL)
            return None
        if position:
            self._note(place, ready[position].number)
        return position

    def _should_wait(self, thread: Contender) -> bool:
        """A thread that computes keeps its rank, or every long loop would let all others pass."""
        latest = self._latest
        is_outranked = latest and latest.is_computing and latest.priority > thread.priority
        return thread.priority < 1 or bool(is_outranked)


class ScriptedSchedule:
    def __init__(self, script: Mapping[str, int], note: Callable[[str, int], None]) -> None:
        self._script = script
        # Most sites are in no place, and naming one is slow.
        self._numbers = {part for place in script for part in place.split(":")[1:2]}
        self._note = note

    def admit(self, thread: Contender) -> None:
        thread.heeds_incidental = True

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        return str(site.number) in self._numbers and place_of(thread, site, visit) in self._script

    def choose(self, place: str, ready: Sequence[Contender], may_stall: bool) -> int | None:
        wanted = self._script.get(place)
        if wanted == STALL and may_stall:
            self._note(place, STALL)
            return None
        position = next((at for at, each in enumerate(ready) if each.number == wanted), 0)
        if position:
            self._note(place, ready[position].number)
        return position

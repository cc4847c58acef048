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
    def __init__(self, rng: Stream, note: Callable[[str, int], None]) -> None:
        self._strategy = strategy = draw_strategy(rng)
        self._stalls = rng.chance(0.75)
        self._note = note
        self.admit = strategy.admit
        self.reconsiders = strategy.reconsiders

    def choose(self, place: str, ready: Sequence[Contender], may_stall: bool) -> int | None:
        position = self._strategy.pick(ready)
        if may_stall and self._stalls and ready[position].priority < 1:
            self._note(place, STALL)
            return None
        if position:
            self._note(place, ready[position].number)
        return position


class ScriptedSchedule:
    def __init__(self, script: Mapping[str, int], note: Callable[[str, int], None]) -> None:
        self._script = script
        self._note = note

    def admit(self, thread: Contender) -> None:
        pass

    def reconsiders(self, thread: Contender, site: Site, visit: int) -> bool:
        return place_of(thread, site, visit) in self._script

    def choose(self, place: str, ready: Sequence[Contender], may_stall: bool) -> int | None:
        wanted = self._script.get(place)
        if wanted == STALL and may_stall:
            self._note(place, STALL)
            return None
        position = next((at for at, each in enumerate(ready) if each.number == wanted), 0)
        if position:
            self._note(place, ready[position].number)
        return position

"""Tells a race as a story: one thread stopped between two accesses, and another came between."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dsim.runtimes.threads.sites import Site
from dsim_traces.records import Evidence

_MAX_TOLD = 5
_VERBS = {"read": "read", "write": "wrote", "call": "called", "sync": "called"}


@dataclass(eq=False, slots=True)
class Gap:
    """A time in which a thread did not run."""

    thread: str
    step: int
    # Its latest accesses, oldest first, and the one that it was about to make if it was preempted.
    before: tuple[Site, ...]
    pending: Site | None
    # The most telling access by another thread that conflicts with one of those.
    intruder: tuple[str, int, Site] | None = None
    victim: Site | None = None
    rank: int = 0
    ended_at: int | None = None


class Story:
    def __init__(self) -> None:
        # The open gaps, by the keys of their sites.
        self.watched: dict[str, deque[Gap]] = {}
        self._raced: deque[Gap] = deque(maxlen=4 * _MAX_TOLD)
        self._preempted: deque[Gap] = deque(maxlen=_MAX_TOLD)

    def open(self, thread: str, step: int, before: Iterable[Site], pending: Site | None) -> Gap:
        gap = Gap(thread, step, tuple(before), pending)
        for key in _keys(gap):
            self.watched.setdefault(key, deque(maxlen=_MAX_TOLD)).append(gap)
        if pending is not None:
            self._preempted.append(gap)
        return gap

    def close(self, gap: Gap, step: int) -> None:
        gap.ended_at = step
        for key in _keys(gap):
            if gap in (gaps := self.watched.get(key, deque())):
                gaps.remove(gap)
                if not gaps:
                    del self.watched[key]

    def note(self, thread: str, step: int, site: Site) -> None:
        """For an access whose key is watched."""
        for gap in self.watched[site.key]:
            for own in (*gap.before, gap.pending):
                if own and own.conflicts_with(site) and (rank := _rank(gap, own, site)) > gap.rank:
                    if not gap.rank:
                        self._raced.append(gap)
                    gap.intruder, gap.victim, gap.rank = (thread, step, site), own, rank

    def told(self) -> tuple[Evidence, ...]:
        """The latest switches. If there were none, the waits during which data was changed."""
        gaps = list(self._preempted) or list(self._raced)[-2:]
        lines = {line: None for gap in gaps for line in _lines(gap)}
        return tuple(sorted(lines, key=lambda line: line.step))


def _keys(gap: Gap) -> Iterable[str]:
    sites = (*gap.before, gap.pending)
    return {site.key: None for site in sites if site and site.key and site.action != "sync"}


def _rank(gap: Gap, own: Site, other: Site) -> int:
    """A call may change nothing, and a wait is only suspect if data was really written in it."""
    if gap.pending is None:
        return int(other.action == "write" and own.action == "read")
    return 1 + 2 * (other.action == "write") + (own.action == "write" or own is gap.pending)


def _lines(gap: Gap) -> Iterator[Evidence]:
    pending = gap.pending
    key = gap.victim.key if gap.victim else None
    related = [site for site in gap.before if site.key == key]
    earlier = related or [site for site in gap.before if site.acts] or gap.before
    first = f"{_did(earlier[-1])}, and " if earlier else ""
    if pending is None:
        yield Evidence(gap.step, f"{gap.thread} {first}then waited")
    else:
        yield Evidence(gap.step, f"{gap.thread} {first}lost its turn before it {_did(pending)}")
    if gap.intruder is not None:
        thread, step, site = gap.intruder
        yield Evidence(step, f"{thread} {_did(site)}")
    if gap.ended_at is not None:
        then = f", and {_did(pending)}" if pending else ""
        yield Evidence(gap.ended_at, f"{gap.thread} went on{then}")


def _did(site: Site) -> str:
    return f"{_VERBS[site.action]} {site.text} at {site.place}"

"""Tells a race as a story: one thread stopped between two accesses, and another came between.

Accesses are matched by the last name in them, and not by the object, so the story is a good
guess. It is outside the hash, and no verdict depends on it.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from dsim.runtimes.threads.sites import Site
from dsim_traces.records import Evidence

_GAPS_PER_KEY = 5
_CLASHES_KEPT = 200
_MAX_TOLD = 2
_VERBS = {"read": "read", "write": "wrote", "call": "called", "sync": "called"}
_INFINITIVES = {"read": "read", "write": "write", "call": "call", "sync": "call"}
# Threads are meant to meet in these.
_MEETINGS = tuple(
    f".{name}()"
    for name in ("acquire", "release", "notify", "notify_all", "wait", "start", "join", "sleep")
)
# Nearly every thread calls these, and they are safe to share.
_SAFE_MODULES = ("random.", "time.", "logging.", "json.")


@dataclass(eq=False, slots=True)
class Gap:
    """A time in which a thread did not run."""

    thread: str
    step: int
    # Its latest accesses, oldest first, and the one that it was about to make if it was preempted.
    before: tuple[Site, ...]
    pending: Site | None
    clashes: dict[str, "Clash"] = field(default_factory=dict)
    ended_at: int | None = None


@dataclass(eq=False, slots=True)
class Clash:
    """Another thread's access, during a gap, to something that the absent thread was using."""

    gap: Gap
    thread: str
    step: int
    site: Site
    # The absent thread's next use of the same thing, and its step.
    after: Site | None = None
    after_step: int = 0

    @property
    def next_use(self) -> Site | None:
        pending = self.gap.pending
        is_use = pending and pending.key == self.site.key and _is_data(pending)
        return self.after or (pending if is_use else None)

    @property
    def last_use(self) -> Site | None:
        uses = (site for site in reversed(self.gap.before) if site.key == self.site.key)
        return next((s for s in uses if _is_data(s) and not _leads_to(s, self.next_use)), None)

    @property
    def is_stale(self) -> bool:
        """The thread looked, the other changed what it had seen, and the thread acted on it."""
        last, then = self.last_use, self.next_use
        return bool(last and then and not last.acts and then.acts and self.site.acts)

    def weight(self, suspects: Collection[str]) -> int:
        """0 or less if it explains nothing. A wait is meant to let others change things."""
        last, then, is_preempted = self.last_use, self.next_use, self.gap.pending is not None
        uses = [site for site in (last, then) if site]
        if not (self.is_stale or (is_preempted and any(map(self.site.conflicts_with, uses)))):
            return 0
        writes = sum(site.action == "write" for site in (self.site, *uses))
        weight = 4 * self.is_stale + 4 * (self.site.key in suspects) + len(uses) + writes
        return weight + is_preempted + 2 * (not self.site.in_library)


class Story:
    """That of one process, since hosts share no memory."""

    def __init__(self) -> None:
        # By key, the gaps that are open, and those whose threads have yet to use the key again.
        self.watched: dict[str, deque[Gap]] = {}
        # The latest of each sort, so that a busy loop does not push the others out.
        self._clashes: dict[tuple[Site | None, ...], Clash] = {}
        self._preempted: deque[Gap] = deque(maxlen=_MAX_TOLD)

    def open(self, thread: str, step: int, before: Iterable[Site], pending: Site | None) -> Gap:
        gap = Gap(thread, step, tuple(before), pending)
        for key in _keys(gap):
            self.watched.setdefault(key, deque(maxlen=_GAPS_PER_KEY)).append(gap)
        if pending is not None and pending.acts and _is_data(pending):
            self._preempted.append(gap)
        return gap

    def close(self, gap: Gap, step: int) -> None:
        gap.ended_at = step
        for key in _keys(gap):
            if key not in gap.clashes:
                self._unwatch(gap, key)

    def note(self, thread: str, step: int, site: Site) -> None:
        """For an access whose key is watched."""
        if not _is_data(site):
            return
        for gap in tuple(self.watched[site.key]):
            if gap.ended_at is None:
                self._intrude(gap, thread, step, site)
            elif gap.thread == thread:
                clash = gap.clashes[site.key]
                if is_same_use := clash.after is None or _leads_to(clash.after, site):
                    clash.after, clash.after_step = site, step
                if site.acts or not is_same_use:
                    self._unwatch(gap, site.key)

    def clashes(self) -> Iterable[Clash]:
        return self._clashes.values()

    def last_switches(self) -> Iterator[Evidence]:
        """For when nothing clashed, as when one thread merely came too late."""
        return (Evidence(gap.step, _departure(gap, None)) for gap in self._preempted)

    def _intrude(self, gap: Gap, thread: str, step: int, site: Site) -> None:
        if (clash := gap.clashes.get(site.key)) is not None:
            if _force(site) >= _force(clash.site):
                clash.thread, clash.step, clash.site = thread, step, site
        elif site.acts or gap.pending is not None:
            clash = gap.clashes[site.key] = Clash(gap, thread, step, site)
        if clash is not None and clash.site is site:
            sort = site, gap.pending, *gap.before[-1:]
            self._clashes.pop(sort, None)
            self._clashes[sort] = clash
            if len(self._clashes) > _CLASHES_KEPT:
                del self._clashes[next(iter(self._clashes))]

    def _unwatch(self, gap: Gap, key: str) -> None:
        if gap in (gaps := self.watched.get(key, deque())):
            gaps.remove(gap)
            if not gaps:
                del self.watched[key]


def tell(
    stories: Iterable[tuple[str, Story]], suspects: Collection[str], *, only_stale: bool = False
) -> list[Evidence]:
    """The clash that explains most, and one more if a thread acted on stale data in that too.

    Each story comes with the words that say where it happened. `suspects` are the keys that the
    failing thread used last. `only_stale` keeps only the user's own acts on stale data.
    """
    found = {clash: where for where, story in stories for clash in story.clashes()}
    if only_stale:
        found = {c: where for c, where in found.items() if c.is_stale and _is_own_change(c.site)}
    weights = {clash: clash.weight(suspects) for clash in found}
    told: dict[str, Clash] = {}
    for clash in sorted(found, key=lambda each: (weights[each], each.step), reverse=True):
        is_telling = not told or (clash.is_stale and clash.gap.pending is not None)
        if weights[clash] > 0 and is_telling and len(told) < _MAX_TOLD:
            told.setdefault(clash.site.key, clash)
    lines = (
        Evidence(step, found[clash] + text)
        for clash in told.values()
        for step, text in _lines(clash)
    )
    return sorted(dict.fromkeys(lines), key=lambda line: line.step)


def _is_own_change(site: Site) -> bool:
    """The user's code wrote it or called its method, and did not merely pass it to a function."""
    return not site.in_library and (site.action == "write" or f"{site.key}." in site.text)


def _is_data(site: Site) -> bool:
    key, text = site.key, site.text
    if not key or site.action == "sync" or text.endswith(_MEETINGS):
        return False
    # A constant that is only an argument, as in `open(PATH)`, is not changed by the call.
    is_constant = site.action == "call" and key.isupper() and f"{key}." not in text
    return not is_constant and not text.startswith(_SAFE_MODULES)


def _keys(gap: Gap) -> Iterable[str]:
    return {site.key: None for site in (*gap.before, gap.pending) if site and _is_data(site)}


def _force(site: Site) -> int:
    """A write changes something, and a call only may."""
    return site.acts + (site.action == "write")


def _leads_to(first: Site, then: Site | None) -> bool:
    """Whether `first` only fetches what `then` uses, as reading `items` does for `items.pop()`."""
    if then is None or first.action != "read" or first.line != then.line:
        return False
    return then.text != first.text and then.text.startswith(first.text)


def _lines(clash: Clash) -> Iterator[tuple[int, str]]:
    gap = clash.gap
    if (last := clash.last_use) and (clash.after or gap.pending is None):
        then = "waited" if gap.pending is None else "lost its turn"
        yield gap.step, f"{gap.thread} {_did(last)}, and then {then}"
    else:
        yield gap.step, _departure(gap, last)
    yield clash.step, f"{clash.thread} {_did(clash.site)}"
    if clash.after is not None:
        yield clash.after_step, f"{gap.thread} went on, and {_did(clash.after)}"


def _departure(gap: Gap, last: Site | None) -> str:
    """For a thread that was preempted. Without `last`, its latest write gives the setting."""
    site = gap.pending
    assert site is not None
    writes = (each for each in reversed(gap.before) if each.action == "write")
    last = last or next((each for each in writes if each.function == site.function), None)
    first = f"{_did(last)}, and " if last else ""
    about_to = f"{_INFINITIVES[site.action]} {site.text} at {site.place}"
    return f"{gap.thread} {first}lost its turn before it could {about_to}"


def _did(site: Site) -> str:
    return f"{_VERBS[site.action]} {site.text} at {site.place}"

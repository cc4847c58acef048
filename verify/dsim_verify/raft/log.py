"""One node's log, as far as its events have shown it."""

from typing import NamedTuple

from dsim_verify.values import differ, shown


class Entry(NamedTuple):
    at: int  # The index. A tuple has a method of that name.
    term: int
    value: bytes | None
    node: str
    position: int

    def conflicts_with(self, other: "Entry") -> bool:
        return self.term != other.term or differ(self.value, other.value)

    def __str__(self) -> str:
        value = "" if self.value is None else f", {shown(self.value)}"
        return f"entry {self.at} (term {self.term}{value})"


class Run:
    """Entries of one term, from `first` up to the next run.

    Runs never change, so a reference to the last one keeps the log as it is at that moment.
    """

    __slots__ = ("before", "first", "term")

    def __init__(self, first: int, term: int, before: "Run | None") -> None:
        self.first = first
        self.term = term
        self.before = before


def run_at(run: Run | None, index: int) -> Run | None:
    while run and run.first > index:
        run = run.before
    return run


class Log:
    """`entries` is a gapless stretch that ends at `last`, or is empty.

    The node holds what comes before the stretch too, but no event has shown what that is.
    """

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.last = 0
        self.last_run: Run | None = None
        # How far the log reached before the first event about it. None until that event.
        self.last_at_start: int | None = None
        self.snapshot_index = 0
        self.committed = 0

    @property
    def first(self) -> int:
        return self.last + 1 - len(self.entries)

    def may_hold(self, entry: Entry) -> bool:
        """False only if the events show that it does not."""
        held = self.entries.get(entry.at)
        return held.term == entry.term if held else entry.at <= self.last

    def append(self, entry: Entry) -> None:
        """Makes `entry` the last one."""
        if entry.at > self.last + 1 or self.last_at_start is None:
            # A gap means a snapshot that no event told of, which may have replaced everything.
            self.reset(entry.at - 1)
        elif entry.at <= self.last:
            self.truncate(entry.at)
        self.entries[entry.at] = entry
        self.last = entry.at
        if self.last_run is None or self.last_run.term != entry.term:
            self.last_run = Run(entry.at, entry.term, self.last_run)

    def truncate(self, index: int) -> None:
        """Drops `index` and all after it."""
        if self.last_at_start is None or index <= self.snapshot_index:
            self.reset(index - 1)
        elif index <= self.last:
            for dropped in range(max(index, self.first), self.last + 1):
                del self.entries[dropped]
            self.last = index - 1
            self.last_run = run_at(self.last_run, self.last)
            self.committed = min(self.committed, self.last)

    def reset(self, last: int) -> None:
        """The log ends at `last`, and nothing else is known of it."""
        if self.last_at_start is None:
            self.last_at_start = last
        self.entries.clear()
        self.last = self.committed = last
        self.last_run = None
        self.snapshot_index = min(self.snapshot_index, max(last, 0))

    def compact(self, snapshot: Entry) -> None:
        held = self.entries.get(snapshot.at)
        if snapshot.at > self.last or (held and held.term != snapshot.term):
            self.reset(snapshot.at)
        for covered in range(self.first, snapshot.at + 1):
            del self.entries[covered]
        if self.first == snapshot.at + 1:
            self.entries[snapshot.at] = snapshot
            self._restart_runs(snapshot)
        self.snapshot_index = snapshot.at
        self.committed = max(self.committed, snapshot.at)

    def _restart_runs(self, snapshot: Entry) -> None:
        later, run = [], self.last_run
        while run and run.first > snapshot.at:
            later.append(run)
            run = run.before
        self.last_run = Run(snapshot.at, snapshot.term, None)
        for run in reversed(later):
            self.last_run = Run(run.first, run.term, self.last_run)

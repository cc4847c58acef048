"""A server's log, indexed from 1 as in the paper, whose start a snapshot replaces (7)."""

from collections.abc import Iterable

from dsim.consensus.raft.messages import Entry


class Log:
    def __init__(self) -> None:
        # The last index that the snapshot covers. Of that entry only the term is kept.
        self.base = 0
        self._entries = [Entry(0, None)]

    def __getitem__(self, index: int) -> Entry:
        return self._entries[self._place(index)]

    @property
    def last_index(self) -> int:
        return self.base + len(self._entries) - 1

    @property
    def last_term(self) -> int:
        return self._entries[-1].term

    def has(self, index: int, term: int) -> bool:
        """What the snapshot covers is committed, so it matches the log of any current leader."""
        place = index - self.base
        return place <= 0 or (place < len(self._entries) and self._entries[place].term == term)

    def since(self, index: int, limit: int) -> tuple[Entry, ...]:
        place = self._place(index)
        return tuple(self._entries[place : place + limit])

    def replace_from(self, index: int, entries: Iterable[Entry]) -> None:
        self._entries[self._place(index) :] = entries

    def compact(self, index: int, term: int) -> None:
        """Drops all up to `index`, and the rest too unless it follows that entry (figure 13)."""
        rest = self._entries[self._place(index) + 1 :] if self.has(index, term) else []
        self.base, self._entries = index, [Entry(term, None), *rest]

    def _place(self, index: int) -> int:
        if index < self.base:
            raise IndexError(f"entry {index} is in the snapshot, which ends at {self.base}")
        return index - self.base

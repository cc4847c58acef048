"""A server's log, indexed from 1 as in the paper."""

from collections.abc import Iterable

from dsim.consensus.raft.messages import Entry


class Log:
    def __init__(self) -> None:
        self._entries = [Entry(0, None)]  # Index 0 matches on every server.

    def __getitem__(self, index: int) -> Entry:
        return self._entries[index]

    @property
    def last_index(self) -> int:
        return len(self._entries) - 1

    @property
    def last_term(self) -> int:
        return self._entries[-1].term

    def has(self, index: int, term: int) -> bool:
        return index < len(self._entries) and self._entries[index].term == term

    def since(self, index: int, limit: int) -> tuple[Entry, ...]:
        return tuple(self._entries[index : index + limit])

    def replace_from(self, index: int, entries: Iterable[Entry]) -> None:
        self._entries[index:] = entries

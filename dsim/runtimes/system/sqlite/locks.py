"""What the connections to one database share in memory: its locks, and the index of its WAL.

The rules are those of https://sqlite.org/lockingv3.html and https://sqlite.org/walformat.html.
"""

import ctypes
from collections import defaultdict

NONE, SHARED, RESERVED, PENDING, EXCLUSIVE = range(5)
_INDEX_UNLOCK, _INDEX_EXCLUSIVE = 1, 8


class Locks:
    def __init__(self) -> None:
        self._levels: dict[int, int] = {}

    def take(self, holder: int, wanted: int) -> bool:
        if self._levels.get(holder, NONE) >= wanted:
            return True
        others = max((level for each, level in self._levels.items() if each != holder), default=0)
        if others >= (PENDING if wanted == SHARED else RESERVED):
            return False
        # A writer that waits for readers to leave keeps new ones out.
        must_wait = wanted == EXCLUSIVE and others == SHARED
        self._levels[holder] = PENDING if must_wait else wanted
        return not must_wait

    def lower(self, holder: int, level: int) -> None:
        if level == NONE:
            self._levels.pop(holder, None)
        elif self._levels.get(holder, NONE) > level:
            self._levels[holder] = level

    def has_writer(self) -> bool:
        return any(level >= RESERVED for level in self._levels.values())


class WalIndex:
    def __init__(self) -> None:
        self.users: set[int] = set()
        self._regions: list[ctypes.Array[ctypes.c_char]] = []
        # For each lock, whether each of its holders has it exclusively.
        self._locks: defaultdict[int, dict[int, bool]] = defaultdict(dict)

    def address_of(self, region: int, size: int, *, extends: bool) -> int | None:
        while extends and len(self._regions) <= region:
            self._regions.append(ctypes.create_string_buffer(size))
        return ctypes.addressof(self._regions[region]) if region < len(self._regions) else None

    def lock(self, holder: int, first: int, count: int, flags: int) -> bool:
        locks = [self._locks[number] for number in range(first, first + count)]
        if flags & _INDEX_UNLOCK:
            for lock in locks:
                lock.pop(holder, None)
            return True
        is_exclusive = bool(flags & _INDEX_EXCLUSIVE)
        others = [held for lock in locks for each, held in lock.items() if each != holder]
        if any(others) or (others and is_exclusive):
            return False
        for lock in locks:
            lock[holder] = is_exclusive
        return True

    def leave(self, holder: int) -> None:
        self.users.discard(holder)
        for lock in self._locks.values():
            lock.pop(holder, None)
        if not self.users:
            self._regions.clear()

"""Takes addresses out of the order in which asyncio does things."""

from collections.abc import Iterable, Iterator
from typing import Any


class OrderedSet(set[Any]):
    """Stands in for `set` inside asyncio, where it also holds coroutines and plain futures."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        self._added = dict.fromkeys(items)
        super().__init__(self._added)

    def __iter__(self) -> Iterator[Any]:
        # Methods written in C change the set without a word.
        members = [item for item in self._added if item in self]
        if len(members) < len(self):
            members += [item for item in super().__iter__() if item not in self._added]
        self._added = dict.fromkeys(members)
        return iter(members)

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, self)) + "}" if self else "set()"

    def add(self, item: Any) -> None:
        self._added[item] = None
        super().add(item)

    def discard(self, item: Any) -> None:
        self._added.pop(item, None)
        super().discard(item)

    def pop(self) -> Any:
        for item in self:
            self.discard(item)
            return item
        raise KeyError("pop from an empty set")

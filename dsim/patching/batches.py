"""Makes the changes that a group made last time again, and undoes them, in a few calls into C.

What a group changes depends only on what it finds in the places that it reads. So if each of them
holds the same object as last time, the same changes are the right ones.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import call, is_
from typing import Any

from dsim.patching.copies import Site

ABSENT: Any = object()
# A holder, its key, and the value that it is to have.
Write = tuple[Any, Any, object]


class Snapshot:
    """What some places hold at the moment."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._getters = [holder.get for holder, _ in sites]
        self._keys = [key for _, key in sites]
        self._values = list(map(call, self._getters, self._keys))

    def still_holds(self) -> bool:
        return all(map(is_, map(call, self._getters, self._keys), self._values))


class Batch:
    """Writes to be made together. The caller must keep the values that they replace alive."""

    def __init__(self, writes: Iterable[Write]) -> None:
        self._calls: list[Callable[[], object]] = []
        by_dict: dict[int, tuple[dict[Any, Any], dict[Any, Any], Any]] = {}
        last = {(id(holder), key): (holder, key, value) for holder, key, value in writes}
        for holder, key, value in last.values():
            members = holder if type(holder) is dict else None
            if hasattr(holder, "dict_for"):
                members = holder.dict_for(key)
            if value is ABSENT:
                self._calls.append(partial(holder.__delitem__, key))
            elif members is None:
                self._calls.append(partial(holder.__setitem__, key, value))
            else:
                by_dict.setdefault(id(members), (members, {}, holder))[1][key] = value
        for members, values, holder in by_dict.values():
            self._calls.append(partial(members.update, values))
            if holder is not members:
                self._calls.append(holder.cache_dropper())

    def write(self) -> None:
        for each in self._calls:
            each()

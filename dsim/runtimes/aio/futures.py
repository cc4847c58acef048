"""Finds a run's futures, whoever made them, so that an exception that nobody read is not lost.

asyncio keeps no list of futures. But the garbage collector does: each new object stays in its
youngest generation until the next collection, and is looked at here just before that.
"""

import asyncio
import gc
import weakref
from typing import Any


class Futures:
    """Its references are weak, because the moment at which an object goes can change a run."""

    def __init__(self) -> None:
        self._known: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def look(self) -> None:
        young = gc.get_objects(0)
        kinds = {kind for kind in set(map(type, young)) if issubclass(kind, asyncio.Future)}
        for each in young:
            if type(each) in kinds and (not each.done() or each._log_traceback):
                self._known[id(each)] = each

    def unread_on(self, loop: object) -> list[Any]:
        return [each for each in self._known.values() if each._log_traceback and each._loop is loop]

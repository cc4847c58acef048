"""Tells the objects that were made since some moment from older ones, with no hook on their class.

The garbage collector appends each new object to the list of its youngest generation. So an object
is new if it comes after a marker in that list, or did so when a collection was about to move it.
"""

import gc
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from operator import is_not

from dsim.patching.addresses import address_hash


class Births:
    def __init__(self) -> None:
        # How many objects it has had to list, which is what the answers have cost.
        self.work = 0
        self._marker: list[object] | None = []
        # An address may outlast its object, but whatever takes it next is new as well.
        self._new: set[int] = set()

    def is_new(self, value: object) -> bool:
        address = address_hash(value)
        if address not in self._new and self._marker is not None:
            self.pause()
            self.resume()
        return address in self._new

    def pause(self) -> None:
        """Call this before a collection, and before objects are made that must count as old."""
        self._new.update(self._since_marker())
        self._marker = None

    def resume(self) -> None:
        self._marker = []

    def disown(self) -> None:
        """What was made since the last `resume` counts as old."""
        self._new.difference_update(self._since_marker())
        self.resume()

    def _since_marker(self) -> Iterator[int]:
        young = [] if self._marker is None else gc.get_objects(0)
        self.work += len(young)
        return map(address_hash, takewhile(partial(is_not, self._marker), reversed(young)))

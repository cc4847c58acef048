"""Gives the objects that a run makes a hash from the seed, so that their sets have one order.

A hash must never change, or a dict would lose its key. So an object that is older than the run
keeps its address as its hash, and one that outlives the run keeps its number until it dies.
"""

import gc
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import ref
from zlib import crc32

from dsim.patching import hash_slots
from dsim.patching.addresses import address_hash
from dsim.patching.births import Births
from dsim.patching.copies import members_of
from dsim.patching.current import ActiveRun, current
from dsim.patching.imports import around_library_imports, is_importing_library
from dsim.patching.lingering import undo_soon
from dsim.patching.patcher import Group

# When telling new objects from old has cost this much, listing all the old ones is cheaper.
_MAX_WORK = 3_000_000
# Python 3.12 freezes a few objects itself. `gc.freeze()` hides many more from that list.
_FROZEN_AT_START = 1_000


class _Entry(ref[Any]):
    __slots__ = ("key", "kind")
    key: int
    kind: int


class _Hashes:
    """All is keyed by id, since to key it by the object would be to ask for its hash."""

    def __init__(self) -> None:
        self.known: dict[int, int] = {}
        self.counts: dict[ActiveRun, Counter[str]] = {}
        self._births: Births | None = None
        self._knows_all_old = self._is_collecting = False
        self._watched: dict[int, _Entry] = {}
        self._dead: list[_Entry] = []
        # Objects that allow no weak reference are kept for the run, so that none takes their id.
        self._held: list[object] = []
        # After it their death cannot be seen. These are their numbers, by the id of their class.
        self._left: dict[int, tuple[object, dict[int, int]]] = {}
        self._by_address: set[int] = set()
        # How many modules there were when all classes were made to call the stand-in, if they do.
        self._modules_at_look_up: int | None = None

    def first_hash(self, value: object) -> int:
        kind, births = type(value), self._births
        if not hash_slots.is_numbered(kind):
            return address_hash(value)
        left = self._left.get(id(kind))
        number = left[1].get(id(value)) if left else None
        if births is None:
            return address_hash(value) if number is None else number
        if births.work > _MAX_WORK and not self._knows_all_old:
            self._list_old(births)
            return _hash(value)
        if self._knows_all_old or births.is_new(value):
            if left:
                left[1].pop(id(value), None)
            number = self._next_number(kind)
        return self._keep(value, number)

    def _next_number(self, kind: type) -> int | None:
        run = current.run
        if run not in self.counts or is_importing_library():
            return None
        # Each class has a count of its own, so that a library's cache moves no other's.
        counts, name = self.counts[run], kind.__qualname__
        counts[name] += 1
        return hash((run.sim.choices.seed, crc32(name.encode()), counts[name]))

    def _keep(self, value: object, number: int | None) -> int:
        key = id(value)
        if number is None:
            self._by_address.add(key)
        try:
            entry = self._watched[key] = _Entry(value, self._on_death)
            entry.key, entry.kind = key, id(type(value))
        except TypeError:
            self._held.append(value)
        return self.known.setdefault(key, address_hash(value) if number is None else number)

    def _list_old(self, births: Births) -> None:
        births.work = 0
        if self._is_collecting or gc.get_freeze_count() > _FROZEN_AT_START:
            return
        births.pause()
        for value in gc.get_objects():
            is_unknown = hash_slots.is_numbered(type(value)) and id(value) not in self.known
            if is_unknown and not births.is_new(value):
                left = self._left.get(id(type(value)))
                self._keep(value, left[1].get(id(value)) if left else None)
        self._knows_all_old = True

    def _on_death(self, entry: _Entry) -> None:
        # The collector clears weak references first. Finalizers may still ask for the hash.
        if self._is_collecting:
            self._dead.append(entry)
        elif self._watched.get(entry.key) is entry:
            self._forget(entry.key)
            self._leave_if_done()

    def _forget(self, key: int) -> None:
        self._watched.pop(key, None)
        self.known.pop(key, None)
        self._by_address.discard(key)

    def _on_collection(self, phase: str, _: object) -> None:
        self._is_collecting = phase == "start"
        if self._births and not self._knows_all_old:
            if self._is_collecting:
                self._births.pause()
            else:
                self._births.resume()
        while self._dead and not self._is_collecting:
            self._on_death(self._dead.pop())

    @contextmanager
    def _importing(self) -> Iterator[None]:
        """What a library makes on import is old in every later run, so it is in this one too."""
        if (births := self._births) is None or self._knows_all_old:
            yield
            return
        births.pause()
        births.resume()
        try:
            yield
        finally:
            births.disown()

    @contextmanager
    def numbering(self) -> Iterator[None]:
        self._births, self._knows_all_old = Births(), False
        if self._on_collection not in gc.callbacks:
            gc.callbacks.append(self._on_collection)
        if object.__hash__ is not _hash:
            members_of(object)["__hash__"] = _hash
        # Only a compiled class, which comes with an import, can have missed the stand-in.
        if self._modules_at_look_up != len(sys.modules):
            hash_slots.look_up_hashes()
            self._modules_at_look_up = len(sys.modules)
        around_library_imports.append(self._importing)
        try:
            yield
        finally:
            around_library_imports.remove(self._importing)
            self._finish()

    def _finish(self) -> None:
        held, self._held = self._held, []
        for value in held:
            if id(value) not in self._by_address:
                self._numbers_left(type(value))[id(value)] = self.known[id(value)]
        self._births = None
        for key in [*self._by_address, *map(id, held)]:
            self._forget(key)
        undo_soon(self._restore_classes)

    def _restore_classes(self) -> None:
        if self._births:
            return
        self._modules_at_look_up = None
        hash_slots.hash_by_address(self._left.keys() | {e.kind for e in [*self._watched.values()]})
        self._leave_if_done()

    def _numbers_left(self, kind: type) -> dict[int, int]:
        def drop(_: object) -> None:
            del self._left[key]
            self._leave_if_done()

        if (key := id(kind)) not in self._left:
            self._left[key] = ref(kind, drop), {}
        return self._left[key][1]

    def _leave_if_done(self) -> None:
        is_needed = self._births or self._watched or self._left or self._modules_at_look_up
        if not is_needed and object.__hash__ is _hash:
            members_of(object)["__hash__"] = address_hash
            hash_slots.hash_by_address(())
            gc.callbacks.remove(self._on_collection)
            self._is_collecting = False


_hashes = _Hashes()


def _hash(value: object, /, *, _known: Any = _hashes.known.get, _all: Any = _hashes) -> int:
    # Its defaults keep it working while the interpreter shuts down.
    number: int = _known(id(value)) or _all.first_hash(value)
    return number


_HASHES = Group("hashes", tuple, setting=_hashes.numbering)


def hash_by_seed(run: ActiveRun) -> None:
    """From now until the run is over. The garbage collector must be off."""
    if hash_slots.IS_SUPPORTED and run not in _hashes.counts:
        _hashes.counts[run] = Counter()
        run.scope.callback(_hashes.counts.pop, run)
        run.switch_on(_HASHES)

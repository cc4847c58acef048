"""Puts groups of stand-ins in place for as long as any run, in any thread, needs them."""

from _thread import RLock
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, wraps
from types import ClassMethodDescriptorType
from typing import Any

from dsim.patching.batches import ABSENT, Batch, Snapshot
from dsim.patching.copies import Copies, Globals, Site, followed_by_any, identity, members_of
from dsim.patching.current import current, suspended

# These are bound now, so that they stay real when locks are patched.
_lock = RLock()
_acquire, _release = _lock.acquire, _lock.release
# What each stand-in whose copies are followed stands for, by its id.
_reals: dict[int, object] = {}
# An id means one object only while that object lives.
_kept: list[object] = []
# A holder, its key, what was there before, and the patch. A tuple, since a run makes hundreds.
_Change = tuple[Any, Any, object, "Patch"]
_applied: dict["Group", list[_Change]] = {}


class Patch:
    """Replaces the attribute `name` of a module, a class or a type written in C.

    With `copies`, it replaces the real object wherever modules have kept it, and nothing but the
    real object: a mock that the user has put there stays.
    """

    def __init__(self, home: object, name: str, stand_in: object, *, copies: bool = False) -> None:
        self.members, self.name = members_of(home), name
        self.stand_in, self.copies = stand_in, copies
        # What was there when the patch was last applied, for a stand-in that passes calls on.
        self.displaced: Any = self.members.get(name, ABSENT)
        self.real: Any = _reals.get(id(self.displaced), self.displaced)


def real_of(function: Any) -> Any:
    """What a stand-in whose copies are followed stands for. Anything else stands for itself."""
    return _reals.get(id(function), function)


def during_runs(
    home: object, name: str, simulated: Callable[..., object], *, copies: bool = True
) -> Patch:
    """Calls `simulated(run, ...)` in a thread that has a run, and the real function elsewhere."""
    found = vars(home)[name]
    real = _reals.get(id(found), found)
    function: Any = real.__func__ if isinstance(real, classmethod) else real

    @wraps(function)
    def either(*arguments: Any, **keywords: Any) -> Any:
        run = current.run
        if run is None:
            return function(*arguments, **keywords)
        return simulated(run, *arguments, **keywords)

    stand_in: object = either
    if isinstance(real, classmethod | ClassMethodDescriptorType):
        stand_in = classmethod(either)
    elif isinstance(real, staticmethod) or not isinstance(home, type):
        # A class that keeps the real function as an attribute counts on its not becoming a method.
        stand_in = staticmethod(either)
    return Patch(home, name, stand_in, copies=copies)


class _Routine:
    """What a group found and changed when it was applied. It is made right after that."""

    def __init__(self, sites: list[Site], found: Snapshot, changes: list[_Change]) -> None:
        self.sites, self.found, self.changes = sites, found, tuple(changes)
        self.left = Snapshot([(holder, key) for holder, key, _, _ in changes])
        self.displaced: list[tuple[Patch, object]] = []

    @cached_property
    def apply(self) -> Batch:
        return Batch((holder, key, patch.stand_in) for holder, key, _, patch in self.changes)

    @cached_property
    def undo(self) -> Batch:
        return Batch(change[:3] for change in reversed(self.changes))


class Group:
    """Patches that go together. `with group:` applies them, and the last user to leave undoes them.

    `build` is called once, at the first use. `setting` is for a change that is not an attribute.
    Copies are followed in the user's modules, in the globals of libraries (`inside_libraries` adds
    their classes and default arguments), and in the standard modules that `also_in` names.
    Where two groups patch one name, the one that was applied later wins, unless it is `beneath`
    the other. That is for a group of guards, which pass the calls that they allow to `displaced`.
    """

    def __init__(
        self,
        name: str,
        build: Callable[[], Iterable[Patch]],
        *,
        setting: Callable[[], AbstractContextManager[object]] = nullcontext,
        also_in: Container[str] = (),
        inside_libraries: bool = False,
        beneath: "Group | None" = None,
    ) -> None:
        self.name = name
        self._beneath = beneath
        self._build, self._setting = build, setting
        self._patches: list[Patch] | None = None
        # The patches whose copies are followed, by the ids of the real object and the stand-in.
        self._followed: dict[int, Patch] = {}
        self._copies = Copies(self._followed, also_in, inside_libraries)
        self._inside_libraries = inside_libraries
        self._routine: _Routine | None = None
        # Whether its changes begin with those of the routine, which is being used again.
        self._is_repeating = False
        self._users = 0
        self._sites_at_start: list[Site] = []

    def __repr__(self) -> str:
        return f"<patches of {self.name}>"

    def __enter__(self) -> None:
        self.enter()

    def enter(self, also: Globals | None = None) -> None:
        _acquire()
        self._users += 1
        try:
            if self._users == 1 and self._beneath and self._beneath in _applied:
                self._apply_beneath(self._beneath)
            elif self._users == 1:
                self._apply()
            elif self._followed and self._copies.search_new_modules():
                self._follow(self._copies.sites)
            if self._followed and also:
                deeply = self._inside_libraries
                self._follow(self._copies.within(also.names) if deeply else also.copies())
        except BaseException:
            self.leave()
            raise
        finally:
            _release()

    def leave(self, *_: object) -> None:
        _acquire()
        try:
            self._users -= 1
            if not self._users and self in _applied:
                self._undo()
        finally:
            _release()

    __exit__ = leave

    def _apply_beneath(self, guards: "Group") -> None:
        """A guard that stayed in place would be taken for the real function, or for a mock."""
        guards._undo()  # noqa: SLF001
        try:
            self._apply()
        finally:
            guards._apply()  # noqa: SLF001

    def _apply(self) -> None:
        if self._patches is None:
            with suspended():
                self._patches = list(self._build())
            for patch in self._patches:
                if patch.copies:
                    _kept.append(patch.stand_in)
                    _reals[id(patch.stand_in)] = patch.real
                    self._followed[id(patch.real)] = patch
            for stand_in, real in _reals.items():
                if id(real) in self._followed:
                    self._followed[stand_in] = self._followed[id(real)]
            followed_by_any.update(self._followed)
        self._entered_setting = self._setting()
        self._entered_setting.__enter__()
        _applied[self], self._is_repeating = [], False
        if self._followed:
            self._copies.search_new_modules()
        sites = self._sites_at_start = self._copies.sites
        routine = self._routine
        if routine and routine.sites is sites and routine.found.still_holds():
            _applied[self] += routine.changes
            for patch, before in routine.displaced:
                patch.displaced = before
            routine.apply.write()
            self._is_repeating = True
        else:
            self._apply_one_by_one(self._patches, sites)

    def _apply_one_by_one(self, patches: list[Patch], sites: list[Site]) -> None:
        found = Snapshot([*((patch.members, patch.name) for patch in patches), *sites])
        changes = _applied[self]
        for patch in patches:
            members, name = patch.members, patch.name
            before = members.get(name, ABSENT)
            is_mock = patch.copies and _reals.get(id(before), before) is not patch.real
            if before is not patch.stand_in and not is_mock:
                changes.append((members, name, before, patch))
                patch.displaced, members[name] = before, patch.stand_in
        displaced = [(patch, before) for _, _, before, patch in changes]
        self._follow(sites)
        self._routine = _Routine(sites, found, changes)
        self._routine.displaced = displaced

    def _follow(self, sites: list[Site]) -> None:
        for holder, key in sites:
            before = holder.get(key)
            patch = self._followed.get(identity(real_of(before)))
            if patch and before is not patch.stand_in:
                _applied[self].append((holder, key, before, patch))
                holder[key] = patch.stand_in

    def _undo(self) -> None:
        changes, routine = _applied.pop(self), self._routine
        if routine and self._is_repeating and routine.left.still_holds():
            self._undo_one_by_one(changes[len(routine.changes) :])
            routine.undo.write()
        else:
            self._undo_one_by_one(changes)
        if self._followed:
            self._restore_new_copies()
        self._entered_setting.__exit__(None, None, None)

    def _undo_one_by_one(self, changes: list[_Change]) -> None:
        for holder, key, before, patch in reversed(changes):
            if holder.get(key) is not patch.stand_in:
                _hand_over(patch.stand_in, before)
                # What the user has put in a copy's place stays. A wrapper around any other
                # stand-in must go, or the two would call each other in the next run.
                if patch.copies or holder.get(key) is None or _is_stand_in(holder.get(key)):
                    continue
            if before is ABSENT:
                del holder[key]
            else:
                holder[key] = before

    def _restore_new_copies(self) -> None:
        """A module that was imported meanwhile has copied stand-ins, and gets the real objects."""
        self._copies.search_new_modules()
        if self._copies.sites is self._sites_at_start:
            return
        for holder, key in self._copies.sites:
            held = holder.get(key)
            if (patch := self._followed.get(id(held))) and held is patch.stand_in:
                holder[key] = patch.real


def _hand_over(stand_in: object, before: object) -> None:
    """A group that has covered `stand_in` will put back what was there before it."""
    for group, changes in _applied.items():
        for position, (holder, key, covered, patch) in enumerate(changes):
            if covered is stand_in:
                changes[position], patch.displaced = (holder, key, before, patch), before
                group._is_repeating = False  # noqa: SLF001


def _is_stand_in(value: object) -> bool:
    return any(patch.stand_in is value for each in _applied.values() for *_, patch in each)

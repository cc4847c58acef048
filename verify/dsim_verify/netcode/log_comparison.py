"""Finds every way in which two peers' logs of one frame differ.

Unlike a run's events, a log has been through a printer, and its entities have ids.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

import orjson

from dsim_traces.big_integers import may_have_big_integer
from dsim_traces.frame_lines import not_finite
from dsim_traces.frame_names import ENTITY_IDS, OTHER_IDS, plain
from dsim_traces.frame_table import cell_value
from dsim_traces.steps import Json
from dsim_verify.netcode.checksums import checksums_differ
from dsim_verify.netcode.confirmed_frames import Claim
from dsim_verify.netcode.floats import is_one_float32
from dsim_verify.netcode.states import ABSENT, Path

_IDS = ("id", *ENTITY_IDS, *OTHER_IDS)
_COUNT = re.compile(r"0|[1-9][0-9]{0,30}")
_NUMBERS = (int, float)
_PRINTING = (
    "numbers that are one float32 printed in two ways were taken as equal. "
    "If the game uses doubles, give --tolerance 0"
)
_TOLERATED = "floats differ within the tolerance. The checksums of such frames were not compared"
_CUT = "a last frame that is cut off, as by a crash, was compared only as far as it goes"


@dataclass(frozen=True, slots=True)
class Change:
    """A value that differs, an entity that one side lacks, or a list in another order."""

    kind: Literal["value", "missing", "order"]
    # By index in the first side's lists, where it has the entity.
    path: Path
    # The same for people, with entities named by id.
    place: str
    values: tuple[Json, Json]
    # For a missing entity: whether it comes after all that the other side has.
    is_trailing: bool = False

    @property
    def gap(self) -> float | None:
        one, other = self.values
        if type(one) not in _NUMBERS or type(other) not in _NUMBERS:
            return None
        return float(abs(one - other)) if max(abs(one), abs(other)) < 1e307 else None


@dataclass(slots=True)
class Comparison:
    # None allows only for how a float32 is printed, and 0 allows nothing.
    tolerance: float | None = None
    ignored: frozenset[str] = frozenset()
    any_order: bool = False
    # What was let pass, for the user to know.
    allowances: dict[str, None] = field(default_factory=dict)
    _tolerated: int = 0

    def results_differ(self, one: Claim, other: Claim) -> bool:
        before = self._tolerated
        if any(self.changes(one, other)):
            return True
        if self._tolerated > before or not checksums_differ(one.checksum, other.checksum):
            return False
        for cut, whole in ((one, other), (other, one)):
            is_cut = cut.cut and whole.cut is None and cut.checksum == cut.cut
            if is_cut and str(whole.checksum).startswith(str(cut.cut)):
                self.allowances[_CUT] = None
                return False
        return True

    def inputs_differ(self, one: Claim, other: Claim) -> bool:
        return any(self.between(one.inputs, other.inputs, "inputs"))

    def changes(self, one: Claim, other: Claim, *, exact: bool = False) -> Iterator[Change]:
        for change in self.between(one.state, other.state, exact=exact):
            if _is_lost(change, 0, one, other) or _is_lost(change, 1, other, one):
                self.allowances[_CUT] = None
            elif one.columns != other.columns and (name := _lone_column(change, one, other)):
                self.allowances[f"only one log has the column {name}, so it was not compared"] = (
                    None
                )
            else:
                yield change

    def between(
        self, one: bytes | None, other: bytes | None, name: str = "", *, exact: bool = False
    ) -> Iterator[Change]:
        """`exact` tells 0.0 from -0.0, and one print of a float32 from another."""
        if one == other or one is None or other is None:
            return
        # A stack, since a state may be nested deeper than Python recurses.
        stack: list[tuple[Path, str, Json, Json]] = [((), name, _loaded(one), _loaded(other))]
        while stack:
            path, place, ours, theirs = stack.pop()
            inner: list[tuple[Path, str, Json, Json]] = []
            if type(ours) is type(theirs) is dict:
                if ours.keys() != theirs.keys():
                    theirs = _spelled_like(ours, theirs)
                for key in sorted(ours.keys() | theirs.keys()):
                    if not self.ignored or plain(key) not in self.ignored:
                        pair = ours.get(key, ABSENT), theirs.get(key, ABSENT)
                        inner.append(((*path, key), f"{place}.{key}" if place else key, *pair))
            elif type(ours) is type(theirs) is list and (found := _by_id(ours, theirs)):
                label, left, right = found
                shared = [entity for entity in left if entity in right]
                for side, (has, lacks) in enumerate(((left, right), (right, left))):
                    for entity, at in has.items():
                        if entity not in lacks:
                            values = (ABSENT, theirs[at]) if side else (ours[at], ABSENT)
                            where = f"{place}[{label}={entity}]"
                            yield Change("missing", (*path, at), where, values, at >= len(lacks))
                order = [entity for entity in right if entity in left]
                if order != shared and not self.any_order:
                    yield Change("order", path, place, (shared, order))
                for entity in shared:
                    pair = ours[left[entity]], theirs[right[entity]]
                    inner.append(((*path, left[entity]), f"{place}[{label}={entity}]", *pair))
            elif type(ours) is type(theirs) is list:
                for at, pair in enumerate(zip_longest(ours, theirs, fillvalue=ABSENT)):
                    inner.append(((*path, at), f"{place}[{at}]", *pair))
            elif not self._same(ours, theirs, exact):
                yield Change("value", path, place, (ours, theirs))
            stack += reversed(inner)

    def _same(self, one: Json, other: Json, exact: bool) -> bool:
        kinds = type(one), type(other)
        if kinds == (str, str):
            return bool(one == other or (not_finite(one) or 0) == not_finite(other))
        if str in kinds:  # Some loggers quote numbers.
            one, other = (cell_value(each) if type(each) is str else each for each in (one, other))
            kinds = type(one), type(other)
            if kinds[0] not in _NUMBERS:
                return False
        if kinds[0] not in _NUMBERS or kinds[1] not in _NUMBERS or float not in kinds:
            return kinds[0] is kinds[1] and bool(one == other)
        if one == other:
            return not (exact and kinds[0] is kinds[1] and repr(one) != repr(other))
        if exact or self.tolerance == 0 or max(abs(one), abs(other)) > 1e307:
            return False
        if self.tolerance and abs(one - other) <= self.tolerance:
            self._tolerated += 1
            self.allowances[_TOLERATED] = None
            return True
        if is_same := is_one_float32(one, other):
            self.allowances[_PRINTING] = None
        return is_same


def _loaded(text: bytes) -> Json:
    """orjson is quicker, but rounds an integer past 64 bits and stops at deep nesting."""
    if not may_have_big_integer(text):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    return json.loads(text)


def _is_lost(change: Change, side: int, claim: Claim, other: Claim) -> bool:
    """Whether the change is only what the end of this side's file would have held."""
    if claim.cut is None or other.cut is not None:
        return False
    ours, theirs = change.values[side], change.values[1 - side]
    if change.kind == "missing":
        return ours is ABSENT and change.is_trailing
    return bool(claim.cut) and ours == cell_value(claim.cut) and str(theirs).startswith(claim.cut)


def _lone_column(change: Change, one: Claim, other: Claim) -> str | None:
    """Tables with no column in common differ, or nothing of them would have been compared."""
    ours, theirs = ({_folded(name) for name in claim.columns} for claim in (one, other))
    name = str(change.path[-1]) if change.path else ""
    is_lone = ours & theirs and ABSENT in change.values and _folded(name) in ours ^ theirs
    return name if is_lone else None


def _spelled_like(ours: dict[str, Json], theirs: dict[str, Json]) -> dict[str, Json]:
    """C# writes PosX where Rust writes pos_x."""
    spellings = {_folded(key): key for key in ours if key not in theirs}
    renamed = {
        key if key in ours else spellings.get(_folded(key), key): value
        for key, value in theirs.items()
    }
    return renamed if len(renamed) == len(theirs) else theirs


def _folded(key: str) -> str:
    return key.replace("_", "").lower()


def _by_id(
    ours: list[Json], theirs: list[Json]
) -> tuple[str, dict[Json, int], dict[Json, int]] | None:
    """The name of the id, and each side's index for each id, if both are lists of entities."""
    first = (ours or theirs or [None])[0]
    if type(first) is not dict:
        return None
    names = {plain(key): key for key in first}
    for name in _IDS:
        if name in names:
            left, right = _indexes(ours, name), _indexes(theirs, name)
            if left is not None and right is not None:
                return names[name], left, right
    return None


def _indexes(entities: list[Json], name: str) -> dict[Json, int] | None:
    indexes: dict[Json, int] = {}
    key = ""
    for at, entity in enumerate(entities):
        if type(entity) is not dict:
            return None
        if key not in entity:
            key = next((each for each in entity if plain(each) == name), "")
        if type(value := entity.get(key)) is str and _COUNT.fullmatch(value):
            value = int(value)
        if type(value) not in (int, str, float) or value in indexes:
            return None
        indexes[value] = at
    return indexes

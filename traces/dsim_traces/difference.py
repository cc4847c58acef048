"""Finds the first step at which two runs part, and the fields in which it differs."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import zip_longest

from dsim_traces.chain import canonical
from dsim_traces.reader import TraceReader
from dsim_traces.steps import Json, Step


class Missing(Enum):
    """Stands for a field that one side lacks, which is not the same as a null."""

    ABSENT = "absent"


ABSENT = Missing.ABSENT


@dataclass(frozen=True, slots=True)
class Difference:
    """The first step that two runs do not share. A side is None if that run had ended."""

    step: int
    left: Step | None
    right: Step | None


@dataclass(frozen=True, slots=True)
class Field:
    """A value that differs, at a path such as `effects[0].payload.term`."""

    path: str
    left: Json
    right: Json


def first_difference(left: TraceReader, right: TraceReader) -> Difference | None:
    """Reads both traces to their ends, so that damage further on is never taken for a result."""
    difference = None
    for number, (ours, theirs) in enumerate(zip_longest(left.bodies(), right.bodies()), 1):
        if difference is None and ours != theirs:
            difference = Difference(
                number,
                None if ours is None else left.parse(ours),
                None if theirs is None else right.parse(theirs),
            )
    return difference


def differing_fields(left: Json, right: Json, path: str = "") -> Iterator[Field]:
    """Compares as the hash does: 1, 1.0 and true are three values."""
    if isinstance(left, dict) and isinstance(right, dict) and _shape(left) == _shape(right):
        for key in {**left, **right}:
            yield from differing_fields(
                left.get(key, ABSENT), right.get(key, ABSENT), _member_path(path, key)
            )
    elif isinstance(left, list | tuple) and isinstance(right, list | tuple):
        for index, (ours, theirs) in enumerate(zip_longest(left, right, fillvalue=ABSENT)):
            yield from differing_fields(ours, theirs, f"{path}[{index}]")
    elif left is ABSENT or right is ABSENT or canonical(left) != canonical(right):
        yield Field(path, left, right)


def _shape(members: dict[str, Json]) -> object:
    """Values of two types, and tagged scalars, read better whole than member by member."""
    tags = {key: value for key, value in members.items() if key.startswith("$")}
    return "tuple" if "$tuple" in tags else tags


def _member_path(path: str, key: str) -> str:
    if key == "$tuple":
        return path
    if not key.isidentifier():
        return f"{path}[{canonical(key).decode()}]"
    return f"{path}.{key}" if path else key

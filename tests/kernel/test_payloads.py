import math
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from enum import IntEnum
from uuid import UUID

import orjson
import pytest

import dsim
from dsim.kernel.payloads import capture

Point = namedtuple("Point", "x y")


class Colour(IntEnum):
    RED = 1


@dataclass(frozen=True)
class Box:
    item: object


VALUES = [
    *(None, math.nan, math.inf, -math.inf, True, 1, 1.0, "1", Colour.RED, 0.0, -0.0),
    *(2**64, 2**64 + 1, str(2**64), b"a", "61", "\u2028", [], (), {}),
    *([1, 2], (1, 2), Point(1, 2), {"x": 1, "y": 2}, {"$tuple": [1, 2]}, {1: 2}, {"1": 2}),
    *(Box(1), Box(True), Box([1]), Box((1,)), {"item": 1}, {"$": "Box", "item": 1}),
]


def hash_of(value):
    return dsim.run(lambda sim: sim.emit("saw", value=value)).hash


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_a_copy_has_the_same_value_and_types(value):
    encoded, copy = capture(value)
    assert repr(copy) == repr(value)
    assert orjson.loads(orjson.dumps(encoded)) == encoded


def test_values_that_json_confuses_hash_differently():
    assert len({hash_of(value) for value in VALUES}) == len(VALUES)


def test_the_order_of_string_keys_is_not_hashed():
    assert hash_of({"a": 1, "b": 2}) == hash_of({"b": 2, "a": 1})


def test_the_text_of_floats_never_changes():
    assert orjson.dumps(capture([1e16, 0.1, 1.0, 1e-7])[0]) == b"[1e+16,0.1,1.0,1e-7]"


def test_a_later_change_reaches_neither_the_record_nor_the_copy():
    inner = [1]
    taken = capture({"a": (inner,), "b": Box(inner), "c": Point(inner, 0)})
    before = repr(taken)
    inner.append(2)
    assert repr(taken) == before


@pytest.mark.parametrize("value", [{1}, object(), UUID(int=1), OrderedDict(), 1j])
def test_other_types_are_refused_by_name(value):
    with pytest.raises(TypeError, match=type(value).__name__):
        capture({"nested": [value]})


def test_a_value_that_holds_itself_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(ValueError, match="holds itself"):
        capture(loop)


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(UnicodeEncodeError):
        capture({"text": "\ud800"})

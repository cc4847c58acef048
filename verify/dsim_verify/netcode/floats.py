"""Compares floats that are known only by how a log printed them."""

import math
import struct
from decimal import Decimal


def float32_of(number: float) -> float | None:
    """The 32-bit float of which this is a rounding to some number of digits, if there is one.

    Lying near a float32 is not enough, since every double does. All its digits must be right.
    """
    try:
        single: float = struct.unpack("f", struct.pack("f", number))[0]
    except (OverflowError, struct.error):
        return None
    if single == number:
        return single
    if not math.isfinite(single):
        return None
    printed = Decimal(repr(number)).normalize()
    half_digit = Decimal(5).scaleb(int(printed.as_tuple().exponent) - 1)
    return single if abs(printed - Decimal(single)) <= half_digit else None


def is_one_float32(one: float, other: float) -> bool:
    single = float32_of(one)
    return single is not None and single == float32_of(other)


def distance(one: float, other: float) -> tuple[int, int]:
    """How many units in the last place lie between two floats, and the floats' width in bits."""
    ours, theirs = float32_of(one), float32_of(other)
    if ours is None or theirs is None or ours == theirs:
        return abs(_rank(one, "d") - _rank(other, "d")), 64
    return abs(_rank(ours, "f") - _rank(theirs, "f")), 32


def _rank(number: float, code: str) -> int:
    """Floats of one sign are in the order of their bits."""
    size = int.from_bytes(struct.pack(f">{code}", abs(number)))
    return -size if number < 0 else size

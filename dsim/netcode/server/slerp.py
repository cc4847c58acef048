"""Spherical interpolation of rotations, from operations that IEEE 754 defines exactly.

The C library's sine and arc cosine differ in the last bit between processors (see
dsim.kernel.arithmetic), so both are worked out here.
"""

import math
from collections.abc import Sequence


def slerp(start: Sequence[float], end: Sequence[float], share: float) -> list[float]:
    """Turns from one unit quaternion to the other the short way, at a steady rate.

    A share above 1 keeps turning past `end`.
    """
    cosine = math.fsum(a * b for a, b in zip(start, end, strict=True))
    if cosine < 0:  # q and -q are the same rotation.
        cosine, end = -cosine, [-b for b in end]
    # With `across` at right angles to `start`, the path is start cos(x) + across sin(x) / |across|.
    across = [b - cosine * a for a, b in zip(start, end, strict=True)]
    sine = math.sqrt(math.fsum(c * c for c in across))
    if sine < 1e-12:
        return list(start)
    along, aside = _cosine_and_sine(share * _angle(cosine, sine))
    return [a * along + c * aside / sine for a, c in zip(start, across, strict=True)]


def _angle(cosine: float, sine: float) -> float:
    """For the first quadrant. An eighth of the angle is small enough for the series of atan."""
    tangent = sine / (math.sqrt(cosine * cosine + sine * sine) + cosine)
    for _ in range(2):
        tangent /= 1 + math.sqrt(1 + tangent * tangent)
    series = 0.0
    for odd in range(19, 0, -2):
        series = 1 / odd - series * tangent * tangent
    return 8 * tangent * series


def _cosine_and_sine(angle: float) -> tuple[float, float]:
    angle -= math.tau * round(angle / math.tau)
    square = angle * angle / 16
    cosine = sine = 1.0
    for even in range(14, 0, -2):
        cosine = 1 - cosine * square / (even * (even - 1))
        sine = 1 - sine * square / (even * (even + 1))
    sine *= angle / 4
    for _ in range(2):
        cosine, sine = cosine * cosine - sine * sine, 2 * cosine * sine
    return cosine, sine

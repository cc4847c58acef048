"""Quaternions, as (x, y, z, w), from operations that IEEE 754 defines exactly.

The C library's sine and cosine differ in the last bit between systems, which would change a run.
"""

import math
from collections.abc import Sequence

Quaternion = tuple[float, float, float, float]


def quaternion(rotation: Sequence[float]) -> Quaternion:
    """From a quaternion of any length, or from degrees about the world's x, then y, then z."""
    if len(rotation) == 4:
        x, y, z, w = unit(rotation)
        return x, y, z, w
    (sx, cx), (sy, cy), (sz, cz) = (sine_and_cosine(degrees / 2) for degrees in rotation)
    return product((0, 0, sz, cz), product((0, sy, 0, cy), (sx, 0, 0, cx)))


def sine_and_cosine(degrees: float) -> tuple[float, float]:
    quarters = round(degrees / 90)
    angle = (degrees - 90 * quarters) * (math.pi / 180)
    sine = cosine = 1.0
    for term in range(18, 0, -2):  # Taylor's series, for an angle of at most 45 degrees.
        sine = 1 - sine * angle * angle / (term * (term + 1))
        cosine = 1 - cosine * angle * angle / (term * (term - 1))
    sine *= angle
    return ((sine, cosine), (cosine, -sine), (-sine, -cosine), (-cosine, sine))[quarters % 4]


def unit(vector: Sequence[float]) -> list[float]:
    length = math.sqrt(math.fsum(part * part for part in vector))
    return [part / length for part in vector]


def product(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, and then `a`."""
    (ax, ay, az, aw), (bx, by, bz, bw) = a, b
    return (
        aw * bx + ax * bw + ay * bz - az * by,
        aw * by - ax * bz + ay * bw + az * bx,
        aw * bz + ax * by - ay * bx + az * bw,
        aw * bw - ax * bx - ay * by - az * bz,
    )


def inverse(rotation: Quaternion) -> Quaternion:
    x, y, z, w = rotation
    return -x, -y, -z, w


def rotated(rotation: Quaternion, vector: Sequence[float]) -> Sequence[float]:
    x, y, z = vector
    return product(product(rotation, (x, y, z, 0.0)), inverse(rotation))[:3]

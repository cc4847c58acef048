"""log and exp from operations that IEEE 754 defines exactly.

The C library's versions differ in the last bit between processors, which would change a run.
"""

import math

_LN2_HIGH = 0.6931471803691238  # Its low bits are zero, so small multiples of it are exact.
_LN2_LOW = 1.9082149292705877e-10


def log(x: float) -> float:
    mantissa, exponent = math.frexp(x)
    if mantissa < 0.7071067811865476:
        mantissa, exponent = 2 * mantissa, exponent - 1
    # log(m) = 2 (s + s^3/3 + s^5/5 + ...), where s = (m - 1) / (m + 1) and |s| < 0.172.
    s = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for odd in range(23, 0, -2):
        series = series * s * s + 1 / odd
    return exponent * _LN2_HIGH + (2 * s * series + exponent * _LN2_LOW)


def exp(x: float) -> float:
    twos = round(x / _LN2_HIGH)
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    series = 1.0
    for term in range(16, 0, -1):
        series = 1 + series * rest / term
    return math.ldexp(series, twos)

"""Compares checksums that programs in different languages have spelled differently."""

import re

Checksum = str | int | float

_HEX = re.compile(r"(0x)?([0-9a-f]{1,256})", re.IGNORECASE)
_DECIMAL = re.compile(r"-?[0-9]{1,256}")


def checksums_differ(one: Checksum | None, other: Checksum | None) -> bool:
    """One that was left out differs from none."""
    if one == other or one is None or other is None:
        return False
    # Digits in quotes may be hex or decimal. Beside other bare hex text, they are read as it is.
    decimal = not (_is_bare_hex(one) and _is_bare_hex(other))
    return _readings(one, decimal).isdisjoint(_readings(other, decimal))


def _is_bare_hex(checksum: Checksum) -> bool:
    found = isinstance(checksum, str) and _HEX.fullmatch(checksum.strip())
    return bool(found and not found[1])


def _readings(checksum: Checksum, decimal: bool) -> set[Checksum]:
    if not isinstance(checksum, str):
        return _unsigned(checksum)
    text = checksum.strip()
    readings: set[Checksum] = {text}
    if found := _HEX.fullmatch(text):
        readings.add(int(found[2], 16))
    if decimal and _DECIMAL.fullmatch(text):
        readings |= _unsigned(int(text))
    return readings


def _unsigned(number: float) -> set[Checksum]:
    """Java and C# print the same bits as a negative number."""
    widths = (32, 64) if isinstance(number, int) else ()
    return {number, *(number + (1 << bits) for bits in widths if -(1 << bits - 1) <= number < 0)}

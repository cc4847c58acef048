"""Virtual time is whole microseconds. People write it with a unit and read it in milliseconds."""

import re

from dsim_traces.errors import UsageError

MS = 1_000
SECOND = 1_000_000

_UNITS_US = {"h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": MS, "us": 1}
_ALIASES = {"min": "m", "sec": "s", "µs": "us"}
_DURATION = re.compile(r"([0-9]{0,15})(?:\.([0-9]{1,15}))?\s*([a-zµ]*)")


def parse_duration(text: str) -> int:
    """The microseconds in "500ms", "1.5s", "2m" or "1h"."""
    match = _DURATION.fullmatch(text.strip().lower())
    whole, fraction, unit = match.groups("") if match else ("", "", "")
    digits = whole + fraction
    if digits and int(digits) == 0 and not unit:
        return 0
    unit_us = _UNITS_US.get(_ALIASES.get(unit, unit))
    if not digits or unit_us is None:
        raise UsageError(f"{text!r} is not a duration. Write a unit: 500ms, 10s, 2m or 1h")
    duration_us, remainder = divmod(int(digits) * unit_us, int(10 ** len(fraction)))
    if remainder:
        raise UsageError(f"{text!r} is finer than a microsecond")
    return duration_us


def format_duration(duration_us: int) -> str:
    """The shortest exact text that `parse_duration` reads back."""
    if duration_us == 0:
        return "0s"
    for unit, unit_us in _UNITS_US.items():
        if unit != "us" and duration_us % unit_us == 0:
            return f"{duration_us // unit_us}{unit}"
    return f"{duration_us // MS}.{duration_us % MS:03}".rstrip("0") + "ms"


def format_time(time: float) -> str:
    """A moment of a run. A float is in a plain SimPy model's own unit, which dsim cannot know."""
    return f"{time / MS:,.3f} ms" if isinstance(time, int) else f"{time:.10g}"

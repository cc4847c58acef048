"""Tells a plain SimPy model, which has its own unit of time, from one in microseconds."""

import inspect
import linecache
import re
from collections.abc import Callable
from functools import lru_cache
from types import CodeType

from dsim_traces.durations import MS, SECOND

_UNIT = re.compile(r"\bdsim\.(MS|SECOND|Duration)\b")


def names_a_unit(function: Callable[..., object]) -> bool:
    """Whether the function's file uses `dsim.MS`, `dsim.SECOND` or `dsim.Duration`."""
    plain = inspect.unwrap(getattr(function, "func", function))
    names = getattr(plain, "__globals__", {})
    if names.get("MS") is MS or names.get("SECOND") is SECOND or "Duration" in names:
        return True
    return hasattr(plain, "__code__") and _in_source(plain.__code__, plain.__code__.co_filename)


@lru_cache(maxsize=64)
def _in_source(code: CodeType, file: str) -> bool:
    linecache.checkcache(file)
    return _in_code(code) or any(map(_UNIT.search, linecache.getlines(file)))


def _in_code(code: CodeType) -> bool:
    """For code that has no file, as in an interactive session."""
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    uses = "dsim" in code.co_names and not {"MS", "SECOND"}.isdisjoint(code.co_names)
    return uses or any(map(_in_code, inner))

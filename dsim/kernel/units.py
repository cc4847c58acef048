"""Tells a plain SimPy model, which has its own unit of time, from one in microseconds.

Only compiled code is looked at, so comments, strings and layout make no difference.
"""

import dis
import inspect
import sys
import warnings
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from types import CodeType

from dsim_traces.durations import MS, SECOND

_UNITS = frozenset({"MS", "SECOND", "Duration"})


def names_a_unit(function: Callable[..., object]) -> bool:
    """Whether the function's module uses `dsim.MS`, `dsim.SECOND` or `dsim.Duration`."""
    plain = inspect.unwrap(getattr(function, "func", function))
    names = getattr(plain, "__globals__", {})
    if names.get("MS") is MS or names.get("SECOND") is SECOND or "Duration" in names:
        return True
    if not hasattr(plain, "__code__"):
        return False
    package = sys.modules["dsim"]
    aliases = frozenset({"dsim", *(name for name, value in names.items() if value is package)})
    code = plain.__code__
    if _in_module_of(code, code.co_filename, aliases):
        return True
    functions = [each for each in names.values() if inspect.isfunction(each)]
    return any(_in_code(each.__code__, aliases) for each in functions if each.__globals__ is names)


@lru_cache(maxsize=64)
def _in_module_of(code: CodeType, file: str, aliases: frozenset[str]) -> bool:
    """Python drops a module's top level once it has run, and `WAIT = 5 * dsim.MS` is there."""
    if _in_code(code, aliases):
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(Path(file).read_bytes(), file, "exec", dont_inherit=True, optimize=0)
    except (OSError, SyntaxError, ValueError):
        return False
    return _in_code(module, aliases)


def _in_code(code: CodeType, aliases: frozenset[str]) -> bool:
    if not _UNITS.isdisjoint(code.co_names):
        steps = (each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG")
        for owner, read in pairwise(steps):
            is_unit = read.opname == "LOAD_ATTR" and read.argval in _UNITS
            if is_unit and owner.argval in aliases:
                return True
    return any(_in_code(each, aliases) for each in code.co_consts if isinstance(each, CodeType))

"""Finds the user's `assert` statements that `python -O` has removed."""

import ast
import inspect
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from dsim.patching.ownership import Owner, is_under_test, owner_of_module
from dsim_verify.findings import Findings

_ADVICE = "Run Python without -O, and unset PYTHONOPTIMIZE."


def removed_asserts(scenario_globals: Mapping[str, Any]) -> Findings:
    """Looks in the scenario's package, and in every module that is not an installed library's."""
    if not sys.flags.optimize:
        return Findings()
    home = _package(scenario_globals)
    modules = [vars(each) for each in list(sys.modules.values()) if type(each) is type(sys)]
    for names in scenario_globals, *modules:
        owner = owner_of_module(names)
        # pytest has rewritten the asserts of a module with this name, and those still run.
        if owner in (Owner.DSIM, Owner.ALGORITHM) or "@py_builtins" in names:
            continue
        if _package(names) == "__main__":
            counts = owner is Owner.USER
        else:
            is_python = str(names.get("__file__")).endswith((".py", ".pyc"))
            counts = names is scenario_globals or (is_python and is_under_test(names, home))
        if not counts:
            continue
        if place := _first_assert(names, is_scenarios=names is scenario_globals):
            reason = f"Asserts are switched off, so {place} never ran. {_ADVICE}"
            return Findings(undecided=(reason,))
    return Findings(warnings=("Asserts are switched off, so none in a library ran.",))


def _package(names: Mapping[str, Any]) -> str:
    return str(names.get("__name__")).partition(".")[0]


def _first_assert(names: Mapping[str, Any], *, is_scenarios: bool) -> str | None:
    path = Path(str(names.get("__file__")))
    try:
        line = _line_of_assert(path, path.stat().st_mtime_ns)
    except (OSError, SyntaxError, ValueError):
        has_code = is_scenarios or any(
            (inspect.isfunction(each) or inspect.isclass(each))
            and each.__module__ == names.get("__name__")
            for each in names.values()
        )
        return f"any that are in {names.get('__name__', 'the scenario')}" if has_code else None
    return f"the one at line {line} of {path.name}" if line else None


@lru_cache(maxsize=1024)
def _line_of_assert(path: Path, _changed_ns: int) -> int | None:
    lines = (
        node.lineno
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Assert) or (isinstance(node, ast.Name) and node.id == "__debug__")
    )
    return min(lines, default=None)

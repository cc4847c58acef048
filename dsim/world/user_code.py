"""Tells the user's code from that of libraries, of Python and of dsim."""

import sys
from pathlib import PurePath
from types import CodeType
from typing import Any

_OWN_PACKAGES = ("dsim", "dsim_traces", "dsim_verify", "simpy")


def is_users(code: CodeType, names: dict[str, Any]) -> bool:
    """`names` is the globals of the code."""
    package = str(names.get("__name__")).partition(".")[0]
    if package in _OWN_PACKAGES or package in sys.stdlib_module_names:
        return False
    return {"site-packages", "dist-packages"}.isdisjoint(PurePath(code.co_filename).parts)


def place(code: CodeType, line: int) -> str:
    return f"{PurePath(code.co_filename).name} line {line}"

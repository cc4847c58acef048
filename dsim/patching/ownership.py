"""Says whose code a module or a frame is. It imports nothing of dsim's, so any layer may ask."""

import inspect
import sys
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePath
from types import CodeType, FrameType
from typing import Any

# The modules that call the code under test. Tracebacks and the debugger leave them out.
MACHINERY = (
    *("dsim.kernel.", "dsim.world.", "dsim.runtimes.", "dsim.runs.", "dsim.search."),
    *("dsim.adapters.", "dsim.network.", "dsim.patching."),
    *("simpy.", "importlib.", "asyncio.", "_pytest."),
)
_STANDARD_FOLDER = PurePath(inspect.__file__).parent
_DSIM_FOLDER = PurePath(__file__).parent.parent


class Owner(Enum):
    DSIM = auto()
    # Raft, Paxos and the netcode, which are what a built-in scenario tests.
    ALGORITHM = auto()
    STANDARD = auto()
    TESTING = auto()
    LIBRARY = auto()
    USER = auto()


@lru_cache(maxsize=16_384)
def owner_of(module: str, file: str) -> Owner:
    """The name alone is not enough, since the user may have a `queue.py` of their own."""
    package, path = module.partition(".")[0], PurePath(file)
    if package in ("dsim", "dsim_traces", "dsim_verify"):
        is_algorithm = module.startswith(("dsim.consensus.", "dsim.netcode."))
        return Owner.ALGORITHM if is_algorithm else Owner.DSIM
    if package in ("pytest", "_pytest", "pluggy", "hypothesis", "simpy"):
        return Owner.TESTING
    if module == "__main__" and path.is_relative_to(_DSIM_FOLDER):
        return Owner.DSIM
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return Owner.LIBRARY
    if path.is_relative_to(_STANDARD_FOLDER) or file.startswith("<frozen "):
        return Owner.STANDARD
    is_built_in = package in sys.stdlib_module_names and path.suffix != ".py"
    return Owner.STANDARD if is_built_in else Owner.USER


def owner_of_module(names: Mapping[str, Any]) -> Owner:
    """`names` is a module's globals."""
    return owner_of(str(names.get("__name__")), str(names.get("__file__")))


def owner_of_code(code: CodeType, names: Mapping[str, Any]) -> Owner:
    return owner_of(str(names.get("__name__")), code.co_filename)


def is_users(code: CodeType, names: Mapping[str, Any]) -> bool:
    return owner_of_code(code, names) is Owner.USER


def is_under_test(names: Mapping[str, Any], package: str = "") -> bool:
    """`package` is the scenario's, which counts even if it is installed."""
    owner = owner_of_module(names)
    if owner is Owner.LIBRARY:
        return str(names.get("__name__")).partition(".")[0] == package
    return owner in (Owner.USER, Owner.ALGORITHM) and "__file__" in names


def shows_code_under_test(frame: FrameType, package: str) -> bool:
    """Not so for the methods that `dataclass` writes, which have no source to show."""
    return not frame.f_code.co_filename.startswith("<") and is_under_test(frame.f_globals, package)


def is_machinery(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(MACHINERY)


def place(code: CodeType, line: int) -> str:
    return f"{PurePath(code.co_filename).name} line {line}"

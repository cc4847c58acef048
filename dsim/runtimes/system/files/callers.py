"""Says whether a call is the program's, or that of a tool which must see the real files."""

import sys
from functools import lru_cache
from types import FrameType

from dsim.patching.imports import is_importing_library
from dsim.patching.ownership import Owner, owner_of
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.entry import current_table
from dsim.runtimes.threads.thread import running
from dsim.world.files.volume import Volume

_TOOLS = (
    *("importlib._bootstrap.", "importlib._bootstrap_external.", "zipimport.", "linecache."),
    *("_frozen_importlib.", "_frozen_importlib_external.", "pdb.", "bdb.", "coverage."),
    *("debugpy.", "pydevd.", "_pydevd_bundle.", "dsim.runtimes.programs.compiling."),
    *("dsim.runtimes.programs.modules.", "dsim.runtimes.programs.launch."),
)
# These do what the code that called them asked for.
_AGENTS = (
    *("dsim.runtimes.", "dsim.patching."),
    *("_pytest.monkeypatch.", "_pytest._py."),
)


def has_no_process(table: Descriptors) -> bool:
    """The host's function has returned, and left a generator or a timer behind."""
    return table.process.has_ended and running.thread is None


def table_for_files() -> Descriptors | None:
    """None if the caller is to have the real files."""
    if (table := current_table()) is None or is_importing_library():
        return None
    if has_no_process(table):
        volume = table.process.host.slots.find(Volume)
        if volume is None or not volume.cache.serial:
            return None
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        is_tool = _is_tool(str(frame.f_globals.get("__name__")), frame.f_code.co_filename)
        if is_tool is not None:
            return None if is_tool else table
        frame = frame.f_back
    return table


@lru_cache(maxsize=16_384)
def _is_tool(module: str, file: str) -> bool | None:
    """None if that depends on who called it."""
    owner, name = owner_of(module, file), f"{module}."
    if owner is Owner.USER or name.startswith(("dsim.kernel.engine.", "dsim.kernel.timers.")):
        return False
    if name.startswith(_TOOLS):
        return True
    if owner is Owner.STANDARD or name.startswith(_AGENTS):
        return None
    return owner in (Owner.DSIM, Owner.TESTING)

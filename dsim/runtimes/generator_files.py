"""Warns when a generator changes a real file. It has no process, and so no simulated files."""

import os
import sys
from typing import Any

from dsim.patching.current import ActiveRun, current
from dsim.patching.ownership import Owner, owner_of_module
from dsim.patching.real_files import listen
from dsim.world.host import HostFunction

_STAND_INS = ("dsim.runtimes.system.", "dsim.patching.real_files", "dsim.patching.audit_events")


def watch_files_of(function: HostFunction) -> None:
    """Listening slows the whole process a little, which the built-in scenarios are spared."""
    if owner_of_module(getattr(function, "__globals__", {})) is Owner.USER:
        listen(warn_of_change)


def _only_passes_on(names: dict[str, Any]) -> bool:
    is_stand_in = str(names.get("__name__")).startswith(_STAND_INS)
    return is_stand_in or owner_of_module(names) is Owner.STANDARD


def warn_of_change(run: ActiveRun, call: str, path: Any) -> None:
    boot = run.sim.engine.boot
    if current.importing or boot.node is None or run.thread or path == os.devnull:
        return
    frame: Any = sys._getframe(1)
    while frame.f_back and _only_passes_on(frame.f_globals):
        if "importlib" in frame.f_code.co_filename:
            return
        frame = frame.f_back
    if owner_of_module(frame.f_globals) in (Owner.USER, Owner.LIBRARY):
        run.sim.warn(
            f"A generator or a callback on {boot.node} changed a real file, which no fault can "
            "reach. Only a plain function or an `async def` has simulated files."
        )

"""Refuses a host the start of another process, unless it is only a question about the machine."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from traceback import walk_stack
from typing import Any

from dsim.patching.current import suspended
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusal, refused_on_hosts, runs_on_host

_ADVICE = "Make it a host"
# They run `ldconfig`, `uname` and the like.
_PROBING_MODULES = ("platform", "ctypes.util", "uuid")


def _is_probe() -> bool:
    callers = (frame.f_globals.get("__name__") for frame, _ in walk_stack(sys._getframe()))
    return is_importing_library() or any(name in _PROBING_MODULES for name in callers)


def _of_popen(popen: type, name: str) -> Patch:
    def stand_in(*given: Any, **named: Any) -> Any:
        if not runs_on_host():
            return patch.displaced(*given, **named)
        if not _is_probe():
            method = "" if name == "__init__" else f".{name}"
            raise refusal(f"subprocess.Popen{method}()", _ADVICE)
        with suspended():
            return patch.displaced(*given, **named)

    patch = Patch(popen, name, stand_in)
    return patch


def _subprocess_patches() -> Iterator[Patch]:
    popen = import_module("subprocess").Popen
    yield from (_of_popen(popen, name) for name in ("__init__", "communicate", "wait"))
    for name in "system", "posix_spawn", "posix_spawnp":
        yield refused_on_hosts(os, name, f"os.{name}()", _ADVICE, copies=True)
    # The methods "spawn" and "forkserver" come here, even if `multiprocessing` is imported late.
    yield refused_on_hosts(
        import_module("_posixsubprocess"), "fork_exec", "multiprocessing", _ADVICE
    )


SUBPROCESSES = Group("subprocesses", _subprocess_patches, also_in=("os", "posix"))

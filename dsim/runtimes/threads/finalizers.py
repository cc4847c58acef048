"""Keeps the clean-up that a simulated process has asked for from running in the real one.

`weakref.finalize` keeps one list for the interpreter. Left alone, a finalizer that should remove a
folder from a host's disk would run after the run, and remove the real one of that name.
"""

from typing import Any
from weakref import finalize

from dsim.patching.current import current
from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running


class _Finalizers:
    """Those of one process, oldest first."""

    def __init__(self, process: Process) -> None:
        self.made: list[finalize[Any, Any]] = []
        process.at_exit.append(self._call_at_exit)
        if (run := current.run) is not None:
            run.scope.callback(self._forget)

    def _call_at_exit(self) -> None:
        for each in self.made[::-1]:
            if each.atexit:
                each()

    def _forget(self) -> None:
        for each in self.made:
            each.detach()


def _begin(self: Any, /, *arguments: Any, **keywords: Any) -> None:
    _BEGIN.displaced(self, *arguments, **keywords)
    if (thread := running.thread) is not None and not is_importing_library():
        slots = thread.process.slots
        own = slots.find(_Finalizers) or slots.put(_Finalizers, _Finalizers(thread.process))
        own.made.append(self)


# The first finalizer has `atexit` call them all, and that must be the real process's `atexit`.
finalize(set(), tuple)

_BEGIN = Patch(finalize, "__init__", _begin)
FINALIZERS = Group("finalizers", lambda: [_BEGIN])

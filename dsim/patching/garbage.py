"""Turns the garbage collector off. Finalizers act on the run, so it says when to collect."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from dsim.patching.patcher import Group


@contextmanager
def _disabled() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


NO_COLLECTION = Group("garbage collection", tuple, setting=_disabled)

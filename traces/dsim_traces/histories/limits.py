"""How large one entry of a history may be, and how the cost of many is kept down."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from dsim_traces.source import MAX_LINE_BYTES

MAX_ENTRY_BYTES = MAX_LINE_BYTES
MAX_DEPTH = 100
MAX_EDN_TOKENS = 2_000_000  # Each takes a turn of a loop in Python.
MAX_DIGITS = 4000  # Python refuses to read or print integers of a little more.

TOO_LONG = f"the entry is over {MAX_ENTRY_BYTES >> 20} MiB long, or is never closed"
TOO_MANY_TOKENS = f"the entry has over {MAX_EDN_TOKENS:,} values and brackets, or is never closed"
TOO_DEEP = f"the entry is nested over {MAX_DEPTH} levels deep"
TOO_MANY_DIGITS = f"a number has over {MAX_DIGITS:,} digits"


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading and checking make millions of objects and no cycles, so collecting wastes time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

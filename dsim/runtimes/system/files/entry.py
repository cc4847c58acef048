"""The way from a program to its files. As in the module above, a thread may lose its turn here."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from dsim.patching.patcher import Patch, real_of
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.entry import call, current_table
from dsim.runtimes.system.files.callers import table_for_files
from dsim.runtimes.system.files.process_files import files_of

_FIRST_NAMES = ("path", "file", "fd")
_TAKE_STREAMS = ("fsync", "fdatasync", "flock", "lockf", "fchdir")


def on_files(home: object, name: str, simulated: Callable[..., object]) -> Patch:
    """Calls `simulated(files, ...)` for a simulated descriptor, or for a path in a program."""
    real = real_of(vars(home)[name])

    @wraps(real, updated=())
    def either(*given: Any, **named: Any) -> Any:
        if (table := current_table()) is not None:
            first = given[0] if given else next(filter(None, map(named.get, _FIRST_NAMES)), None)
            if name in _TAKE_STREAMS and hasattr(first, "fileno"):
                first = first.fileno()  # type: ignore[union-attr]
            is_descriptor = isinstance(first, int) and name != "umask"
            if table.covers(first) if is_descriptor else table_for_files():
                return file_call(table, name, simulated, *given, **named)
        return real(*given, **named)

    return Patch(home, name, staticmethod(either), copies=True)


def file_call(
    table: Descriptors, name: str, simulated: Callable[..., Any], /, *given: Any, **named: Any
) -> Any:
    files = files_of(table)
    result = call(table, name, simulated, files, *given, **named)
    files.let_fault_strike()
    return result

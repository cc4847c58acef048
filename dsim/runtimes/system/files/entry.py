"""The way from a program to its files. As in the module above, a thread may lose its turn here."""

from abc import ABCMeta
from collections.abc import Callable
from functools import wraps
from typing import Any

from dsim.patching.patcher import Patch, real_of
from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Descriptors
from dsim.runtimes.system.entry import call, current_table
from dsim.runtimes.system.files.callers import has_no_process, table_for_files
from dsim.runtimes.system.files.process_files import files_of

_FIRST_NAMES = ("path", "file", "fd", "fileno")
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
    if has_no_process(table):
        raise refusal(
            f"{name}() after the host's function has changed files and returned",
            "Use files in a plain function that goes on running, or in an `async def`",
        )
    files = files_of(table)
    result = call(table, name, simulated, files, *given, **named)
    files.let_fault_strike()
    return result


def class_on_files(home: object, name: str, simulated: Callable[..., object]) -> Patch:
    """Like `on_files`, for a class. The stand-in can still be subclassed, and asked about."""
    real = real_of(vars(home)[name])
    make: Any = on_files(home, name, simulated).stand_in

    class Disguise(type):
        def __call__(cls, *given: Any, **named: Any) -> Any:
            return make(*given, **named) if cls is stand_in else super().__call__(*given, **named)

        def __instancecheck__(cls, thing: object) -> bool:
            return isinstance(thing, real) if cls is stand_in else super().__instancecheck__(thing)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, real) if cls is stand_in else super().__subclasscheck__(kind)

    # A subclass may also inherit from an abstract class, as those of `io` do.
    meta = type("Disguise", (Disguise, ABCMeta), {})
    stand_in = meta(name, (real,), {"__module__": real.__module__})
    return Patch(home, name, stand_in, copies=True)

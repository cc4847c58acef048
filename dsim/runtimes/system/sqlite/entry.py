"""The way from a program into SQLite. A thread may lose its turn here, and not inside."""

import ctypes
from _sqlite3 import Blob, Connection, Cursor
from collections.abc import Callable, Iterator
from functools import partial, wraps
from types import MethodDescriptorType
from typing import Any

from dsim.patching.copies import members_of
from dsim.patching.patcher import Group, Patch
from dsim.runtimes.system.sqlite.connections import adopt, attendant_of, back_up, connect
from dsim.runtimes.threads.thread import running

# It is meant to be called while another thread is inside the connection.
_UNGUARDED = ("interrupt", "setinputsizes", "setoutputsize")
_NOTICED = ("execute", "fetch", "commit", "rollback", "backup", "close", "__exit__")
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE
# The position of `tp_flags` in a type.
_FLAGS_OFFSET = object.__basicsize__ + 19 * ctypes.sizeof(ctypes.c_void_p)


class _Members:
    """Only `setattr` reaches a slot such as `__init__`, so the type is made to allow it."""

    def __init__(self, kind: type) -> None:
        self._kind, self.get = kind, vars(kind).get
        self._flags = ctypes.c_ulong.from_address(id(kind) + _FLAGS_OFFSET)
        assert self._flags.value == kind.__flags__

    def __setitem__(self, name: str, value: object) -> None:
        was_immutable = self._flags.value & _IMMUTABLE_TYPE
        self._flags.value &= ~_IMMUTABLE_TYPE
        try:
            setattr(self._kind, name, value)
        finally:
            self._flags.value |= was_immutable

    def dict_for(self, name: str) -> Any:
        return None if name.startswith("__") else members_of(self._kind).dict_for(name)

    def cache_dropper(self) -> Any:
        return members_of(self._kind).cache_dropper()


def _guarded(kind: type, name: str, real: Callable[..., Any]) -> Callable[..., Any]:
    label, is_noticed = f"{kind.__name__}.{name}", name.startswith(_NOTICED)

    def method(self: object, /, *given: Any, **named: Any) -> Any:
        if (attendant := attendant_of(self, name)) is None:
            return real(self, *given, **named)
        if (thread := running.thread) is not None:
            attendant.check_caller(thread)
            if is_noticed and attendant.mutex.holder is not thread:
                thread.synchronise(label)
        result = attendant.run(partial(real, self, *given, **named))
        if kind is Connection:
            adopt(attendant, result)
        return result

    return method


def _through(simulated: Callable[..., None], real: Callable[..., None]) -> Callable[..., None]:
    return lambda self, /, *given, **named: simulated(real, self, *given, **named)


def _patches() -> Iterator[Patch]:
    for kind in (Connection, Cursor, Blob):
        members = _Members(kind)
        for name, real in vars(kind).items():
            if kind is Connection and name == "__init__":
                stand_in = _through(connect, real)
            elif name == "backup":
                stand_in = _guarded(kind, name, _through(back_up, real))
            elif name == "__next__" or (
                type(real) is MethodDescriptorType and name not in _UNGUARDED
            ):
                stand_in = _guarded(kind, name, real)
            else:
                continue
            patch = Patch(kind, name, wraps(real)(stand_in))
            patch.members = members
            yield patch


SQLITE = Group("sqlite", _patches)

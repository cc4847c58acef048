"""The part of SQLite's C interface by which an operating system is plugged in.

The layouts and numbers are those of sqlite3.h, and never change. See https://sqlite.org/vfs.html.
"""

import _sqlite3
import ctypes
from collections.abc import Callable, Mapping
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

OK, BUSY, LOCKED, IOERR, NOTFOUND, FULL, CANTOPEN = 0, 5, 6, 10, 12, 13, 14
SHORT_READ, NOTHING_TO_DELETE = IOERR | 2 << 8, IOERR | 23 << 8
OPEN_READONLY, OPEN_READWRITE, OPEN_CREATE, OPEN_DELETE_ON_CLOSE = 1, 2, 4, 8
OPEN_MAIN_DATABASE = 0x100
ACCESS_EXISTS = 0
POWERSAFE_OVERWRITE = 0x1000
_TESTCTRL_PRNG_SEED = 28
_MAX_PATH = 512
_INT, _INT64, _POINTER = POINTER(c_int), POINTER(c_int64), POINTER(c_void_p)

# The members of sqlite3_io_methods and sqlite3_vfs in order, each with its arguments after the
# first. None is for one that is left out.
Signatures = Mapping[str, tuple[Any, ...] | None]
FILE_METHODS: Signatures = {
    "close": (),
    "read": (c_void_p, c_int, c_int64),
    "write": (c_void_p, c_int, c_int64),
    "truncate": (c_int64,),
    "sync": (c_int,),
    "size": (_INT64,),
    "lock": (c_int,),
    "unlock": (c_int,),
    "check_reserved": (_INT,),
    "control": (c_int, c_void_p),
    "sector_size": (),
    "characteristics": (),
    "map_index": (c_int, c_int, c_int, _POINTER),
    "lock_index": (c_int, c_int, c_int),
    "barrier": (),
    "unmap_index": (c_int,),
}
SYSTEM_METHODS: Signatures = {
    "open": (c_char_p, c_void_p, c_int, _INT),
    "delete": (c_char_p, c_int),
    "access": (c_char_p, c_int, _INT),
    "full_path": (c_char_p, c_int, c_void_p),
    **dict.fromkeys(("dl_open", "dl_error", "dl_symbol", "dl_close", "randomness")),
    "sleep": (c_int,),
    "time_in_days": None,
    "last_error": None,
    "time": (_INT64,),
}


class FileMethods(ctypes.Structure):
    _fields_ = (("version", c_int), *((name, c_void_p) for name in FILE_METHODS))


class Vfs(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("version", "file_size", "max_path")),
        *((name, c_void_p) for name in ("next", "name", "data", *SYSTEM_METHODS)),
    )


class _NamedVfs(ctypes.Structure):
    _fields_ = (("vfs", Vfs), ("name", ctypes.c_char * 24))


def _load() -> Any:
    """Looking in Python's module finds the very copy of SQLite that it is linked to."""
    try:
        found = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
        found.sqlite3_vfs_find.argtypes, found.sqlite3_vfs_find.restype = [c_char_p], c_void_p
        found.sqlite3_vfs_register.argtypes = [c_void_p, c_int]
        found.sqlite3_vfs_unregister.argtypes = [c_void_p]
        found.sqlite3_test_control.argtypes = [c_int]
    except (OSError, AttributeError):
        return None
    return found


_library = _load()
IS_SUPPORTED = _library is not None
_allocate = ctypes.PYFUNCTYPE(c_void_p, ctypes.c_size_t)(("PyMem_RawMalloc", ctypes.pythonapi))


def keep_for_good(value: object) -> None:
    """A connection may outlive this module, as Python shuts down, and still point at `value`."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def pointers_to(signatures: Signatures, method: Callable[[str], Any]) -> dict[str, int | None]:
    pointers = {}
    for name, arguments in signatures.items():
        if arguments is not None:
            callback = CFUNCTYPE(c_int, c_void_p, *arguments)(method(name))
            keep_for_good(callback)
            pointers[name] = ctypes.cast(callback, c_void_p).value
    return pointers


def register(methods: Mapping[str, int | None]) -> tuple[int, str]:
    """Gives the address and the name of a new VFS. The members left out are the real system's.

    It is never freed, since a connection may be closed at any later time.
    """
    address: int = _allocate(ctypes.sizeof(_NamedVfs))
    ctypes.memmove(address, _library.sqlite3_vfs_find(None), ctypes.sizeof(Vfs))
    named, name = _NamedVfs.from_address(address), f"dsim{address:x}"
    named.name, vfs = name.encode(), named.vfs
    vfs.version, vfs.file_size, vfs.max_path = 2, ctypes.sizeof(c_void_p), _MAX_PATH
    vfs.next, vfs.name = None, address + _NamedVfs.name.offset
    for member, pointer in methods.items():
        setattr(vfs, member, pointer)
    _library.sqlite3_vfs_register(address, 0)
    return address, name


def unregister(address: int) -> None:
    _library.sqlite3_vfs_unregister(address)


def seed_generator(seed: int) -> None:
    """The one behind `random()` and the salts of journals. With 0 it uses real entropy again."""
    _library.sqlite3_test_control(_TESTCTRL_PRNG_SEED, c_int(seed), c_void_p())


def always_reads_uris() -> bool:
    return bool(_library.sqlite3_compileoption_used(b"USE_URI"))

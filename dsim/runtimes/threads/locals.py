"""Gives each simulated thread its own values in every `threading.local`, whenever that was made.

Greenlets share one thread state, and CPython finds a local's values through that: in its dict up
to 3.12, and from 3.13 by a key with a sentinel beside it. Exchanging those pointers switches all
locals at once, subclasses and C extensions included. Their places are found by looking for
objects whose addresses are known, and not from a table of versions.
"""

import ctypes
import gc
import sys
from _thread import _local
from collections.abc import Callable
from functools import cache
from typing import Any

from dsim_traces.errors import UsageError

# The thread state is longer than this in every version, and the pointers are within it.
_WORDS = 48 if sys.version_info >= (3, 13) else 24

_api = ctypes.PyDLL(None) if sys.platform != "win32" else ctypes.pythonapi
_state_address = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThreadState_Get", _api))
_dict_address = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThreadState_GetDict", _api))
_release = ctypes.PYFUNCTYPE(None, ctypes.c_size_t)(("Py_DecRef", _api))


def _thread_state() -> Any:
    return (ctypes.c_size_t * _WORDS).from_address(_state_address())


@cache
def _places() -> tuple[int, ...]:
    probe = _local()
    probe.is_set = True
    wanted = _dict_address()
    words = list(_thread_state())
    keys = [id(key) for each in gc.get_referents(probe) if type(each) is dict for key in each]
    try:
        if sys.version_info < (3, 13):
            return (words.index(wanted),)
        key = next(words.index(key) for key in keys if key in words)
    except (ValueError, StopIteration):
        raise UsageError("dsim cannot simulate threads on this build of Python") from None
    return words.index(wanted), key, key + 1


class Locals:
    """Starts empty. `exchange` puts these values in force, and a second call takes them back."""

    def __init__(self) -> None:
        self._state = _thread_state()
        self._kept = dict.fromkeys(_places(), 0)

    def exchange(self) -> None:
        state, kept = self._state, self._kept
        for place, pointer in kept.items():
            kept[place], state[place] = state[place], pointer

    def drop(self, before_finalizers: Callable[[], None]) -> None:
        """Drops the values that are in force, as the end of a thread does."""
        pointers = [self._state[place] for place in self._kept]
        for place in self._kept:
            self._state[place] = 0
        before_finalizers()
        for pointer in reversed(pointers):
            _release(pointer)

    def __del__(self) -> None:
        for pointer in reversed(self._kept.values()):
            _release(pointer)

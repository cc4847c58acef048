"""Exchanges the state of `random`'s own generator for that of another."""

import _random
import ctypes
import random
from typing import Any

# The one behind `random.random` and the module's other functions.
GLOBAL_GENERATOR: Any = vars(random)["_inst"]
# A Mersenne Twister is 624 words and a position. In CPython they follow the object's header.
_SIZE = 625 * 4
_IS_LAID_OUT_SO = 0 <= _random.Random.__basicsize__ - object.__basicsize__ - _SIZE < 8


def _memory_of(generator: random.Random) -> Any:
    return (ctypes.c_char * _SIZE).from_address(id(generator) + object.__basicsize__)


_shared_memory = _memory_of(GLOBAL_GENERATOR)


class RandomState:
    """`exchange` puts this state in force, and a second call takes it back."""

    def __init__(self, seed: bytes) -> None:
        self._own: Any = random.Random(seed)
        self._memory = _memory_of(self._own)

    def exchange(self) -> None:
        own, memory = self._own, self._memory
        if _IS_LAID_OUT_SO:  # `getstate` makes 625 integers, which would double a switch's cost.
            memory.raw, _shared_memory.raw = _shared_memory.raw, memory.raw
            own.gauss_next, GLOBAL_GENERATOR.gauss_next = (
                GLOBAL_GENERATOR.gauss_next,
                own.gauss_next,
            )
        else:
            state = own.getstate()
            own.setstate(GLOBAL_GENERATOR.getstate())
            GLOBAL_GENERATOR.setstate(state)

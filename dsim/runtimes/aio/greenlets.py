"""Ends the greenlets that a task drives, as SQLAlchemy's tasks do, once the run is over.

Their parent is a thread that has been unwound, so whatever they raised would land in the engine.
"""

import gc
import logging
from collections.abc import Iterator
from contextlib import suppress
from types import CoroutineType

from greenlet import getcurrent, greenlet

# What lies between a task and the innermost thing that it awaits. Most have no public name.
_LINKS = frozenset(
    (
        *("coroutine", "coroutine_wrapper", "generator", "frame"),
        *("async_generator", "async_generator_asend", "async_generator_athrow"),
    )
)
_MAX_THROWS = 100


def end_greenlets_of(code: object) -> None:
    for child in list(_greenlets_in(code)):
        # A library logs that it could not clean up, which a crashed process never tried to do.
        level = logging.root.manager.disable
        logging.disable()
        try:
            child.parent = getcurrent()
            for _ in range(_MAX_THROWS):
                with suppress(BaseException):
                    # Python warns of a coroutine that is dropped before it has begun.
                    if isinstance(awaited := child.throw(), CoroutineType):
                        awaited.close()
                if child.dead:
                    break
        except ValueError:  # It is this greenlet, or one of its parents.
            pass
        finally:
            logging.disable(level)


def _greenlets_in(code: object) -> Iterator[greenlet]:
    waiting, seen = [code], {id(code)}
    while waiting:
        for each in gc.get_referents(waiting.pop()):
            if id(each) not in seen:
                seen.add(id(each))
                if type(each).__name__ in _LINKS:
                    waiting.append(each)
                elif issubclass(type(each), greenlet) and each:
                    yield each

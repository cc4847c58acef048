"""Lets a search put off the undoing of changes that are slow to make and that no run can see.

Groups of patches are not among them. A scenario's set-up runs before most groups are applied, and
would otherwise pick up a stand-in in a search where a single run picks up the real function.
"""

from _thread import RLock
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# These are bound now, so that they stay real when locks are patched.
_lock = RLock()
_acquire, _release = _lock.acquire, _lock.release
_searches: list[object] = []
# No dict, since to hash a function during a run is slow.
_put_off: list[Callable[[], None]] = []


def undo_soon(undo: Callable[[], None]) -> None:
    """Calls `undo` now, or once when the last search ends. By then a run may need the change."""
    _acquire()
    try:
        if _searches:
            if undo not in _put_off:
                _put_off.append(undo)
            return
    finally:
        _release()
    undo()


@contextmanager
def many_runs() -> Iterator[None]:
    """Goes around a search, or decorates one."""
    _searches.append(None)
    try:
        yield
    finally:
        with ExitStack() as undoing:
            _acquire()
            _searches.pop()
            while _put_off and not _searches:
                undoing.callback(_put_off.pop())
            _release()

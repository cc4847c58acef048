"""Makes every lock and SimpleQueue wait in the simulation, whenever and wherever it was made.

The methods of the C types themselves are replaced, so a lock that a library made at import needs
no finding. Conditions, events, semaphores, barriers and queues are then Python's own code.
"""

import operator
import sys
import threading
from _queue import Empty, SimpleQueue
from _thread import TIMEOUT_MAX, LockType, RLock
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from traceback import walk_stack
from types import BuiltinMethodType
from typing import Any, NoReturn
from weakref import ref

from dsim.kernel.properties import NotNow
from dsim.patching.patcher import Patch
from dsim.patching.refusals import refusal
from dsim.runtimes.threads.sites import Site
from dsim.runtimes.threads.thread import Thread, running
from dsim.runtimes.threads.waits import Hold, Wait, WaitQueue
from dsim_traces.durations import SECOND

# A release wakes a few waiters, of which the schedule picks the winner. Waking all is quadratic.
_WOKEN_AT_ONCE = 4
_REAL: dict[type, dict[str, Any]] = {
    kind: dict(vars(kind)) for kind in (LockType, RLock, SimpleQueue)
}
_acquire, _release = _REAL[LockType]["acquire"], _REAL[LockType]["release"]
_CONDITION_WAIT = threading.Condition.wait.__code__


@dataclass(slots=True)
class _Held:
    lock: ref[Any]
    thread: Thread
    since: Site | None
    is_exclusive: bool
    count: int = 1


class LockTable:
    """Who holds each lock of a run and who waits for it, by the lock's id.

    A plain lock is really taken as well. An RLock is not, since its owner is a real thread.
    """

    def __init__(self, is_between_steps: Callable[[], bool]) -> None:
        self.held: dict[int, _Held] = {}
        self.is_between_steps = is_between_steps
        self._queues: dict[int, WaitQueue] = {}

    def take(self, lock: Any, thread: Thread, since: Site | None, is_exclusive: bool) -> None:
        key, held = id(lock), self.held
        held[key] = _Held(ref(lock, lambda _: held.pop(key, None)), thread, since, is_exclusive)

    def free(self, thing: object) -> None:
        self.held.pop(id(thing), None)
        if queue := self._queues.get(id(thing)):
            queue.wake(_WOKEN_AT_ONCE)

    def forget(self, process: Any) -> None:
        """Modules outlast a process. The next must find no lock taken, and no dead waiter."""
        for queue in self._queues.values():
            queue.forget(process.threads)
        for thread in process.threads:
            _leave_conditions(thread)
        for held in [each for each in self.held.values() if each.thread.process is process]:
            if (lock := held.lock()) is not None:
                if type(lock) is LockType and lock.locked():
                    _release(lock)
                self.free(lock)

    def wait_until(
        self,
        succeeds: Callable[[], bool],
        thing: object,
        thread: Thread,
        wait: Wait,
        seconds: float,
    ) -> bool:
        """A negative time is no limit."""
        clock, key = thread.process.host.clock, id(thing)
        deadline = clock.monotonic() + seconds * SECOND
        while True:
            left_us = None if seconds < 0 else deadline - clock.monotonic()
            if left_us is not None and left_us <= 0:
                thread.find_nothing()
                thread.poll()
                return False
            queue = self._queues.setdefault(key, WaitQueue())
            try:
                queue.wait(thread, wait, left_us)
            finally:
                if not queue and self._queues.get(key) is queue:
                    del self._queues[key]
            if succeeds():
                return True

    def wait_for(self, lock: object, site: Site | None) -> Wait:
        def hold() -> Hold | None:
            held = self.held.get(id(lock))
            return Hold(held.thread, held.since, held.is_exclusive) if held else None

        return Wait("a lock" if site is None or "Lock." in site.text else site.text, hold=hold)


def _leave_conditions(thread: Thread) -> None:
    for frame, _ in walk_stack(thread.frame) if thread.frame else ():
        if frame.f_code is _CONDITION_WAIT:
            names = frame.f_locals
            with suppress(ValueError):
                names["self"]._waiters.remove(names.get("waiter"))  # noqa: SLF001


class _Tables(threading.local):
    # For code that runs between the turns of threads.
    table: LockTable | None = None


between_turns = _Tables()


def _table() -> LockTable | None:
    thread = running.thread
    return between_turns.table if thread is None else thread.process.slots.find(LockTable)


def _seconds(blocking: Any, timeout: Any) -> float:
    """Checks the arguments as CPython does. The result is negative for no limit."""
    seconds = timeout if isinstance(timeout, float) else operator.index(timeout)
    if isnan(seconds):
        raise ValueError("Invalid value NaN (not a number)")
    if seconds != -1 and not blocking:
        raise ValueError("can't specify a timeout for a non-blocking call")
    if seconds != -1 and seconds < 0:
        raise ValueError("timeout value must be a non-negative number")
    if seconds > TIMEOUT_MAX:
        raise OverflowError("timeout value is too large")
    return seconds if blocking else 0


def _cannot_wait(table: LockTable) -> NoReturn:
    if table.is_between_steps():
        raise NotNow
    raise refusal(
        "Waiting for a lock that a thread holds",
        "Only a host that is a plain function or an `async def` can wait for one",
    )


def _acquire_lock(
    lock: Any, blocking: Any = True, timeout: Any = -1, *, _with: bool = False
) -> Any:
    thread, table = running.thread, _table()
    if thread is None or table is None:
        if table and id(lock) in table.held and blocking:
            _cannot_wait(table)
        return _acquire(lock, blocking, timeout)
    seconds = -1 if _with else _seconds(blocking, timeout)
    if thread.is_doomed:
        # It takes nothing, since it releases nothing. To wait raises, and it unwinds further.
        return _with or bool(seconds and thread.block(Wait("")))
    # A condition sleeps on a lock of its own, which it takes first while it holds the real one.
    is_alarm = sys._getframe(1).f_code is _CONDITION_WAIT
    if is_alarm and _acquire(lock, False):
        return True
    site = thread.synchronise("Lock.acquire")
    if not _acquire(lock, False):
        wait = Wait(site.text if site else "a signal") if is_alarm else table.wait_for(lock, site)
        if not table.wait_until(lambda: _acquire(lock, False), lock, thread, wait, seconds):
            return False
    if not is_alarm:
        table.take(lock, thread, site, _with)
    return True


def _enter_lock(lock: Any) -> Any:
    return _acquire_lock(lock, _with=True)


def _release_lock(lock: Any, *_: object) -> None:
    if (thread := running.thread) and thread.is_doomed:
        return
    _release(lock)
    if table := _table():
        table.free(lock)


def _acquire_rlock(lock: Any, blocking: Any = True, timeout: Any = -1) -> Any:
    thread, table = running.thread, _table()
    if thread is None or table is None:
        if table and id(lock) in table.held:
            return blocking and _cannot_wait(table)
        return _REAL[RLock]["acquire"](lock, blocking, timeout)
    seconds = _seconds(blocking, timeout)
    if thread.is_doomed:
        return True
    key, held = id(lock), table.held
    if key in held and held[key].thread is thread:
        held[key].count += 1
        return True
    site = thread.synchronise("RLock.acquire")
    if key in held:
        wait = table.wait_for(lock, site)
        if not table.wait_until(lambda: key not in held, lock, thread, wait, seconds):
            return False
    table.take(lock, thread, site, True)
    return True


def _owned(lock: Any) -> _Held | None:
    table = _table()
    held = table.held.get(id(lock)) if table else None
    return held if held and held.thread is running.thread else None


def _release_rlock(lock: Any, *_: object) -> None:
    if held := _owned(lock):
        held.count -= 1
        if not held.count:
            _release_save(lock)
    elif not ((thread := running.thread) and thread.is_doomed):
        _REAL[RLock]["release"](lock)


def _release_save(lock: Any) -> Any:
    if (held := _owned(lock)) and (table := _table()):
        table.free(lock)
        return held.count, 0
    if (thread := running.thread) and thread.is_doomed:
        return 1, 0
    return _REAL[RLock]["_release_save"](lock)


def _acquire_restore(lock: Any, state: tuple[int, int]) -> None:
    if state[1]:  # It was released by a real thread, whose ident this is.
        _REAL[RLock]["_acquire_restore"](lock, state)
    elif _acquire_rlock(lock) and (held := _owned(lock)):
        held.count = state[0]


def _is_owned(lock: Any) -> Any:
    thread = running.thread
    return bool(_owned(lock) or (thread and thread.is_doomed)) or _REAL[RLock]["_is_owned"](lock)


def _recursion_count(lock: Any) -> Any:
    return held.count if (held := _owned(lock)) else _REAL[RLock]["_recursion_count"](lock)


def _is_rlock_locked(lock: Any) -> Any:
    return bool((table := _table()) and id(lock) in table.held) or _REAL[RLock]["locked"](lock)


def _put(queue: Any, item: object, block: object = True, timeout: object = None) -> None:
    if (thread := running.thread) and thread.is_doomed:
        return
    _REAL[SimpleQueue]["put"](queue, item)
    if table := _table():
        table.free(queue)


def _get(queue: Any, block: Any = True, timeout: Any = None) -> Any:
    thread, table = running.thread, _table()
    if thread is None or table is None:
        return _REAL[SimpleQueue]["get"](queue, block, timeout)
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")
    if thread.is_doomed:
        thread.block(Wait(""))
    seconds = 0 if not block else -1 if timeout is None else timeout
    site = thread.synchronise("SimpleQueue.get")
    if queue.empty():
        wait = Wait(site.text if site else "an item")
        if not table.wait_until(lambda: not queue.empty(), queue, thread, wait, seconds):
            raise Empty
    return _REAL[SimpleQueue]["get_nowait"](queue)


def _make_empty(error: Empty, *arguments: object) -> None:
    """A `Queue` is Python's own code, and this is the only sign that it was asked in vain."""
    Exception.__init__(error, *arguments)
    if thread := running.thread:
        thread.find_nothing()


def _get_nowait(queue: Any) -> Any:
    return _get(queue, False)


class _Unbound:
    """A condition binds its lock's methods, so one made before the run has the real ones."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._default = vars(threading.Condition).get(name)

    def __get__(self, condition: Any, owner: type | None = None) -> Any:
        kept = None if condition is None else vars(condition).get(self._name)
        if type(kept) is BuiltinMethodType:
            return getattr(kept.__self__, self._name)
        if kept is None and self._default is None:
            raise AttributeError(self._name)
        return kept or self._default.__get__(condition, owner)  # type: ignore[union-attr]

    def __set__(self, condition: Any, method: object) -> None:
        vars(condition)[self._name] = method


def lock_patches() -> Iterator[Patch]:
    stand_ins: dict[type, dict[str, object]] = {
        LockType: {
            **dict.fromkeys(("acquire", "acquire_lock"), _acquire_lock),
            **dict.fromkeys(("release", "release_lock", "__exit__"), _release_lock),
            "__enter__": _enter_lock,
        },
        RLock: {
            **dict.fromkeys(("acquire", "__enter__"), _acquire_rlock),
            **dict.fromkeys(("release", "__exit__"), _release_rlock),
            "_release_save": _release_save,
            "_acquire_restore": _acquire_restore,
            "_is_owned": _is_owned,
            "_recursion_count": _recursion_count,
            "locked": _is_rlock_locked,
        },
        SimpleQueue: {"put": _put, "put_nowait": _put, "get": _get, "get_nowait": _get_nowait},
    }
    for kind, methods in stand_ins.items():
        yield from (
            Patch(kind, name, each) for name, each in methods.items() if name in _REAL[kind]
        )
    yield Patch(Empty, "__init__", _make_empty)
    for name in "acquire", "release", "_release_save", "_acquire_restore", "_is_owned":
        yield Patch(threading.Condition, name, _Unbound(name))

"""Runs the real `concurrent.futures` on simulated threads, and finds failures that nobody read."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, _base
from concurrent.futures import thread as pools
from dataclasses import dataclass, replace
from functools import wraps
from itertools import count
from queue import SimpleQueue
from threading import Semaphore
from typing import Any
from weakref import WeakKeyDictionary, ref

from dsim.kernel.exceptions import as_violation
from dsim.patching.patcher import Patch
from dsim.runtimes.threads.module import PerProcess, in_threads
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim_traces.records import Violation

_set_exception, _cancel = Future.set_exception, Future.cancel
_initialise = ThreadPoolExecutor.__init__


@dataclass(frozen=True, slots=True)
class _Failure:
    future: ref[Future[Any]]
    exception: BaseException
    step: int
    time: float
    thread: str


class Pools:
    """What `concurrent.futures` keeps for a process."""

    def __init__(self, process: Process) -> None:
        self.queues: dict[Any, Any] = {}
        self.numbers = count()
        self.is_shutting_down = False
        self.unread: dict[object, _Failure] = {}
        # Its own state of each pool that it did not make.
        self.borrowed: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
        process.before_joining.append(self._join_workers)

    def unread_failure(self, *, has_finished: bool) -> Violation | None:
        """Until the process has finished, only a future that is gone will never be read."""
        if self.unread and not has_finished:
            gc.collect()
        for failure in self.unread.values():
            if has_finished or failure.future() is None:
                violation = as_violation(failure.exception, failure.step, failure.time)
                where = f"in a future of {failure.thread}, whose result nobody read"
                return replace(violation, message=f"{violation.message} ({where})")
        return None

    def _join_workers(self) -> None:
        self.is_shutting_down = True
        workers = list(self.queues.items())
        for _, queue in workers:
            queue.put(None)
        for worker, _ in workers:
            worker.join()


def _pools_of(process: Process) -> Pools:
    return process.slots.find(Pools) or process.slots.put(Pools, Pools(process))


class _IsShuttingDown:
    def __bool__(self) -> bool:
        thread = running.thread
        return thread is not None and _pools_of(thread.process).is_shutting_down


def _create(thread: Thread, pool: Any, *arguments: Any, **keywords: Any) -> None:
    pool._dsim_process = ref(thread.process)
    _initialise(pool, *arguments, **keywords)


class _PoolState:
    """A module's pool is shared by hosts and by runs. Each process gets workers of its own."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, pool: Any, owner: type | None = None) -> Any:
        if pool is None:
            return self
        try:
            return self._state_of(pool)[self._name]
        except KeyError:
            raise AttributeError(self._name) from None

    def __set__(self, pool: Any, value: object) -> None:
        self._state_of(pool)[self._name] = value

    @staticmethod
    def _state_of(pool: Any) -> dict[str, Any]:
        own: dict[str, Any] = vars(pool)
        thread = running.thread
        if thread is None or ((maker := own.get("_dsim_process")) and maker() is thread.process):
            return own
        borrowed = _pools_of(thread.process).borrowed
        if pool not in borrowed:
            borrowed[pool] = {
                "_threads": set(),
                "_work_queue": SimpleQueue(),
                "_idle_semaphore": Semaphore(0),
                "_shutdown": own.get("_shutdown", False),
                "_broken": own.get("_broken", False),
            }
        return borrowed[pool]


def _fail(thread: Thread, future: Any, exception: BaseException) -> None:
    process: Process = thread.process
    is_news = isinstance(exception, BaseException) and future._exception is None
    if is_news and not process.has_ended and "_dsim_is_unwanted" not in vars(future):
        engine, unread, key = process.engine, _pools_of(process).unread, object()
        unread[key] = _Failure(ref(future), exception, engine.log.count, engine.now, thread.name)
        future._dsim_unread = unread, key
    try:
        _set_exception(future, exception)
    except BaseException:
        if future._exception is not exception:
            _mark_read(future)
        raise


def _give_up(_: Thread, future: Any) -> bool:
    """To cancel says that the outcome is not wanted, as `map` does after its first failure."""
    future._dsim_is_unwanted = True
    _mark_read(future)
    return _cancel(future)


def _mark_read(future: Any) -> None:
    unread, key = vars(future).pop("_dsim_unread", ({}, None))
    unread.pop(key, None)


def _reading(name: str) -> Patch:
    real: Callable[..., object] = getattr(Future, name)

    @wraps(real)
    def read(future: Any, *arguments: Any, **keywords: Any) -> object:
        try:
            return real(future, *arguments, **keywords)
        finally:
            if future._exception is not None:
                _mark_read(future)
            del future  # The exception's traceback would keep it alive.

    return Patch(Future, name, read)


def _is_from_a_live_thread(_: object) -> bool:
    """An idle worker logs the exception that unwinds it after the run."""
    return running.thread is None or not running.thread.is_doomed


def executor_patches() -> Iterator[Patch]:
    yield Patch(_base.LOGGER, "filters", [*_base.LOGGER.filters, _is_from_a_live_thread])
    # `wait` and `as_completed` lock their futures in the order of this.
    yield Patch(_base, "id", lambda thing: hash(thing) if running.thread else id(thing))
    yield in_threads(Future, "set_exception", _fail)
    yield in_threads(Future, "cancel", _give_up)
    # From Python 3.15, asyncio copies a future's outcome with the last of these.
    readers = "result", "exception", "_get_snapshot"
    yield from (_reading(name) for name in readers if hasattr(Future, name))
    yield in_threads(ThreadPoolExecutor, "__init__", _create)
    for name in "_threads", "_work_queue", "_idle_semaphore", "_shutdown", "_broken":
        yield Patch(ThreadPoolExecutor, name, _PoolState(name))
    yield in_threads(
        ThreadPoolExecutor, "_counter", lambda t, *_: next(_pools_of(t.process).numbers)
    )
    queues = PerProcess(vars(pools)["_threads_queues"], lambda process: _pools_of(process).queues)
    yield Patch(pools, "_threads_queues", queues)
    yield Patch(pools, "_shutdown", _IsShuttingDown())

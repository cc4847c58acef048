"""Runs the real `concurrent.futures` on simulated threads, and finds failures that nobody read."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, _base
from concurrent.futures import thread as pools
from dataclasses import replace
from functools import wraps
from itertools import count
from queue import SimpleQueue
from threading import Semaphore
from typing import Any
from weakref import ref

from dsim.kernel.exceptions import as_violation
from dsim.patching.patcher import Patch
from dsim.runtimes.threads.module import PerProcess, hashed_in_order, in_threads
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim_traces.records import Violation

_POOL_STATE = ("_threads", "_work_queue", "_idle_semaphore", "_shutdown", "_broken")
_submit, _set_exception = ThreadPoolExecutor.submit, Future.set_exception
_initialise = ThreadPoolExecutor.__init__


class Pools:
    """What `concurrent.futures` keeps for a process."""

    def __init__(self, process: Process) -> None:
        self.queues: dict[Any, Any] = {}
        self.numbers = count()
        self.is_shutting_down = False
        # By the future's id: the exception, its step and time, and the thread that raised it.
        self.unread: dict[int, tuple[Future[Any], int, float, str]] = {}
        process.before_joining.append(self._join_workers)

    def unread_failure(self) -> Violation | None:
        for future, step, time, thread in self.unread.values():
            violation = as_violation(vars(future)["_exception"], step, time)
            where = f"in a future of {thread}, whose result nobody read"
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
    _initialise(pool, *arguments, **keywords)
    pool._dsim_process = ref(thread.process)


def _submit_here(thread: Thread, pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A pool of a module has the workers of an earlier run, or real ones. It starts afresh."""
    process: Process = thread.process
    home = pool._dsim_process() if hasattr(pool, "_dsim_process") else None
    if home is None or home.has_ended:
        before = {name: getattr(pool, name) for name in _POOL_STATE}
        process.on_end.append(lambda: vars(pool).update(before))
        pool._threads, pool._work_queue, pool._idle_semaphore = set(), SimpleQueue(), Semaphore(0)
        pool._dsim_process = ref(process)
    return _submit(pool, function, *args, **kwargs)


def _fail(thread: Thread, future: Any, exception: BaseException) -> None:
    process: Process = thread.process
    if not process.has_ended:
        failure = future, process.engine.log.count, process.engine.now, thread.name
        future._dsim_unread = _pools_of(process).unread
        future._dsim_unread[id(future)] = failure
    try:
        _set_exception(future, exception)
    except BaseException:
        if future._exception is not exception:
            _mark_read(future)
        raise


def _mark_read(future: Any) -> None:
    vars(future).pop("_dsim_unread", {}).pop(id(future), None)


def _reading(name: str) -> Patch:
    real: Callable[..., object] = getattr(Future, name)

    @wraps(real)
    def read(future: Any, timeout: float | None = None) -> object:
        try:
            return real(future, timeout)
        finally:
            if future._exception is not None:
                _mark_read(future)
            del future  # The exception's traceback would keep it alive.

    return Patch(Future, name, read)


def executor_patches() -> Iterator[Patch]:
    yield from hashed_in_order(Future)
    # `wait` and `as_completed` lock their futures in the order of this.
    yield Patch(_base, "id", lambda thing: hash(thing) if running.thread else id(thing))
    yield in_threads(Future, "set_exception", _fail)
    yield from map(_reading, ("result", "exception"))
    yield in_threads(ThreadPoolExecutor, "__init__", _create)
    yield in_threads(ThreadPoolExecutor, "submit", _submit_here)
    yield in_threads(
        ThreadPoolExecutor, "_counter", lambda t, *_: next(_pools_of(t.process).numbers)
    )
    queues = PerProcess(vars(pools)["_threads_queues"], lambda process: _pools_of(process).queues)
    yield Patch(pools, "_threads_queues", queues)
    yield Patch(pools, "_shutdown", _IsShuttingDown())

"""Has `threading`, `_thread` and `atexit` act on the simulated process of the thread that asks."""

import _thread
import atexit
import contextvars
import queue
import re
import sys
import threading
import time  # noqa: TID251
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from functools import partial, wraps
from itertools import count
from typing import Any

from dsim.patching.imports import is_importing_library
from dsim.patching.patcher import Patch
from dsim.runtimes.threads.owners import caller_role
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim.runtimes.threads.waits import Hold, Wait, WaitQueue
from dsim_traces.durations import SECOND

# Idents look like Linux's, which are addresses, and native ids like its thread ids.
_FIRST_IDENT = 0x7D00_0000_0000
_FIRST_NATIVE_ID = 100_000
_THREADS_PER_HOST = 2**20
_threading: Any = threading


def in_threads(
    home: object, name: str, simulated: Callable[..., object], *, copies: bool = False
) -> Patch:
    """Calls `simulated(thread, ...)` in a simulated thread, and the real function elsewhere."""
    real = vars(home)[name]

    @wraps(real)
    def either(*arguments: Any, **keywords: Any) -> Any:
        thread = running.thread
        if thread is None:
            return real(*arguments, **keywords)
        return simulated(thread, *arguments, **keywords)

    return Patch(
        home, name, either if isinstance(home, type) else staticmethod(either), copies=copies
    )


class PerProcess(MutableMapping[Any, Any]):
    """Stands in for a module's dict, of which each simulated process has its own."""

    def __init__(self, real: Any, own: Callable[[Process], Any]) -> None:
        self._real, self._own = real, own

    def _items(self) -> Any:
        return self._real if (thread := running.thread) is None else self._own(thread.process)

    def __getitem__(self, key: object) -> Any:
        return self._items()[key]

    def __setitem__(self, key: object, value: object) -> None:
        self._items()[key] = value

    def __delitem__(self, key: object) -> None:
        del self._items()[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._items()))

    def __len__(self) -> int:
        return len(self._items())

    def values(self) -> Any:
        return list(self._items().values())


class _Handle:
    """Stands in for the operating system's thread behind a `threading.Thread`."""

    def __init__(self, thread: Thread) -> None:
        self.ident = ident_of(thread)
        self.thread: Thread | None = thread
        self._joiners = WaitQueue()

    def is_done(self) -> bool:
        return self.thread is None

    def join(self, timeout: float | None = None) -> None:
        if (waiter := running.thread) is None:
            return
        waiter.synchronise("Thread.join")
        if timeout is not None and timeout <= 0:
            waiter.poll()
        elif thread := self.thread:
            wait = Wait(f"{thread.name} to end", hold=lambda: Hold(thread) if self.thread else None)
            clock = waiter.process.host.clock
            left_us = None if timeout is None else timeout * SECOND
            due_us = clock.monotonic() + (left_us or 0)
            while self._joiners.wait(waiter, wait, left_us) and self.thread:  # A signal came.
                if left_us is not None:
                    left_us = max(0, due_us - clock.monotonic())

    def finish(self) -> None:
        self.thread = None
        self._joiners.wake()


class _Module:
    """What `threading` keeps in its globals."""

    def __init__(self, process: Process) -> None:
        self.names = count(1)
        self.active: dict[int, Any] = {}
        self.main: Any = _threading._MainThread.__new__(_threading._MainThread)
        self._process = process

    def adopt_main(self) -> None:
        process = self._process
        threading.Thread.__init__(self.main, name="MainThread", daemon=False)
        self.adopt(self.main, process.main)
        process.before_joining.insert(0, self.main._dsim_handle.finish)
        process.on_end.append(self._stop_all)

    def adopt(self, public: Any, thread: Thread) -> None:
        public._dsim_handle = handle = _Handle(thread)
        for name in vars(public).keys() & {"_handle", "_os_thread_handle"}:
            if type(getattr(public, name)).__name__ == "_ThreadHandle":
                setattr(public, name, handle)
        public._ident, public._native_id = handle.ident, _native_id(thread)
        public._started._flag = True
        self.active[handle.ident] = public

    def retire(self, public: Any) -> None:
        public._dsim_handle.finish()
        if sys.version_info < (3, 13):
            public._is_stopped = True
        self.active.pop(public._ident, None)

    def _stop_all(self) -> None:
        for public in list(self.active.values()):
            if hasattr(public, "_dsim_handle") and public._dsim_handle.thread:
                public._dsim_handle.finish()
                vars(public).update({"_is_stopped": True} if sys.version_info < (3, 13) else {})


def _module_of(process: Process) -> _Module:
    if (module := process.slots.find(_Module)) is None:
        module = process.slots.put(_Module, _Module(process))
        module.adopt_main()
    return module


def ident_of(thread: Thread) -> int:
    number: int = thread.process.host.number * _THREADS_PER_HOST + thread.number
    return _FIRST_IDENT + 4096 * number


def _native_id(thread: Thread) -> int:
    return _FIRST_NATIVE_ID + thread.number


def _start(starter: Thread, public: Any) -> None:
    if not public._initialized:
        raise RuntimeError("thread.__init__() not called")
    if public._started.is_set():
        raise RuntimeError("threads can only be started once")
    process: Process = starter.process
    module = _module_of(process)
    context = getattr(public, "_context", None)
    if sys.version_info < (3, 14) or not isinstance(context, contextvars.Context):
        inherits = getattr(sys.flags, "thread_inherit_context", False)
        context = contextvars.copy_context() if inherits else contextvars.Context()

    def body() -> None:
        try:
            context.run(public.run)
        except SystemExit as exit:  # The usual hook ignores it, and a program's own may not.
            threading.excepthook(
                threading.ExceptHookArgs((type(exit), exit, exit.__traceback__, public))
            )

    # A library numbers its threads through all the runs of a process, and names are hashed.
    name = re.sub(r"\d+", "N", public.name) if caller_role() == "library" else public.name
    thread = process.spawn(body, name, daemon=public.daemon)
    module.adopt(public, thread)
    thread.at_exit.append(partial(module.retire, public))
    starter.synchronise("Thread.start")


def _start_bare(
    starter: Thread, function: Any, arguments: Any, keywords: dict[str, Any] | None = None
) -> int:
    if not callable(function) or not isinstance(arguments, tuple):
        raise TypeError("start_new_thread() takes a function and a tuple")

    def body() -> None:
        with suppress(SystemExit):
            function(*arguments, **keywords or {})

    thread = starter.process.spawn(body, getattr(function, "__name__", "thread"), daemon=True)
    thread.at_exit.append(lambda: _module_of(thread.process).active.pop(ident_of(thread), None))
    starter.synchronise("start_new_thread")
    return ident_of(thread)


def _by_handle(name: str, simulated: Callable[..., object]) -> Patch:
    real = getattr(threading.Thread, name)

    @wraps(real)
    def either(public: Any, *arguments: Any, **keywords: Any) -> Any:
        chosen = simulated if "_dsim_handle" in vars(public) else real
        return chosen(public, *arguments, **keywords)

    return Patch(threading.Thread, name, either)


def _join(public: Any, timeout: float | None = None) -> None:
    if public is threading.current_thread():
        raise RuntimeError("cannot join current thread")
    public._dsim_handle.join(timeout)


def _register(thread: Thread, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    # What a module registers once for the real process must stay there.
    if is_importing_library() or caller_role() == "sealed":
        return _real_register(function, *arguments, **keywords)
    thread.process.at_exit.append(partial(function, *arguments, **keywords))
    return function


def _unregister(thread: Thread, function: object) -> None:
    hooks = thread.process.at_exit
    hooks[:] = [hook for hook in hooks if getattr(hook, "func", None) != function]


_real_register = atexit.register


def module_patches() -> Iterator[Patch]:
    yield in_threads(threading.Thread, "start", _start)
    yield _by_handle("join", _join)
    yield _by_handle("is_alive", lambda public: not public._dsim_handle.is_done())
    yield in_threads(_thread, "start_new_thread", _start_bare, copies=True)
    yield in_threads(_thread, "get_ident", ident_of, copies=True)
    yield in_threads(_thread, "get_native_id", _native_id, copies=True)
    yield in_threads(_thread, "_count", lambda thread: len(thread.process.threads) - 1)
    yield in_threads(threading, "main_thread", lambda t: _module_of(t.process).main, copies=True)
    yield in_threads(threading, "_counter", lambda thread: next(_module_of(thread.process).names))
    yield Patch(
        threading, "_active", PerProcess(_threading._active, lambda p: _module_of(p).active)
    )
    yield Patch(threading, "_limbo", PerProcess(_threading._limbo, lambda _: {}))
    # Outside simulated threads, these time real waits.
    yield in_threads(threading, "_time", lambda _: time.monotonic())
    yield in_threads(queue, "time", lambda _: time.monotonic())
    yield in_threads(atexit, "register", _register, copies=True)
    yield in_threads(atexit, "unregister", _unregister, copies=True)

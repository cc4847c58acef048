"""Notices what nothing awaits and asyncio keeps quiet about: a gather's results, and coroutines."""

import asyncio
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

from dsim.patching.current import current
from dsim.patching.ownership import is_users
from dsim.patching.patcher import Patch
from dsim.runtimes.aio.runtime import runtime_of
from dsim.runtimes.threads.thread import running

_Gathering: Any = vars(asyncio.tasks)["_GatheringFuture"]
_RUN_HANDLE = asyncio.Handle._run.__code__


class _Failure(asyncio.Future[None]):
    """Has a gather's failed assert as its exception, and is judged as any unread future is."""

    _children = ()


class _FailedGather(_Gathering):  # type: ignore[misc]
    def result(self) -> Any:
        self.failure.exception()
        return super().result()

    def __await__(self) -> Any:
        self.failure.exception()
        return super().__await__()

    __iter__ = __await__


def _set_results(gather: Any, results: Any) -> None:
    """With `return_exceptions`, asyncio counts an exception as read once it is in the list."""
    asyncio.Future.set_result(gather, results)
    if (run := current.run) is None or not hasattr(gather._loop, "ledger"):
        return
    for child in gather._children:  # noqa: SLF001
        if child._exception is not None and run.caught.assertion_in(child._exception):
            gather.failure = _Failure(loop=gather._loop)
            gather.failure.set_exception(child._exception)
            gather.__class__ = _FailedGather
            return


def _on_unawaited(coroutine: Any) -> None:
    thread = running.thread
    if thread and not thread.is_doomed and thread.process.boot.alive:
        host, name = thread.process.host, coroutine.__qualname__
        # What the collector finds may be left from an earlier run.
        is_of_this_run = not runtime_of(host.sim.engine).is_collecting
        if is_of_this_run and _has_called_a_function(sys._getframe(1)):
            host.sim.engine.properties.doubt(
                f"A callback on {host.name} made the coroutine {name}(), which never ran. "
                "An event loop does not await its callbacks: use asyncio.create_task()."
            )
        elif is_of_this_run and is_users(coroutine.cr_code, coroutine.cr_frame.f_globals):
            host.sim.warn(f"The coroutine {name}() on {host.name} was never awaited")
    if coroutine.cr_origin is None:  # Python's own function would blame this line.
        text = f"coroutine '{coroutine.__qualname__}' was never awaited"
        warnings.warn(text, RuntimeWarning, stacklevel=2, source=coroutine)
    else:
        _WARN.displaced(coroutine)


def _has_called_a_function(frame: FrameType) -> bool:
    """A task's step is a callback too, and drops the arguments of one that is cancelled early."""
    if frame.f_code is not _RUN_HANDLE:
        return False
    callback = frame.f_locals["self"]._callback  # noqa: SLF001
    while isinstance(callback, partial):
        callback = callback.func
    return hasattr(callback, "__code__")


_WARN = Patch(warnings, "_warn_unawaited_coroutine", _on_unawaited)


def unawaited_patches() -> Iterator[Patch]:
    yield Patch(_Gathering, "set_result", _set_results)
    yield _WARN

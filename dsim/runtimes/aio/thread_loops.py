"""Has CPython's own event loop, when a simulated thread makes one, follow the seed and be judged.

Its selector, its self-pipe and its clock are simulated already. What is left is the order of its
tasks and timers, its exceptions, and the policy, of which each process has its own.
"""

import asyncio
import socket
from asyncio import BaseEventLoop, TimerHandle, selector_events
from collections.abc import Callable, Iterator
from functools import partial, wraps
from heapq import heappush
from math import inf
from typing import Any, NoReturn

from dsim.patching.current import ActiveRun
from dsim.patching.patch_asyncio import PROCESS, patch_asyncio
from dsim.patching.patcher import Group, Patch
from dsim.patching.refusals import refusing
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.policy import policy_patches
from dsim.runtimes.aio.runtime import runtime_of
from dsim.runtimes.aio.signals import add_signal_handler, remove_signal_handler
from dsim.runtimes.aio.unawaited import unawaited_patches
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim_traces.durations import SECOND
from dsim_traces.errors import UsageError

_real: dict[str, Any] = {**vars(BaseEventLoop)}
_real_accept: Any = vars(selector_events.BaseSelectorEventLoop)["_accept_connection2"]
_THE_END = Wait("the end of the run")


class _Timer(TimerHandle):
    """A real clock moves between two readings, so of two equal delays the later ends later.

    Only timers that are given the very same deadline tie. asyncio leaves their order undefined: it
    depends on which other timers are pending. So the seed decides it.
    """

    __slots__ = ("length_us", "rank")
    length_us: float
    rank: tuple[float, int, float]

    def __lt__(self, other: Any) -> bool:
        return bool(self.rank < other.rank)


def _initialise(loop: Any) -> None:
    _real["__init__"](loop)
    if (thread := running.thread) and not hasattr(loop, "ledger"):
        process = thread.process
        runtime_of(process.engine).add(loop, process, partial(_fail, process))


def _fail(process: Process, error: BaseException) -> None:
    """The code that runs the loop could catch an exception, so none is raised to it."""
    if process.has_ended:
        return
    if isinstance(error, UsageError):
        process.engine.after(0, _raise, error)
    else:
        process.engine.fail(error)
    if thread := running.thread:
        thread.park(_THE_END)


def _raise(error: BaseException) -> NoReturn:
    raise error


def _create_task(ledger: Ledger, coro: Any, **options: Any) -> Any:
    ledger.loop._check_closed()
    return ledger.create_task(coro, **options)


def _call_at(ledger: Ledger, when: Any, callback: Any, *args: Any, context: Any = None) -> _Timer:
    loop = ledger.loop
    if when is None:
        raise TypeError("when cannot be None")
    loop._check_closed()
    if loop.get_debug():
        loop._check_thread()
        loop._check_callback(callback, "call_at")
    timer: Any = _Timer(when, callback, args, loop, context)
    if when is not ledger.last_deadline:
        ledger.last_deadline = when
        ledger.deadline_count += 1
    timer.rank = when, ledger.deadline_count, ledger.rng.random()
    timer.length_us = when * SECOND - ledger.host.clock.monotonic()
    timer._scheduled = True
    heappush(loop._scheduled, timer)
    return timer  # type: ignore[no-any-return]


def _call_soon_threadsafe(ledger: Ledger, *arguments: Any, **keywords: Any) -> Any:
    if thread := running.thread:
        thread.synchronise("call_soon_threadsafe")
    handle = _real["call_soon_threadsafe"](ledger.loop, *arguments, **keywords)
    if thread:
        thread.synchronise("call_soon_threadsafe")
    return handle


def _run_forever(ledger: Ledger) -> None:
    ledger.loop._check_running()
    ledger.thread = running.thread
    try:
        _real["run_forever"](ledger.loop)
    finally:
        ledger.thread = None


def _run_once(loop: Any) -> None:
    _real["_run_once"](loop)
    ledger = vars(loop).get("ledger")
    if ledger is not None and ledger.slowness.applies:
        due_us = loop._scheduled[0].when() * SECOND if loop._scheduled else inf
        left_us = due_us - ledger.host.clock.monotonic()
        ledger.slowness.end_turn(has_work=bool(loop._ready), next_timer_us=left_us)


async def _look_up(function: Callable[..., object], *arguments: object) -> object:
    """A simulated name needs no thread."""
    await asyncio.sleep(0)
    return function(*arguments)


def _getaddrinfo(
    _: Ledger,
    host: Any,
    port: Any,
    *,
    family: int = 0,
    type: int = 0,
    proto: int = 0,
    flags: int = 0,
) -> Any:
    return _look_up(socket.getaddrinfo, host, port, family, type, proto, flags)


def _getnameinfo(_: Ledger, sockaddr: Any, flags: int = 0) -> Any:
    return _look_up(socket.getnameinfo, sockaddr, flags)


def _accept(loop: Any, factory: Callable[[], object], *arguments: Any, **keywords: Any) -> Any:
    """Outside debug mode, asyncio says nothing of an exception in a server's protocol factory."""

    def make_protocol() -> object:
        try:
            return factory()
        except Exception as error:
            loop.call_exception_handler({"message": "Error in a factory", "exception": error})
            raise

    chosen = make_protocol if hasattr(loop, "ledger") else factory
    return _real_accept(loop, chosen, *arguments, **keywords)


def _in_simulated_loops(
    name: str, simulated: Callable[..., object], home: type = BaseEventLoop
) -> Patch:
    real = vars(home)[name]

    @wraps(real)
    def either(loop: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if (ledger := vars(loop).get("ledger")) is None:
            return real(loop, *arguments, **keywords)
        return simulated(ledger, *arguments, **keywords)

    return Patch(home, name, either)


def _patches() -> Iterator[Patch]:
    yield Patch(BaseEventLoop, "__init__", _initialise)
    yield Patch(selector_events.BaseSelectorEventLoop, "_accept_connection2", _accept)
    yield Patch(BaseEventLoop, "_run_once", _run_once)
    yield _in_simulated_loops("create_task", _create_task)
    yield _in_simulated_loops("call_at", _call_at)
    yield _in_simulated_loops("call_soon_threadsafe", _call_soon_threadsafe)
    yield _in_simulated_loops("run_forever", _run_forever)
    yield _in_simulated_loops("getaddrinfo", _getaddrinfo)
    yield _in_simulated_loops("getnameinfo", _getnameinfo)
    yield _in_simulated_loops("call_exception_handler", Ledger.handle)
    yield _in_simulated_loops("default_exception_handler", Ledger.judge)
    yield _in_simulated_loops("add_signal_handler", add_signal_handler, asyncio.SelectorEventLoop)
    yield _in_simulated_loops(
        "remove_signal_handler", remove_signal_handler, asyncio.SelectorEventLoop
    )
    for name in "subprocess_exec", "subprocess_shell":
        yield _in_simulated_loops(name, refusing(f"loop.{name}()", PROCESS))
    yield from policy_patches()
    yield from unawaited_patches()


_LOOPS = Group("event loops", _patches, also_in=("asyncio",))


def switch_on(run: ActiveRun) -> None:
    patch_asyncio(run)
    run.switch_on(_LOOPS)
    runtime_of(run.sim.engine).watch(run)

"""The part of an async host's event loop that runs callbacks, now or at a virtual time.

Callbacks run first come, first served, as asyncio promises, and take no time unless a fault slows
the loop. One step runs them until none is ready. What real timing would decide, the seed decides:
the order of timers with the same deadline, and whether they fire in the same turn of the loop.

They run in the main thread of the host's process, so one may block. Between steps that thread is
parked, and whatever gives the loop work resumes it within its own step. So it needs no self-pipe.
"""

import asyncio
import math
import selectors
import sys
from asyncio import Handle, TimerHandle, _set_running_loop
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextvars import Context
from functools import cached_property, partial
from typing import Any

from dsim.kernel.timers import Timer
from dsim.patching.patch_asyncio import OrderedWeakSet
from dsim.runtimes.aio.runtime import runtime_of
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.system.polling import watch
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim_traces.durations import MS, SECOND

# A loop that is never at rest, as with `while not done: await sleep(0)`, must let time pass. It
# does so at about a real loop's speed at first, and then faster, before it counts as spinning.
_TURNS_PER_STEP = 100
_BUSY_US = 500
_BUSY_STEPS = 1_000
_LONG_BUSY_US = 200 * MS
_MAX_BUSY_STEPS = 20_000
# Whether the loop's tasks are stuck is for the check of tasks to say, and not that of threads.
_AT_REST = Wait("its event loop to have work", "request")


class _Timeout(TimerHandle):
    __slots__ = ("due_us", "length_us")
    due_us: int
    length_us: int
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


class Scheduler(asyncio.SelectorEventLoop):
    _debug = False
    _ready: deque[Handle]

    def __init__(self, process: Process) -> None:
        self.process, self.host = process, process.host
        self.boot, self.engine = process.boot, process.engine
        self.ledger = runtime_of(self.engine).add(self, process, self._fail)
        self.rng = self.ledger.rng
        self._thread = self.ledger.thread = process.add_main(self._serve)
        self._thread.wait = _AT_REST
        super().__init__(selectors.SelectSelector())
        del self._selector  # Most hosts never need one.
        # Whether the ready callbacks will be run without a further step being queued.
        self.is_awake = False
        # An exception that ends the run, once the callback in hand returns.
        self.failure: BaseException | None = None
        self.deadlines: dict[int, tuple[Timer, dict[_Timeout, None]]] = {}
        # Whether a descriptor may be ready.
        self._should_select = False
        self._busy_steps = 0
        self._is_continuing = False
        self._is_ending_turn = False
        # The timers that fell due in a slow turn. As in a real loop, the next one's I/O is first.
        self._overdue: list[_Timeout] = []

    def time(self) -> float:
        return self.host.clock.monotonic() / SECOND

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Handle:
        handle = Handle(callback, args, self, context)
        self._ready.append(handle)
        # As in a real loop, this does not wake it for another thread.
        if not self.is_awake and not self._is_in_other_thread():
            self._wake_soon()
        return handle

    def call_soon_threadsafe(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Handle:
        thread = running.thread
        if thread is None or not self._is_in_other_thread():
            return self.call_soon(callback, *args, context=context)
        thread.synchronise("call_soon_threadsafe")
        handle = self.call_soon(callback, *args, context=context)
        if self._thread.wait is _AT_REST:
            self.is_awake = True
            self._thread.wake()
        thread.synchronise("call_soon_threadsafe")
        return handle

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> TimerHandle:
        if delay is None:
            raise TypeError("delay must not be None")
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Any = None
    ) -> TimerHandle:
        if when is None:
            raise TypeError("when cannot be None")
        handle = _Timeout(when, callback, args, self, context)
        handle.due_us = -1
        if when == math.inf or not self.boot.alive:
            return handle
        now_us = int(self.host.clock.monotonic())
        is_later = when > now_us / SECOND
        handle.due_us = due_us = max(round(when * SECOND), now_us + 1) if is_later else now_us
        handle.length_us = due_us - now_us
        if due_us not in self.deadlines:
            delay = self.host.clock.span(due_us - now_us)
            timer = self.engine.timer(self.boot, delay, "asyncio", partial(self._fire, due_us))
            self.deadlines[due_us] = timer, {}
        self.deadlines[due_us][1][handle] = None
        return handle

    def timers(self) -> Iterator[TimerHandle]:
        return (handle for _, handles in self.deadlines.values() for handle in handles)

    def run_ready(self) -> None:
        """Runs callbacks within the open step. Set `is_awake` first, then make some ready.

        If the loop's thread is in the middle of a callback, they run when that has returned.
        """
        if self._thread.wait is _AT_REST:
            self.process.run(self._thread)

    def _serve(self) -> None:
        _set_running_loop(self)
        self._asyncgens = OrderedWeakSet()
        sys.set_asyncgen_hooks(firstiter=self._asyncgens.add, finalizer=_close_generator)
        ready, boot, park = self._ready, self.boot, self._thread.park
        slowness = self.ledger.slowness
        while True:
            self.is_awake = True
            turns = 0
            while (ready or self._should_select) and boot.running and turns < _TURNS_PER_STEP:
                turns += 1
                if self._should_select:
                    self._select()
                for _ in range(len(ready)):
                    handle = ready.popleft()
                    if not handle._cancelled and boot.alive:
                        handle._run()
                    if self.failure is not None:
                        failure, self.failure = self.failure, None
                        raise failure
                handle = None  # type: ignore[assignment]  # It would keep its arguments alive.
                if slowness.applies:
                    self._end_slow_turn()
            if ready or self._should_select:
                self._go_on_later()
            else:
                self.is_awake = False
                self._busy_steps = 0
            park(_AT_REST)

    def _end_slow_turn(self) -> None:
        self._is_ending_turn = True
        self.ledger.slowness.end_turn(has_work=bool(self._ready or self._should_select))
        self._is_ending_turn = False
        if self._overdue:
            self._should_select = True

    @cached_property
    def _selector(self) -> selectors.BaseSelector:
        selector = selectors.EpollSelector()
        watch(descriptors_of(self.process), selector, self._on_descriptor)
        return selector

    def _select(self) -> None:
        self._should_select = False
        if "_selector" in vars(self) and (events := self._selector.select(0)):
            self._should_select = True  # What is not read in this turn stays ready.
            self._process_events(events)  # type: ignore[attr-defined]
        self._ready.extend(self._overdue)
        self._overdue.clear()

    def _on_descriptor(self) -> None:
        self._should_select = True
        if not self.is_awake:
            self._wake_soon()

    def _make_self_pipe(self) -> None:
        pass

    def _fail(self, error: BaseException) -> None:
        self.failure = self.failure or error

    def _is_in_other_thread(self) -> bool:
        thread = running.thread
        return thread is not None and thread is not self._thread and thread.process is self.process

    def _wake_soon(self) -> None:
        self.is_awake = True
        if self.boot.alive:
            self.engine.after(0, self._wake, None)

    def _timer_handle_cancelled(self, handle: Any) -> None:
        timer, handles = self.deadlines.get(handle.due_us, (None, {}))
        if timer is not None and handle in handles:
            del handles[handle]
            if not handles:
                timer.cancel()
                del self.deadlines[handle.due_us]

    def _fire(self, due_us: int) -> None:
        handles = list(self.deadlines.pop(due_us)[1])
        if len(handles) > 1:
            # Deadlines that were past when they were set can differ, and keep their order.
            self.rng.shuffle(handles)
            handles.sort(key=lambda handle: round(handle.when() * SECOND))
        if self._is_ending_turn or self._overdue:
            self._overdue += handles
            return
        last = handles[-1]
        together = len(handles) == 1 or not self.rng.chance(0.5)
        for handle in handles:
            self._ready.append(handle)
            if not together or handle is last:
                self.run_ready()

    def _go_on_later(self) -> None:
        self._busy_steps += 1
        if self._busy_steps > _MAX_BUSY_STEPS:
            self.engine.end("spin")
        elif self.boot.alive and not self._is_continuing:
            self._is_continuing = True
            delay = _BUSY_US if self._busy_steps < _BUSY_STEPS else _LONG_BUSY_US
            self.engine.after(delay, self._continue, None)

    def _continue(self, _: None) -> None:
        self._is_continuing = False
        self._wake(None)

    def _wake(self, _: None) -> None:
        if not self.boot.running:
            self.engine.hold(self.boot, self._wake, None)
        elif (self._ready or self._should_select) and self._thread.wait is _AT_REST:
            self.engine.begin(self.boot, {"kind": "wake", "process": "asyncio"})
            self.run_ready()


def _close_generator(generator: AsyncGenerator[Any, Any]) -> None:
    loop = asyncio._get_running_loop()
    if isinstance(loop, Scheduler) and loop.boot.alive:
        loop.create_task(generator.aclose())

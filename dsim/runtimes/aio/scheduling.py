"""The part of the event loop that runs callbacks, now or at a virtual time.

Callbacks run first come, first served, as asyncio promises, and take no time. One step runs them
until none is ready. What real timing would decide, the seed decides: the order of timers with the
same deadline, and whether they fire in the same turn of the loop.
"""

import asyncio
import math
from asyncio import Handle, TimerHandle, _set_running_loop
from collections import deque
from collections.abc import Callable
from contextvars import Context
from functools import partial
from typing import Any

from dsim.kernel.timers import Timer
from dsim.runtimes.aio.runtime import Runtime
from dsim.world.host import Host
from dsim_traces.durations import MS, SECOND

# A loop that is never at rest, as with `while not done: await sleep(0)`, must let time pass. It
# does so at about a real loop's speed at first, and then faster, before it counts as spinning.
_TURNS_PER_STEP = 100
_BUSY_US = 500
_BUSY_STEPS = 1_000
_LONG_BUSY_US = 200 * MS
_MAX_BUSY_STEPS = 20_000


class _Timeout(TimerHandle):
    __slots__ = ("due_us", "length_us")
    due_us: int
    length_us: int
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


class Scheduler(asyncio.AbstractEventLoop):
    is_simulated = True

    def __init__(self, host: Host, runtime: Runtime) -> None:
        self.host = host
        self.boot = host.boot
        self.engine = host.sim.engine
        self.runtime = runtime
        self.rng = host.sim.rng(f"loop {host.name}")
        # Whether the ready callbacks will be run without a further step being queued.
        self.is_awake = False
        # An exception that ends the run, once the callback in hand returns.
        self.failure: BaseException | None = None
        self.deadlines: dict[int, tuple[Timer, dict[_Timeout, None]]] = {}
        self._ready: deque[Handle] = deque()
        self._busy_steps = 0
        self._is_continuing = False

    def time(self) -> float:
        return self.host.clock.monotonic() / SECOND

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Handle:
        handle = Handle(callback, args, self, context)
        self._ready.append(handle)
        if not self.is_awake:
            self.is_awake = True
            if self.boot.alive:
                self.engine.after(0, self._wake, None)
        return handle

    call_soon_threadsafe = call_soon  # type: ignore[assignment]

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

    def longest_timer_us(self) -> int:
        """Of those that are pending, from when it was set."""
        pending = (handle for _, handles in self.deadlines.values() for handle in handles)
        return max((handle.length_us for handle in pending), default=0)

    def run_ready(self) -> None:
        """Runs callbacks within the open step. Set `is_awake` first, then make some ready."""
        ready, boot, engine = self._ready, self.boot, self.engine
        if engine.log.count >= self.runtime.attend_at:
            self.runtime.attend()
        self.is_awake = True
        turns = 0
        _set_running_loop(self)
        try:
            while ready and boot.running and turns < _TURNS_PER_STEP:
                turns += 1
                for _ in range(len(ready)):
                    handle = ready.popleft()
                    if not handle._cancelled and boot.alive:
                        handle._run()
                    if self.failure is not None:
                        failure, self.failure = self.failure, None
                        raise failure
        finally:
            _set_running_loop(None)
        if ready:
            self._go_on_later()
        else:
            self.is_awake = False
            self._busy_steps = 0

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
        elif self._ready:
            self.engine.begin(self.boot, {"kind": "wake", "process": "asyncio"})
            self.run_ready()

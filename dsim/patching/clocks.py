"""Has the functions of `time` follow the simulation."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dsim.patching.current import ActiveRun, real_loop
from dsim.patching.imports import is_importing_library
from dsim.patching.lingering import undo_soon
from dsim.patching.patcher import Patch, during_runs
from dsim.patching.refusals import refuse
from dsim_traces.durations import SECOND

# Every run begins at midnight on 1 January 2030, UTC.
EPOCH_US = 1_893_456_000 * SECOND
_MAX_READINGS_PER_STEP = 1_000_000
_CPU_US_PER_READING = 100
_SLEEP_WARNING = (
    "time.sleep() returned at once, since it cannot pass simulated time. "
    "Use `yield sim.timeout(...)` or `await asyncio.sleep(...)`."
)


def microseconds(run: ActiveRun, *, of_day: bool) -> float:
    engine = run.sim.engine
    lead_us = run.thread.read_clock() if run.thread else 0
    run.clock_readings = run.clock_readings + 1 if run.clock_step == engine.log.count else 0
    run.clock_step = engine.log.count
    if run.clock_readings > _MAX_READINGS_PER_STEP:
        refuse(
            run,
            "a loop waits for the clock, which stands still until simulated code yields or "
            "awaits. Wait with `yield sim.timeout(...)` or `await asyncio.sleep(...)`",
        )
    clock = engine.boot.clock
    now = engine.now if type(engine.now) is int else float(engine.now)
    if of_day:
        return EPOCH_US + lead_us + (clock.now() if clock else now)
    return lead_us + (clock.monotonic() if clock else now)


def _seconds(run: ActiveRun) -> float:
    return microseconds(run, of_day=True) / SECOND


def _monotonic(run: ActiveRun) -> float:
    if (loop := real_loop()) not in run.known_loops:
        run.known_loops.append(loop)  # So that it can clean up.
        refuse(
            run,
            "asyncio.run() starts a real event loop, which would wait for ever on the "
            "simulation's clock. Make the async function a host: network.host(name, function)",
        )
    return microseconds(run, of_day=False) / SECOND


def _sleep(run: ActiveRun, seconds: float) -> None:
    if run.thread is not None:
        run.thread.sleep(seconds)
    else:
        run.sim.warn(_SLEEP_WARNING)


class _ProcessorTime:
    used_us = 0


def _processor_us(run: ActiveRun) -> int:
    """Waiting uses none. Each reading uses a little, so that a loop which burns some will end."""
    slots = run.sim.engine.boot.slots
    clock = slots.find(_ProcessorTime) or slots.put(_ProcessorTime, _ProcessorTime())
    if not is_importing_library():
        clock.used_us += _CPU_US_PER_READING
    return clock.used_us


def _clock_us(run: ActiveRun, clock: int) -> float:
    def is_among(*names: str) -> bool:
        return any(getattr(time, f"CLOCK_{name}", None) == clock for name in names)

    time.clock_getres(clock)  # It raises the real error for a clock that does not exist.
    if clock < 0 or is_among("PROCESS_CPUTIME_ID", "THREAD_CPUTIME_ID"):
        return _processor_us(run)
    # Python has no name for Linux's coarse time of day.
    is_coarse = sys.platform == "linux" and clock == 5
    return microseconds(run, of_day=is_coarse or is_among("REALTIME", "TAI"))


def _times(run: ActiveRun) -> os.times_result:
    elapsed = microseconds(run, of_day=False) / SECOND
    return os.times_result((_processor_us(run) / SECOND, 0.0, 0.0, 0.0, elapsed))


def _in_both_units(name: str, read_us: Callable[..., float]) -> Iterator[Patch]:
    if hasattr(time, name):
        yield during_runs(time, name, lambda *given: read_us(*given) / SECOND)
        yield during_runs(time, f"{name}_ns", lambda *given: int(read_us(*given) * 1000))


def clock_patches() -> Iterator[Patch]:
    def of_now(name: str) -> Patch:
        real = getattr(time, name)
        return during_runs(
            time, name, lambda run, when=None: real(_seconds(run) if when is None else when)
        )

    yield during_runs(time, "time", _seconds)
    yield during_runs(time, "time_ns", lambda run: int(microseconds(run, of_day=True) * 1000))
    for name in "monotonic", "perf_counter":
        yield during_runs(time, name, _monotonic)
        yield during_runs(
            time, f"{name}_ns", lambda run: int(microseconds(run, of_day=False) * 1000)
        )
    yield from map(of_now, ("gmtime", "localtime", "ctime"))
    strftime, asctime = time.strftime, time.asctime
    yield during_runs(
        time, "strftime", lambda _, form, when=None: strftime(form, when or time.localtime())
    )
    yield during_runs(time, "asctime", lambda _, when=None: asctime(when or time.localtime()))
    yield during_runs(time, "sleep", _sleep)
    yield from _in_both_units("process_time", _processor_us)
    yield from _in_both_units("thread_time", _processor_us)
    yield from _in_both_units("clock_gettime", _clock_us)
    yield during_runs(os, "times", _times)


class _Zone:
    """The C library reads a file whenever the zone changes, so a search stays in UTC."""

    def __init__(self) -> None:
        self._is_needed = self._is_changed = False
        self._real: str | None = None

    @contextmanager
    def in_utc(self) -> Iterator[None]:
        if not self._is_changed:
            self._real = os.environ.get("TZ")
        self._is_needed = self._is_changed = True
        _set_zone("UTC0")
        try:
            yield
        finally:
            self._is_needed = False
            undo_soon(self._put_back)

    def _put_back(self) -> None:
        if self._is_changed and not self._is_needed:
            self._is_changed = False
            _set_zone(self._real)


in_utc = _Zone().in_utc


def _set_zone(zone: str | None) -> None:
    """The C library has one zone for the process, and `datetime` reads it from there."""
    if zone is None:
        os.environ.pop("TZ", None)
    else:
        os.environ["TZ"] = zone
    if hasattr(time, "tzset"):
        time.tzset()

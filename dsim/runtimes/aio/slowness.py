"""Lets the turns of an event loop take time, so that a timer can fall due between any two.

A loop looks at its timers only between turns, so a turn is the finest unit that matters. Time that
is owed is paid only when something falls due within it, or a millisecond has built up. Nothing
could tell the difference before then, and the trace is spared a step for every turn.
"""

from math import inf

from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import running
from dsim.runtimes.threads.waits import Wait
from dsim_traces.durations import MS

# The start of the name of a stream that counts only if a recipe gives its draws, as `--rerun` does.
PACE = "pace "
_MOST_OWED_US = MS
# About what CPython takes for a turn that has a few callbacks.
_MOST_OWN_TURN_US = 50
_PROMPT_TURNS = 100
_BUSY = Wait("its event loop's turn to end", "time")


class Slowness:
    def __init__(self, process: Process) -> None:
        self._process, self._host = process, process.host
        self._owed_us = 0
        self._own_turn_us, self._scale = 0, 1.0
        match process.host.sim.choices.given_draws(PACE + process.host.name):
            case [own, scale, *_]:
                self._own_turn_us, self._scale = round(own * _MOST_OWN_TURN_US), 0.25 + scale

    @property
    def applies(self) -> bool:
        return bool(self._host.loop_turn_us or self._own_turn_us)

    def end_turn(self, *, has_work: bool, next_timer_us: float = inf) -> None:
        """`next_timer_us` is how far off the first timer is that the engine does not know of."""
        process, host, thread = self._process, self._host, running.thread
        if thread is None or thread.is_doomed or process.has_ended or not process.boot.running:
            return
        # Without a fault, time stays exact where there is no other thread.
        own_us = self._own_turn_us * process.is_concurrent
        self._owed_us += own_us + round(host.loop_turn_us * self._scale)
        engine, owed_us = process.engine, self._owed_us
        # Threads can tell the difference, but a loop that spins must not make a step of each turn.
        is_prompt = own_us and host.slowed_turns < _PROMPT_TURNS
        free_us = min(_MOST_OWED_US, next_timer_us, engine.next_time() - engine.now)
        if owed_us and (is_prompt or owed_us >= free_us):
            self._owed_us = 0
            host.slowed_turns += 1
            timer = engine.timer(process.boot, owed_us, None, thread.wake)
            thread.park(_BUSY)
            timer.cancel()
        elif not has_work:
            self._owed_us = 0

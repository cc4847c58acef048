"""Judges a client that has long waited for an answer, in a run that timers keep going.

A server that wakes again and again may be polling in vain or working towards the answer. That is a
violation only if no answer can come, and otherwise at worst `unknown`.
"""

from collections.abc import Sequence

from dsim.runtimes.programs.endless import only_sleeps
from dsim.runtimes.system.hangs import abandoned_in, overdue_in
from dsim.runtimes.threads.deadlock import waits_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread

PATIENCE_IN_STEPS = 100_000


def hung_client(processes: Sequence[Process]) -> list[Thread]:
    """Call this just before a thread's turn. It ends the run if it gives up on a client."""
    for process in processes:
        if abandoned := abandoned_in(process):
            return abandoned
        if overdue := overdue_in(process):
            if _is_only_sleep_left(processes):
                return overdue
            engine = process.engine
            if any(engine.log.count - each.waits_since >= PATIENCE_IN_STEPS for each in overdue):
                engine.end("stopped")
    return []


def doubt_overdue_clients(process: Process) -> None:
    """At the end of a run. The text names no time, so a search lists like seeds as one."""
    for _, text in waits_of(overdue_in(process)):
        process.engine.doubt(
            f"On {process.host.name}, {text}. It has had no answer for an hour or more, while "
            "timers kept the run going. Give it a timeout. If the answer does take so long, "
            "allow for that with sim.timer(LIMIT, sim.stop)."
        )


def _is_only_sleep_left(processes: Sequence[Process]) -> bool:
    alive = [process for process in processes if process.boot.alive and not process.has_ended]
    sleepers = [thread for process in alive for thread in process.threads if only_sleeps(thread)]
    asleep = sum(thread.has_deadline for thread in sleepers)
    return (
        all(process.boot.running for process in alive)
        # The thread whose turn it is has left the queue, and must be a sleeper too.
        and asleep < len(sleepers)
        and not alive[0].engine.has_more_due_than(asleep)
    )

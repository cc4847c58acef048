"""Tells tasks that wait on each other for ever from a host that is only idle."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from traceback import walk_stack
from typing import Any

from dsim.runtimes.aio.hangs import only_subscribes
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.waits import Task, Wait, name_of, place_of, rests_for_good, wait_of
from dsim.runtimes.threads.deadlock import deadlock_of, may_wait_for_real_thread, stuck_in, waits_of
from dsim.runtimes.threads.owners import analysis_of
from dsim.runtimes.threads.thread import Thread
from dsim.runtimes.threads.waits import Wait as ThreadWait
from dsim_traces.records import Evidence, Violation

PROPERTY = "no deadlock"
_MAX_LISTED = 20
_FOR_SIGNAL = ThreadWait("a signal", "request")
_FOR_NEWS = ThreadWait("data from a connection", "request")
_FOR_THREAD = ThreadWait("its event loop to have work")

Waits = dict[Task, Wait]


def deadlock_among(
    loops: Sequence[Ledger], step: int, time: float, *, idle: bool
) -> Violation | None:
    """`idle` says that nothing is left to happen in the run. What is in doubt is a warning."""
    hosts = {loop: {task: wait_of(task) for task in loop.tasks} for loop in loops}
    for loop, waits in hosts.items():
        if stuck := _stuck_on(loop, waits, time, idle=idle):
            violation = _violation(loop.host.name, {t: waits[t] for t in stuck}, step, time)
            threads = [Evidence(*each) for each in waits_of(_at_work_beside(loop))]
            return replace(violation, evidence=(*violation.evidence, *threads))
    if not idle:
        return None
    return (
        _never_woken(loops, step, time)
        or _between_threads(hosts, step, time)
        or _between_ends(hosts, step, time)
    )


def _never_woken(loops: Sequence[Ledger], step: int, time: float) -> Violation | None:
    for loop in loops:
        if loop.loop._ready and _is_between_callbacks(loop):
            message = (
                f"An event loop on {loop.host.name} has work and was never woken. Another thread "
                "gave it a callback or completed one of its futures without call_soon_threadsafe()."
            )
            ready = [task for task in loop.tasks if _has_been_answered(task)]
            evidence = [Evidence(step, f"{name_of(t)} is ready{place_of(t)}") for t in ready]
            return Violation(PROPERTY, step, message, time, tuple(evidence), recorded=True)
    return None


def _has_been_answered(task: Any) -> bool:
    return task._fut_waiter is None or bool(task._fut_waiter.done())


def _between_threads(hosts: dict[Ledger, Waits], step: int, time: float) -> Violation | None:
    """A loop that watches only its self-pipe waits for another thread, as a lock does."""
    inner = [loop for loop in hosts if loop.main is None]
    for loop in inner:
        if loop.thread and _is_resting(loop):
            if loop.loop._signal_handlers:
                loop.thread.wait = _FOR_SIGNAL
            elif not _listens(loop):
                loop.thread.wait = _FOR_THREAD
            elif only_subscribes(loop):
                loop.thread.wait = _FOR_NEWS
    for process in dict.fromkeys(loop.process for loop in inner):
        threads = stuck_in(process)
        resting = [loop for loop in inner if loop.thread in threads and _is_resting(loop)]
        if tasks := {task: wait for loop in resting for task, wait in hosts[loop].items()}:
            if may_wait_for_real_thread(threads):
                continue
            violation = _violation(process.host.name, tasks, step, time)
            if len(threads) == 1:
                return violation
            whole = deadlock_of(threads)
            return replace(whole, evidence=(*whole.evidence, *violation.evidence))
    return None


def _between_ends(hosts: dict[Ledger, Waits], step: int, time: float) -> Violation | None:
    """Each end of a connection may wait for the other."""
    streams = {
        (wait.kind, wait.ends): (loop, task)
        for loop, waits in hosts.items()
        for task, wait in waits.items()
        if wait.ends
    }
    for (kind, (near, far)), (loop, task) in streams.items():
        other, partner = streams.get((kind, (far, near)), (None, None))
        if other is None or partner is None:
            continue
        names, network = (loop.host.name, other.host.name), loop.host.network
        if kind == "drain" and not (network.is_cut(*names) or network.is_cut(*names[::-1])):
            both = {task: hosts[loop][task], partner: hosts[other][partner]}
            return _violation(" and ".join(dict.fromkeys(names)), both, step, time)
        if task is loop.main:  # A subscriber does this too.
            line = _line(task, hosts[loop][task])
            loop.host.sim.warn(f"On {names[0]}, {line}. So does the other end, on {names[1]}.")
    return None


def _stuck_on(loop: Ledger, waits: Waits, time: float, *, idle: bool) -> list[Task]:
    if not _is_resting(loop):
        return []
    stuck = _beyond_help(waits)
    if stuck and loop.pending_timers() and not _outlasts_timers(loop, stuck, time):
        loop.host.sim.warn(
            f"Tasks on {loop.host.name} wait for each other, unless a timer would have ended it: "
            f"{_line(stuck[-1], waits[stuck[-1]])}."
        )
        return []
    if stuck or not idle:
        return stuck
    if _is_stranded(loop, waits):
        return list(waits)
    return [task for task, wait in waits.items() if wait.kind == "leak"]


def _outlasts_timers(loop: Ledger, stuck: list[Task], time: float) -> bool:
    """A time-out may yet cancel a wait, but not a heartbeat that has come and gone many times."""
    began = max(getattr(task, "_dsim_waits_from", -1) for task in stuck)
    return began >= 0 and time - began > 10 * max(
        timer.length_us for timer in loop.pending_timers()
    )


def _beyond_help(waits: Waits) -> list[Task]:
    """Those that stay blocked even if every message, item and signal were to come."""
    stuck = dict(waits)
    while True:
        freed = [
            task
            for task, wait in stuck.items()
            if not (wait.tasks and (any if wait.needs_all else all)(t in stuck for t in wait.tasks))
        ]
        if not freed:
            return list(stuck)
        for task in freed:
            del stuck[task]


def _is_stranded(loop: Ledger, waits: Waits) -> bool:
    """Whether the host's function is unfinished, and nothing from outside can reach it."""
    if loop.main is None or loop.main not in waits or _listens(loop):
        return False
    threads = [thread for thread in loop.process.threads if thread is not loop.thread]
    if any(thread.wait and thread.wait.kind == "request" for thread in threads):
        return False
    if _at_work_beside(loop) and not rests_for_good(loop.main):
        return True
    # `await asyncio.Event().wait()` is how programs say that they have nothing more to do.
    others = [wait for task, wait in waits.items() if task is not loop.main]
    return waits[loop.main].kind != "signal" or any(wait.kind != "work" for wait in others)


def _is_resting(loop: Ledger) -> bool:
    return not loop.loop._ready and _is_between_callbacks(loop)


def _is_between_callbacks(loop: Ledger) -> bool:
    thread = loop.thread
    if thread is None or thread.wait is None:
        return False
    for frame, _ in walk_stack(thread.frame):
        if frame.f_code is asyncio.Handle._run.__code__:
            return False
    return True


def _listens(loop: Ledger) -> bool:
    """Whether anything from outside the process could wake it."""
    inner = loop.loop
    if loop.main is not None:
        return bool(inner.listens())
    return bool(len(inner._selector.get_map()) > inner._internal_fds)


def _at_work_beside(loop: Ledger) -> list[Thread]:
    """The other threads of its process that wait in the user's code, as no idle worker does."""
    return [
        thread
        for thread in loop.process.threads
        if thread is not loop.thread
        and thread.frame
        and any(analysis_of(frame).role == "user" for frame, _ in walk_stack(thread.frame))
    ]


def _violation(hosts: str, stuck: Waits, step: int, time: float) -> Violation:
    who = f"{len(stuck)} tasks on {hosts} wait" if len(stuck) > 1 else f"A task on {hosts} waits"
    evidence = tuple(Evidence(step, _line(*each)) for each in list(stuck.items())[:_MAX_LISTED])
    return Violation(PROPERTY, step, f"{who} for ever.", time, evidence, recorded=True)


def _line(task: Task, wait: Wait) -> str:
    return f"{name_of(task)} waits for {wait.what}{place_of(task)}"

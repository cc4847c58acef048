"""Tells threads that wait for ever from a process that is only idle."""

import linecache
import sys
from collections.abc import Iterable
from traceback import walk_stack

from dsim.patching.ownership import place
from dsim.runtimes.threads.outsiders import real_threads_of_user
from dsim.runtimes.threads.owners import analysis_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread, running
from dsim.runtimes.threads.waits import Hold
from dsim_traces.records import Evidence, Violation

PROPERTY = "no deadlock"
_MAX_LISTED = 20


def _hold_on(thread: Thread) -> Hold | None:
    wait = thread.wait
    return wait.hold() if wait and wait.hold and not thread.has_deadline else None


def circle_from(thread: Thread, *, for_sure: bool) -> list[Thread]:
    """Threads that each wait for the next. Unless `for_sure`, another could release a lock."""
    circle: dict[Thread, None] = {}
    member = thread
    while member not in circle:
        hold = _hold_on(member)
        if hold is None or (for_sure and not hold.is_exclusive):
            return []
        circle[member] = None
        member = hold.thread
    return list(circle) if member is thread else []


def stuck_in(process: Process) -> list[Thread]:
    """For when nothing is left to happen. A process that a client could wake is only idle."""
    threads = list(process.threads)
    for thread in threads:
        circle = circle_from(thread, for_sure=False)
        if len(circle) > 1:
            return circle
    if any(thread.wait and thread.wait.kind == "request" for thread in threads):
        if unanswered := [each for each in threads if each.wait and each.wait.kind == "answer"]:
            return unanswered
        holds = ((thread, _hold_on(thread)) for thread in threads)
        return [thread for thread, hold in holds if hold and hold.thread.is_done and hold.since]
    return threads


def may_wait_for_real_thread(threads: list[Thread]) -> bool:
    """For when nothing is left to happen. If they may, the run is given the verdict `unknown`."""
    holds = map(_hold_on, threads)
    if any(hold and hold.since for hold in holds) or not (names := real_threads_of_user()):
        return False
    waits = " ".join(f"{text}." for _, text in waits_of(threads))
    threads[0].process.engine.doubt(
        f"{waits} That is a deadlock, unless it is a wait for a real thread from before the run "
        f"({', '.join(names)}), which dsim cannot follow. Start that thread inside the run, "
        "or in a fixture."
    )
    return True


def deadlock_of(threads: list[Thread]) -> Violation:
    process = threads[0].process
    engine, host = process.engine, process.host.name
    who = f"{len(threads)} threads on {host} wait" if threads[1:] else f"A thread on {host} waits"
    evidence = tuple(Evidence(step, text) for step, text in waits_of(threads))
    return Violation(
        PROPERTY, engine.log.count, f"{who} for ever.", engine.now, evidence, recorded=True
    )


def waits_of(threads: Iterable[Thread]) -> list[tuple[int, str]]:
    waiting = [thread for thread in threads if thread.wait][:_MAX_LISTED]
    return sorted((thread.waits_since, _wait_of(thread)) for thread in waiting)


def _wait_of(thread: Thread) -> str:
    assert thread.wait is not None
    what = thread.wait.what
    text = f"{thread.name} waits {'in' if what.endswith('()') else 'for'} {what}{_line_of(thread)}"
    hold = _hold_on(thread)
    if hold is None or hold.since is None:
        return text
    holder = "It took that lock itself" if hold.thread is thread else f"{hold.thread.name} took it"
    ending = ", and has ended" if hold.thread.is_done else ""
    return f"{text}. {holder} at {hold.since.place}{ending}"


def _line_of(thread: Thread) -> str:
    """The user's innermost line, or else a library's."""
    innermost = sys._getframe() if thread is running.thread else thread.frame
    frames = [frame for frame, _ in walk_stack(innermost)] if innermost else []
    for role in "user", "library":
        for frame in frames:
            if analysis_of(frame).role == role:
                source = linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip()
                return f" at {place(frame.f_code, frame.f_lineno)}" + f" ({source})" * bool(source)
    return ""

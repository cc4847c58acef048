"""Tells tasks that wait on each other for ever from a host that is only idle."""

from collections.abc import Sequence

from dsim.runtimes.aio.loop import Loop
from dsim.runtimes.aio.waits import Task, Wait, name_of, place_of, wait_of
from dsim_traces.records import Evidence, Violation

PROPERTY = "no deadlock"
_MAX_LISTED = 20


def deadlock_among(
    loops: Sequence[Loop], step: int, time: float, *, idle: bool
) -> Violation | None:
    """`idle` says that nothing is left to happen in the run. What is in doubt is a warning."""
    hosts = {loop: {task: wait_of(task) for task in loop.tasks} for loop in loops}
    for loop, waits in hosts.items():
        if stuck := _stuck_on(loop, waits, time, idle=idle):
            return _violation(loop.host.name, {task: waits[task] for task in stuck}, step, time)
    if not idle:
        return None
    # Each end of a connection may wait for the other.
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


def _stuck_on(loop: Loop, waits: dict[Task, Wait], time: float, *, idle: bool) -> list[Task]:
    if loop.is_awake:
        return []
    stuck = _beyond_help(waits)
    if stuck and loop.deadlines and not _outlasts_timers(loop, stuck, time):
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


def _outlasts_timers(loop: Loop, stuck: list[Task], time: float) -> bool:
    """A time-out may yet cancel a wait, but not a heartbeat that has come and gone many times."""
    began = max(getattr(task, "_dsim_waits_from", -1) for task in stuck)
    return began >= 0 and time - began > 10 * loop.longest_timer_us()


def _beyond_help(waits: dict[Task, Wait]) -> list[Task]:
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


def _is_stranded(loop: Loop, waits: dict[Task, Wait]) -> bool:
    """Whether the host's function is unfinished, and nothing from outside can reach it."""
    listens = loop.servers or loop.endpoints or loop.connections or loop.mailbox.waiters
    if listens or loop.main not in waits:
        return False
    # `await asyncio.Event().wait()` is how programs say that they have nothing more to do.
    others = [wait for task, wait in waits.items() if task is not loop.main]
    return waits[loop.main].kind != "signal" or any(wait.kind != "work" for wait in others)


def _violation(hosts: str, stuck: dict[Task, Wait], step: int, time: float) -> Violation:
    who = f"{len(stuck)} tasks on {hosts} wait" if len(stuck) > 1 else f"A task on {hosts} waits"
    evidence = tuple(Evidence(step, _line(*each)) for each in list(stuck.items())[:_MAX_LISTED])
    return Violation(PROPERTY, step, f"{who} for ever.", time, evidence, recorded=True)


def _line(task: Task, wait: Wait) -> str:
    return f"{name_of(task)} waits for {wait.what}{place_of(task)}"

"""Tells tasks that wait on each other for ever from a host that is only idle."""

import asyncio
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from dsim_traces.records import Evidence, Violation

if TYPE_CHECKING:
    from dsim.world.aio.loop import Loop

PROPERTY = "no deadlock"
_MAX_LISTED = 20

Task = asyncio.Task[Any]


@dataclass(frozen=True)
class _Wait:
    what: str
    # It cannot go on until one of these has, or with `needs_all`, every one.
    tasks: tuple[Task, ...] = ()
    needs_all: bool = True
    # "work" is a queue's next item, "signal" an event or a plain future.
    kind: str = "other"


def deadlock_in(loop: "Loop", step: int, time: float, *, idle: bool) -> Violation | None:
    """`idle` says that nothing is left to happen in the whole run."""
    if loop.deadlines or loop.is_awake:  # A time-out may yet cancel a wait.
        return None
    waits = {task: _wait_of(task) for task in loop.tasks}
    stuck = _beyond_help(waits)
    if not stuck and idle and _is_stranded(loop, waits):
        stuck = list(waits)
    if not stuck:
        return None
    lines = [f"{_name(task)} waits for {waits[task].what}{_place(task)}" for task in stuck]
    count = f"{len(stuck)} tasks on {loop.host.name} wait" if len(stuck) > 1 else None
    message = f"{count or f'A task on {loop.host.name} waits'} for ever."
    evidence = tuple(Evidence(step, line) for line in lines[:_MAX_LISTED])
    return Violation(PROPERTY, step, message, time, evidence, recorded=True)


def _beyond_help(waits: dict[Task, _Wait]) -> list[Task]:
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


def _is_stranded(loop: "Loop", waits: dict[Task, _Wait]) -> bool:
    """Whether the host's function is unfinished, and nothing from outside can reach it."""
    listens = loop.servers or loop.endpoints or loop.connections or loop.mailbox.waiters
    if listens or loop.main not in waits:
        return False
    # `await asyncio.Event().wait()` is how programs say that they have nothing more to do.
    others = [wait for task, wait in waits.items() if task is not loop.main]
    return waits[loop.main].kind != "signal" or any(wait.kind != "work" for wait in others)


def _wait_of(task: Any) -> _Wait:
    for frame in _frames(task):
        names, function = frame.f_locals, frame.f_code.co_name
        if not _is_asyncio(frame):
            continue
        subject = names.get("self")
        if isinstance(subject, asyncio.Lock):
            holder = getattr(subject, "_dsim_holder", None)
            if holder is None:
                return _Wait("a lock")
            if holder.done():
                # Any task may release a lock, so only a run that is stranded settles this.
                return _Wait(f"a lock that {_name(holder)} held when it ended")
            return _Wait(f"a lock that {_name(holder)} holds", (holder,))
        if isinstance(subject, asyncio.TaskGroup):
            return _for_tasks(list(vars(subject)["_tasks"]), True)
        if function == "_wait" and "return_when" in names:
            return _for_tasks(list(names["fs"]), names["return_when"] == asyncio.ALL_COMPLETED)
        if isinstance(subject, asyncio.Queue):
            what = {"get": "an item from", "put": "room in"}.get(function, "the end of the work in")
            return _Wait(f"{what} a queue", kind="work" if function == "get" else "other")
        if isinstance(subject, asyncio.Event):
            return _Wait("an event", kind="signal")
        if isinstance(subject, asyncio.Semaphore | asyncio.Condition | asyncio.Barrier):
            return _Wait(f"a {type(subject).__name__.lower()}")
    awaited = task._fut_waiter
    if isinstance(awaited, asyncio.Task) or hasattr(awaited, "_children"):
        return _for_tasks(getattr(awaited, "_children", [awaited]), True)
    return _Wait("a future", kind="signal")


def _for_tasks(futures: list[Any], needs_all: bool) -> _Wait:
    pending = [future for future in futures if not future.done()]
    names = [_name(each) if isinstance(each, asyncio.Task) else "a future" for each in pending]
    listed = (" and " if needs_all else " or ").join(names[:5]) + (", ..." if names[5:] else "")
    return _Wait(listed, tuple(pending), needs_all)


def _frames(task: Task) -> list[Any]:
    """Outermost first."""
    frames = []
    code: Any = task.get_coro()
    while (frame := getattr(code, "cr_frame", None)) is not None:
        frames.append(frame)
        code = code.cr_await
    return frames


def _is_asyncio(frame: Any) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(("asyncio.", "dsim.world."))


def _name(task: Task) -> str:
    function = getattr(task.get_coro(), "__name__", None)
    return f"{task.get_name()} ({function})" if function else task.get_name()


def _place(task: Task) -> str:
    own = [frame for frame in _frames(task) if not _is_asyncio(frame)]
    if not own:
        return ""
    return f", at {PurePath(own[-1].f_code.co_filename).name} line {own[-1].f_lineno}"

"""What a suspended task is waiting for, read from its frames."""

import asyncio
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

Task = asyncio.Task[Any]


@dataclass(frozen=True)
class Wait:
    what: str
    # It cannot go on until one of these has, or with `needs_all`, every one.
    tasks: tuple[Task, ...] = ()
    needs_all: bool = True
    # "work" is a queue's next item, "signal" an event or a plain future, and "leak" a lock whose
    # holder has ended.
    kind: Literal["work", "signal", "leak", "read", "drain", "other"] = "other"
    # This end of the stream and the other, for "read" and "drain".
    ends: tuple[object, object] | None = None


def wait_of(task: Any) -> Wait:
    for frame in _frames(task):
        names, function = frame.f_locals, frame.f_code.co_name
        if not _is_asyncio(frame):
            continue
        subject = names.get("self")
        if isinstance(subject, asyncio.Lock | asyncio.Semaphore):
            return _for_holders(subject)
        if isinstance(subject, asyncio.StreamReader | asyncio.StreamWriter):
            return _for_stream(subject)
        if isinstance(subject, asyncio.TaskGroup):
            return _for_tasks(list(vars(subject)["_tasks"]), True)
        if function == "_wait" and "return_when" in names:
            return _for_tasks(list(names["fs"]), names["return_when"] == asyncio.ALL_COMPLETED)
        if isinstance(subject, asyncio.Queue):
            what = {"get": "an item from", "put": "room in"}.get(function, "the end of the work in")
            return Wait(f"{what} a queue", kind="work" if function == "get" else "other")
        if isinstance(subject, asyncio.Event):
            return Wait("an event", kind="signal")
        if isinstance(subject, asyncio.Condition | asyncio.Barrier):
            return Wait(f"a {type(subject).__name__.lower()}")
    awaited = task._fut_waiter
    if isinstance(awaited, asyncio.Task) or hasattr(awaited, "_children"):
        return _for_tasks(getattr(awaited, "_children", [awaited]), True)
    if _is_from_thread(awaited):
        return Wait("a function in another thread")
    return Wait("a future", kind="signal")


def rests_for_good(task: Task) -> bool:
    """Whether it waits, in the user's own code, for an event or a future that stands alone."""
    modules = [str(frame.f_globals.get("__name__")) for frame in _frames(task)]
    return wait_of(task).kind == "signal" and not any("anyio" in name for name in modules)


def _is_from_thread(future: Any) -> bool:
    callbacks = getattr(future, "_callbacks", None) or ()
    return any(getattr(each, "__name__", "") == "_call_check_cancel" for each, _ in callbacks)


def _for_holders(guard: asyncio.Lock | asyncio.Semaphore) -> Wait:
    what = "a lock" if isinstance(guard, asyncio.Lock) else "a semaphore"
    holders = tuple(task for task in getattr(guard, "_dsim_holders", ()) if task is not None)
    if not holders:
        return Wait(what)
    if isinstance(guard, asyncio.Lock) and holders[0].done():
        return Wait(f"{what} that {name_of(holders[0])} held when it ended", kind="leak")
    names = " and ".join(map(name_of, holders[:5]))
    return Wait(f"{what} that {names} hold{'s' * (len(holders) == 1)}", holders, needs_all=False)


def _for_stream(stream: Any) -> Wait:
    if stream._transport is None:  # The program feeds this reader itself.
        return Wait("data", kind="work")
    near, far = map(stream._transport.get_extra_info, ("sockname", "peername"))
    if isinstance(stream, asyncio.StreamReader):
        return Wait("data from a connection", kind="read", ends=(near, far))
    return Wait("the other end of a connection to read", kind="drain", ends=(near, far))


def _for_tasks(futures: list[Any], needs_all: bool) -> Wait:
    pending = [future for future in futures if not future.done()]
    names = [name_of(each) if isinstance(each, asyncio.Task) else "a future" for each in pending]
    listed = (" and " if needs_all else " or ").join(names[:5]) + (", ..." if names[5:] else "")
    return Wait(listed, tuple(pending), needs_all)


def _frames(task: Task) -> list[Any]:
    """Outermost first."""
    frames = []
    code: Any = task.get_coro()
    while (frame := getattr(code, "cr_frame", None)) is not None:
        frames.append(frame)
        code = code.cr_await
    return frames


def _is_asyncio(frame: Any) -> bool:
    return f"{frame.f_globals.get('__name__')}.".startswith(
        ("asyncio.", "dsim.world.", "dsim.runtimes.", "dsim.patching.")
    )


def name_of(task: Task) -> str:
    function = getattr(task.get_coro(), "__name__", None)
    return f"{task.get_name()} ({function})" if function else task.get_name()


def place_of(task: Task) -> str:
    own = [frame for frame in _frames(task) if not _is_asyncio(frame)]
    if not own:
        return ""
    return f", at {PurePath(own[-1].f_code.co_filename).name} line {own[-1].f_lineno}"

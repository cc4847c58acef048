"""What the function of an async host waits for from the network, itself or through its tasks."""

import asyncio
import gc
from collections.abc import Iterator
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any

from dsim.patching.ownership import is_users
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.waits import wait_of
from dsim.world.control_flow import position_in
from dsim.world.unanswered import SENDING, Listening, warn_if_unanswered

_SOCKET_CALLS = ("sock_recv", "sock_recv_into", "sock_sendall")
_RESTING = ("sleep", "serve", "serve_forever", "wait_closed", "run_forever")


def warn_if_still_waiting(ledger: Ledger, *, idle: bool) -> None:
    dialled = ledger.loop.dialled()
    has_dialled = any(dialled) if dialled else None
    waits = listening(ledger.main, is_connected=bool(dialled))
    warn_if_unanswered(ledger.host, waits, idle=idle, has_dialled=has_dialled)


def listening(main: object, *, is_connected: bool) -> Iterator[Listening]:
    seen = set()
    stack: list[tuple[Any, list[FrameType]]] = [(main, [])]
    while stack:
        task, outer = stack.pop()
        if not isinstance(task, asyncio.Task) or task.done() or task in seen:
            continue
        seen.add(task)
        frames, wait = outer + _frames(task.get_coro()), wait_of(task)
        inside = _library_calls(frames)
        if wait.tasks:
            stack += [(each, frames) for each in reversed(wait.tasks)]
        elif wait.kind == "drain" or (inside and inside[-1] in _SOCKET_CALLS):
            yield Listening(frames)
        elif wait.kind == "read":
            yield Listening(frames, any("request" in name for name in inside))
        elif frames and frames[-1].f_globals.get("__name__") == "dsim.runtimes.aio.mailbox":
            yield Listening(frames)
        elif inside[-1:] == ["wait_for"] and (awaited := frames[-1].f_locals.get("fut")):
            stack.append((awaited, frames))  # Python 3.11 gives it a task of its own.
        elif wait.kind != "signal" or any(name in _RESTING for name in inside):
            continue
        elif is_connected and inside and inside != ["wait"]:
            yield Listening(frames, any("request" in name for name in inside))
        elif frames and not inside and _awaits_reply(task, frames[-1]):
            yield Listening(frames)


def _library_calls(frames: list[FrameType]) -> list[str]:
    """The names of the functions inside the last of the user's."""
    names: list[str] = []
    for frame in frames:
        names = [] if is_users(frame.f_code, frame.f_globals) else [*names, frame.f_code.co_name]
    return names


def _awaits_reply(task: Any, frame: FrameType) -> bool:
    """A call that has sent, and keeps a future. `await asyncio.Future()` only waits for ever."""
    has_sent = not SENDING.isdisjoint(position_in(frame.f_code, frame.f_lasti).names_before)
    return has_sent and any(value is task._fut_waiter for value in frame.f_locals.values())


def _frames(code: Any) -> list[FrameType]:
    """Outermost first."""
    frames = []
    while code is not None and not asyncio.isfuture(code):
        if isinstance(code, CoroutineType):
            frame, code = code.cr_frame, code.cr_await
        elif isinstance(code, GeneratorType):
            frame, code = code.gi_frame, code.gi_yieldfrom
        elif isinstance(code, AsyncGeneratorType):
            frame, code = code.ag_frame, code.ag_await
        else:  # What `__await__` and `__anext__` return has no attribute for the code inside it.
            kinds = (CoroutineType, AsyncGeneratorType)
            frame, code = (
                None,
                next((x for x in gc.get_referents(code) if isinstance(x, kinds)), None),
            )
        if frame is not None:
            frames.append(frame)
    return frames

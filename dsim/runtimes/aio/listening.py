"""What the function of an async host waits for from the network, itself or through its tasks."""

import asyncio
import gc
from collections.abc import Iterator
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any

from dsim.patching.ownership import is_users, place
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.waits import wait_of
from dsim.runtimes.system.descriptors import descriptors_of
from dsim.runtimes.threads.deadlock import PROPERTY
from dsim.world.control_flow import position_in
from dsim.world.net.readiness import READABLE
from dsim.world.unanswered import SENDING, Listening, warn_if_unanswered
from dsim_traces.records import Violation

_RESTING = ("sleep", "serve", "serve_forever", "wait_closed", "run_forever")


def hang_of(ledger: Ledger) -> Violation | None:
    """For when nothing is left to happen, and a connection that the host made owes it an answer."""
    things = descriptors_of(ledger.process).things.values()
    if not any(thing.is_client and thing.awaited(READABLE) == "answer" for thing in things):
        return None
    for wait in _listening(ledger.main, is_connected=True):
        own = [frame for frame in wait.frames if is_users(frame.f_code, frame.f_globals)]
        if own and (wait.is_request or _reads_an_answer(wait.frames, own)):
            message = (
                f"The function of {ledger.host.name} waits for ever for an answer, at "
                f"{place(own[-1].f_code, own[-1].f_lineno)}."
            )
            engine = ledger.engine
            return Violation(PROPERTY, engine.log.count, message, engine.now, recorded=True)
    return None


def _reads_an_answer(frames: list[FrameType], own: list[FrameType]) -> bool:
    """A subscriber reads in a loop that does not send, and a library may listen for good."""
    inside = {frame.f_globals.get("__name__") for frame in frames[frames.index(own[-1]) + 1 :]}
    positions = [position_in(frame.f_code, frame.f_lasti) for frame in reversed(own)]
    loop = next((position for position in positions if position.is_in_loop), None)
    asks = loop is None or not SENDING.isdisjoint(loop.names_before_in_loop)
    return asks and inside == {"asyncio.streams"}


def warn_if_still_waiting(ledger: Ledger, *, idle: bool) -> None:
    dialled = ledger.loop.dialled()
    has_dialled = any(dialled) if dialled else None
    waits = _listening(ledger.main, is_connected=bool(dialled))
    warn_if_unanswered(ledger.host, waits, idle=idle, has_dialled=has_dialled)


def _listening(main: object, *, is_connected: bool) -> Iterator[Listening]:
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

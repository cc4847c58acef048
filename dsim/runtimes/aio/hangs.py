"""Tells an async client that waits for ever from one that only listens, as for a thread.

"Waiting for ever" in docs/sockets.md has the rules.
"""

import asyncio
from collections.abc import Iterator
from types import FrameType

from dsim.patching.ownership import is_users, place
from dsim.runtimes.aio.ledger import Ledger
from dsim.runtimes.aio.listening import listening
from dsim.runtimes.system.descriptors import OpenThing, descriptors_of
from dsim.runtimes.threads.deadlock import PROPERTY
from dsim.world.control_flow import position_in
from dsim.world.net.readiness import READABLE
from dsim.world.unanswered import SENDING, Listening
from dsim_traces.records import Violation

_WRITING = ("drain", "_drain_helper", "sock_sendall")


def hang_of(ledger: Ledger) -> Violation | None:
    """For when nothing is left to happen."""
    dialled = _dialled(ledger)
    for task in (ledger.main, *ledger.tasks) if dialled else ():
        is_main = task is ledger.main
        for wait, own in _waits_of(task):
            if what := _lacks(wait, own, dialled, is_main=is_main):
                who = "The function of" if is_main else "A task on"
                where = place(own[-1].f_code, own[-1].f_lineno)
                message = f"{who} {ledger.host.name} waits for ever for {what}, at {where}."
                engine = ledger.engine
                return Violation(PROPERTY, engine.log.count, message, engine.now, recorded=True)
    return None


def only_subscribes(ledger: Ledger) -> bool:
    """For a loop that a thread has made: a task reads for good, and none lacks an answer."""
    dialled = _dialled(ledger)
    waits = [each for task in ledger.tasks for each in _waits_of(task)] if dialled else []
    return any(
        _descriptor_in(wait.frames[-1]) in dialled
        and not position_in(own[-1].f_code, own[-1].f_lasti).can_return
        for wait, own in waits
    ) and not any(_lacks(wait, own, dialled, is_main=True) for wait, own in waits)


def _dialled(ledger: Ledger) -> dict[int, OpenThing]:
    things = descriptors_of(ledger.process).things
    return {number: thing for number, thing in things.items() if thing.is_client}


def _waits_of(task: object) -> Iterator[tuple[Listening, list[FrameType]]]:
    """Each comes with the user's own frames, and has some."""
    for wait in listening(task, is_connected=True):
        if own := [frame for frame in wait.frames if is_users(frame.f_code, frame.f_globals)]:
            yield wait, own


def _lacks(
    wait: Listening, own: list[FrameType], dialled: dict[int, OpenThing], *, is_main: bool
) -> str | None:
    """What it waits for in vain. A task in the background counts only if it has asked itself."""
    inside = wait.frames[wait.frames.index(own[-1]) + 1 :]
    positions = [position_in(frame.f_code, frame.f_lasti) for frame in reversed(own)]
    loop = next((position for position in positions if position.is_in_loop), None)
    asks = loop is None or not SENDING.isdisjoint(loop.names_before_in_loop)
    has_sent = any(not SENDING.isdisjoint(position.names_before) for position in positions)
    number = _descriptor_in(inside[-1]) if inside else None
    if number is None:
        is_owed = any(thing.awaited(READABLE) == "answer" for thing in dialled.values())
        is_call = wait.is_request or (is_main and asks and not inside)
        return "an answer" if is_owed and is_call else None
    if (thing := dialled.get(number)) is None:
        return None
    if inside[-1].f_code.co_name in _WRITING:
        return "room to write"
    is_direct = all(str(each.f_globals.get("__name__")).startswith("asyncio.") for each in inside)
    if thing.has_lost_peer and is_main:
        is_hung = True
    elif thing.awaited(READABLE) == "answer":
        can_end = loop is not None and loop.can_return
        is_hung = (asks and is_main) or (has_sent and (asks or can_end)) or wait.is_request
    else:
        is_hung = is_main and is_direct and loop is None
    return "an answer" if is_hung else None


def _descriptor_in(frame: FrameType) -> int | None:
    """The one that a frame of asyncio's streams, or of a loop's `sock_recv`, waits for."""
    if not str(frame.f_globals.get("__name__")).startswith("asyncio."):
        return None
    names = frame.f_locals
    subject = names.get("self")
    if isinstance(subject, asyncio.AbstractEventLoop):
        socket = names.get("sock")
    else:
        transport = getattr(subject, "_transport", None)
        socket = transport and transport.get_extra_info("socket")
    return socket.fileno() if socket else None

"""Warns of a host's function that still waits for an answer, so that the rest of it never ran.

A server waits too. What tells them apart is that a server's loop begins by waiting, and that a
client has asked first. That is a guess, so it gives a warning and never a verdict.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any

from simpy.events import Condition, Process

from dsim.patching.ownership import is_users, place
from dsim.world.control_flow import position_in
from dsim.world.host import Host
from dsim.world.inbox import Receipt

SENDING = frozenset(("send", "sendto", "sendall", "write", "writelines", "send_str", "send_json"))


@dataclass(frozen=True)
class Listening:
    """Code that waits for something from the network."""

    # Outermost first.
    frames: list[FrameType]
    # Whether a library is known to have sent a request for it.
    is_request: bool = False


def warn_if_unanswered(
    host: Host, waits: Iterator[Listening], *, idle: bool, has_dialled: bool | None = None
) -> None:
    """`has_dialled` says whether the host began one of its connections, if it has any."""
    for wait in waits:
        own = [frame for frame in wait.frames if is_users(frame.f_code, frame.f_globals)]
        spoke_first = partial(_spoke_first, host, has_dialled)
        if own and _expects_answer(spoke_first, own, wait.is_request, idle=idle):
            where = place(own[-1].f_code, own[-1].f_lineno)
            if not any(f"On {host.name}," in text and where in text for text in host.sim.warnings):
                host.sim.warn(
                    f"The function of {host.name} was still waiting for an answer when the run "
                    f"ended, at {where}, so the rest of it never ran. "
                    "To require that it finishes, use sim.eventually()."
                )
            return


def receives_of(event: Any) -> Iterator[Listening]:
    """The receives that a process waits for, itself or through other processes."""
    seen = set()
    stack: list[tuple[Any, list[FrameType]]] = [(event, [])]
    while stack:
        event, frames = stack.pop()
        if event is None or event.triggered or event in seen:
            continue
        seen.add(event)
        if isinstance(event, Receipt):
            yield Listening(frames)
        elif isinstance(event, Condition):
            stack += [(each, frames) for each in reversed(event._events)]
        elif isinstance(event, Process):
            code: Any = event._generator
            while frame := getattr(code, "gi_frame", None):
                frames, code = [*frames, frame], code.gi_yieldfrom
            stack.append((event.target, frames))


def _expects_answer(
    spoke_first: Callable[[], bool], frames: list[FrameType], has_sent: bool, *, idle: bool
) -> bool:
    is_in_loop = is_counted = False
    for frame in reversed(frames):
        position = position_in(frame.f_code, frame.f_lasti)
        if position.is_in_loop and not position.can_return:
            # When a run is stopped, a client that never ends is bound to be in mid-request.
            has_sent |= not SENDING.isdisjoint(position.names_before_in_loop)
            return idle and has_sent and spoke_first()
        has_sent |= not SENDING.isdisjoint(position.names_before)
        is_in_loop |= position.is_in_loop
        is_counted |= position.is_in_for_loop
    return not is_in_loop or ((has_sent or is_counted) and spoke_first())


def _spoke_first(host: Host, has_dialled: bool | None) -> bool:
    """To any other host. A link is made when it is first used, and they are kept in that order."""
    if has_dialled is not None:
        return has_dialled
    heard = set()
    for sender, receiver in (link.ends for link in host.network.links):
        if sender == host.name and receiver not in heard:
            return True
        if receiver == host.name:
            heard.add(sender)
    return False

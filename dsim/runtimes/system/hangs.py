"""Tells a client that waits for ever from a server or a subscriber that is only idle.

"Waiting for ever" in docs/sockets.md has the rules.
"""

from collections.abc import Iterator, Sequence
from traceback import walk_stack
from types import FrameType
from typing import Any

from dsim.patching.ownership import place
from dsim.runtimes.system.descriptors import Awaited, OpenThing, foremost
from dsim.runtimes.threads.owners import analysis_of
from dsim.runtimes.threads.process import Process
from dsim.runtimes.threads.thread import Thread
from dsim.runtimes.threads.waits import Wait
from dsim.world.control_flow import position_in
from dsim.world.net.readiness import READABLE
from dsim.world.unanswered import SENDING
from dsim_traces.durations import SECOND

Watched = Sequence[tuple[OpenThing, int]]

# Until then, another thread may be about to close the connection or to write to it.
_OVERDUE_AFTER_US = 3_600 * SECOND
# A timer that is further off than this is no part of a loop that polls, and may bring the answer.
_LONGEST_POLL_US = 60 * SECOND


class DescriptorWait(Wait):
    """Its kind is worked out when it is asked for, since a peer can vanish during the wait."""

    def __init__(self, what: str, thread: Thread, watched: Watched, *, selects: bool) -> None:
        super().__init__(what)
        self.thread, self.watched, self.selects = thread, watched, selects
        self.since = thread.process.engine.now

    __setattr__ = object.__setattr__

    @property
    def kind(self) -> Any:
        awaited = foremost(thing.awaited(events) for thing, events in self.watched)
        if self.selects:  # It watches connections whether or not anything depends on them.
            return "request" if awaited == "request" else "thread"
        thing, events = self.watched[0]
        if events != READABLE or not thing.is_client or thing.has_lost_peer:
            return awaited
        return self._of_client(thing, has_asked=awaited == "answer")

    @kind.setter
    def kind(self, _: object) -> None:
        pass

    def own_frames(self) -> list[FrameType]:
        return [frame for frame in self._frames() if analysis_of(frame).role == "user"]

    def _frames(self) -> list[FrameType]:
        """Innermost first."""
        return [frame for frame, _ in walk_stack(self.thread.frame)] if self.thread.frame else []

    def _of_client(self, thing: OpenThing, *, has_asked: bool) -> Awaited:
        frames = self._frames()
        libraries = {
            f.f_globals.get("__name__") for f in frames if analysis_of(f).role == "library"
        }
        positions = [position_in(frame.f_code, frame.f_lasti) for frame in self.own_frames()]
        loop = next((position for position in positions if position.is_in_loop), None)
        if has_asked:
            only_listens = loop and SENDING.isdisjoint(loop.names_before_in_loop)
            if (
                loop
                and only_listens
                and not (loop.can_return or libraries)
                and loop is positions[0]
            ):
                return "request"
            return "answer" if thing.last_writer is self.thread else "thread"
        # A library may have a loop of its own that listens for good. HTTP never does.
        is_one_read = positions and not loop and (not libraries or "http.client" in libraries)
        return "answer" if is_one_read else "request"


def _client_waits(process: Process) -> Iterator[DescriptorWait]:
    if process.boot.running and not process.has_ended:
        for thread in process.threads:
            wait = thread.wait
            if not isinstance(wait, DescriptorWait) or wait.selects or thread.has_deadline:
                continue
            if wait.watched[0][0].is_client:
                yield wait


def _long_waits(process: Process) -> list[DescriptorWait]:
    latest = process.engine.now - _OVERDUE_AFTER_US
    return [wait for wait in _client_waits(process) if wait.since <= latest]


def abandoned_in(process: Process) -> list[Thread]:
    """The clients that have long waited for a peer that is gone."""
    return [wait.thread for wait in _long_waits(process) if wait.watched[0][0].has_lost_peer]


def overdue_in(process: Process) -> list[Thread]:
    """The clients that have long waited for an answer, if no distant timer may yet bring it."""
    engine, waits = process.engine, _long_waits(process)
    if not waits or engine.last_time() > engine.now + _LONGEST_POLL_US:
        return []
    return [wait.thread for wait in waits if wait.kind == "answer"]


def warn_of_clients(process: Process, *, idle: bool) -> None:
    """At the end of a run, for waits that may be hangs and cannot be shown to be."""
    for wait in _client_waits(process):
        own, is_lost = wait.own_frames(), wait.watched[0][0].has_lost_peer
        can_go_on = all(
            not (position := position_in(f.f_code, f.f_lasti)).is_in_loop or position.can_return
            for f in own
        )
        is_overdue = wait.since <= process.engine.now - _LONGEST_POLL_US and wait.kind == "answer"
        if own and (is_lost or is_overdue or (idle and can_go_on and wait.thread is process.main)):
            process.host.sim.warn(
                f"When the run ended, {wait.thread.name} on {process.host.name} was waiting for "
                f"{wait.what} with no timeout, at {place(own[0].f_code, own[0].f_lineno)}. "
                + ("Its peer was gone." if is_lost else "If it must finish, use sim.eventually().")
            )

"""Hands a host's messages to whoever is waiting for one, and keeps the rest.

A message goes only to an event that something still waits on. So one that lost a race, as in
`receive() | timeout`, or whose process was interrupted, swallows nothing.
"""

from collections import deque
from typing import Any, Protocol

from simpy.events import URGENT, Condition, Event

from dsim.kernel.boots import Boot
from dsim.kernel.engine import WAKE, Engine, Task
from dsim.kernel.timers import Timer

# An event that lost a race may be yielded again, so the latest few are kept.
_ABANDONED_KEPT = 8


class Receiver(Protocol):
    """Takes the messages of one boot. A runtime may put its own in place of `host.inbox`."""

    def receive(self, timeout: float | None) -> Any:
        """What `host.receive` returns. `timeout` is in true microseconds."""

    def deliver(self, sender: str, message: int, payload: object) -> None:
        """Called within the step of the delivery."""

    def unread(self) -> list[tuple[str, Any]]:
        """The sender and payload of each message that nothing has received, oldest first."""


class Receipt(Event):
    """SimPy's __init__ only sets `env` and `callbacks`, and calling it slows every delivery."""

    __init__ = object.__init__


class Inbox:
    """Lasts for one boot."""

    __slots__ = ("_boot", "_engine", "_kept", "_offering", "_tidy_at", "_waiters")

    def __init__(self, engine: Engine, boot: Boot) -> None:
        self._engine = engine
        self._boot = boot
        self._waiters: list[tuple[Event, Timer | None]] = []
        # sender, message id, payload, the step that delivered it
        self._kept: deque[tuple[str, int, object, int]] = deque()
        self._offering = False
        self._tidy_at = 4 * _ABANDONED_KEPT

    def receive(self, timeout: float | None) -> Event:
        engine = self._engine
        event: Event = Receipt()
        event.env = engine.env
        event.callbacks = []
        if self._kept:
            self._offer()
        timer = None
        if timeout is not None:
            timer = engine.timer(self._boot, timeout, "receive", lambda: self._expire(event))
        if self._waiters and len(self._waiters) >= self._tidy_at:
            self._forget_abandoned()
        self._waiters.append((event, timer))
        return event

    def deliver(self, sender: str, message: int, payload: object) -> None:
        waiters = self._waiters
        # The usual case, without the search: a process is waiting for just this.
        if waiters and not self._kept:
            event, timer = waiters[0]
            if event.callbacks and getattr(event.callbacks[0], "__func__", None) is WAKE:
                del waiters[0]
                if timer is not None:
                    timer.cancel()
                self._engine.resolve(event, (sender, payload))
                return
        if not self._kept and (awaited := self._take_waiter()):
            self._engine.resolve(awaited, (sender, payload))
        else:
            self._kept.append((sender, message, payload, self._engine.log.count))
            self._boot.on_wait = self._offer

    def unread(self) -> list[tuple[str, Any]]:
        return [(sender, payload) for sender, _, payload, _ in self._kept]

    def take_all(self) -> list[tuple[str, Any]]:
        unread, self._kept = self.unread(), deque()
        return unread

    def _take_waiter(self) -> Event | None:
        waiters = self._waiters
        for position, (event, timer) in enumerate(waiters):
            if _is_awaited(event):
                del waiters[position]
                if position > _ABANDONED_KEPT:
                    del waiters[: position - _ABANDONED_KEPT]
                if timer is not None:
                    timer.cancel()
                return event
        return None

    def _forget_abandoned(self) -> None:
        older, latest = self._waiters[:-_ABANDONED_KEPT], self._waiters[-_ABANDONED_KEPT:]
        self._waiters = [waiter for waiter in older if _is_awaited(waiter[0])] + latest
        self._tidy_at = 2 * len(self._waiters) + 2 * _ABANDONED_KEPT

    def _offer(self) -> None:
        if not self._offering:
            self._offering = True
            self._engine.after(0, self._hand_over, None, URGENT)

    def _hand_over(self, _: None) -> None:
        if not self._boot.running:
            self._engine.hold(self._boot, self._hand_over, None)
            return
        self._offering = False
        if self._kept and (event := self._take_waiter()):
            sender, message, payload, cause = self._kept.popleft()
            self._engine.blame(cause)
            self._engine.begin(self._boot, {"kind": "receive", "from": sender, "message": message})
            if self._kept:
                self._offer()
            else:
                self._boot.on_wait = None
            self._engine.resolve(event, (sender, payload))

    def _expire(self, event: Event) -> None:
        self._waiters = [waiter for waiter in self._waiters if waiter[0] is not event]
        self._engine.resolve(event, None)


def _is_awaited(event: Event) -> bool:
    for callback in event.callbacks:
        owner = getattr(callback, "__self__", None)
        if type(owner) is Task:
            if owner.boot.alive:
                return True
        elif not isinstance(owner, Condition) or (
            owner is not event and not owner.triggered and _is_awaited(owner)
        ):
            return True
    return False

"""`select`, `poll` and `epoll`."""

import errno
import os
import stat
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

from dsim.patching.refusals import refusal
from dsim.runtimes.system.descriptors import Awaited, Descriptors, Listener, OpenThing, foremost
from dsim.runtimes.system.entry import system_call
from dsim.runtimes.system.waiting import Patience
from dsim.world.net.readiness import ALWAYS, FAILED, HUNG_UP, READABLE, WRITABLE, os_error

_URGENT, _NOT_OPEN = 0x2, 0x20
_DEFAULT_EVENTS = READABLE | _URGENT | WRITABLE
_ONE_SHOT, _EDGE_TRIGGERED = 1 << 30, 1 << 31
# What puts a descriptor into each of the three lists of select().
_SELECTED_BY = (READABLE | HUNG_UP | FAILED, WRITABLE | FAILED, _URGENT)
_WHAT = "a descriptor to be ready"
_real_fstat = os.fstat


def number_of(file: Any) -> int:
    if not isinstance(file, int):
        if not hasattr(file, "fileno"):
            raise TypeError("argument must be an int, or have a fileno() method.")
        if not isinstance(file := file.fileno(), int):
            raise TypeError("fileno() returned a non-integer")
    if file < 0:
        raise ValueError(f"file descriptor cannot be a negative integer ({file})")
    return int(file)


def _thing_at(table: Descriptors, number: int) -> OpenThing:
    if not table.covers(number):
        _real_fstat(number)  # One that is not open at all is an ordinary error.
        raise refusal("Waiting for a real descriptor", "Open it within the host's own code")
    return table.get(number)


def simulated_select(
    table: Descriptors, read: Iterable[Any], write: Any, other: Any, timeout: float | None = None, /
) -> tuple[list[Any], ...]:
    if timeout is not None and not isinstance(timeout, int | float):
        raise TypeError("timeout must be a float or None")
    if timeout is not None and timeout < 0:
        raise ValueError("timeout must be non-negative")
    groups = [
        [(file, _thing_at(table, number_of(file)), events) for file in files]
        for files, events in zip((read, write, other), _SELECTED_BY, strict=True)
    ]
    watched = [(thing, events) for group in groups for _, thing, events in group]
    patience = Patience(table, timeout)
    while True:
        found = tuple([file for file, it, bits in each if it.readiness() & bits] for each in groups)
        if any(found) or not patience.wait(_WHAT, watched):
            return found


class Poll:
    def __init__(self, table: Descriptors) -> None:
        self._table = table
        self._events: dict[int, int] = {}

    def register(self, file: Any, events: int = _DEFAULT_EVENTS, /) -> None:
        self._events[number_of(file)] = events

    def modify(self, file: Any, events: int, /) -> None:
        if number_of(file) not in self._events:
            raise os_error(errno.ENOENT)
        self.register(file, events)

    def unregister(self, file: Any, /) -> None:
        del self._events[number_of(file)]

    def _poll(self, timeout_ms: float | None = None, /) -> list[tuple[int, int]]:
        table, asked = self._table, list(self._events.items())
        for number, _ in asked:
            if not table.covers(number):
                _thing_at(table, number)
        patience = Patience(
            table, None if timeout_ms is None or timeout_ms < 0 else timeout_ms / 1e3
        )
        while True:
            found, watched = [], []
            for number, events in asked:
                if (thing := table.things.get(number)) is None:
                    found.append((number, _NOT_OPEN))
                elif bits := thing.readiness() & (events | ALWAYS):
                    found.append((number, bits))
                else:
                    watched.append((thing, events))
            if found or not patience.wait(_WHAT, watched):
                return found

    poll = system_call("poll", _poll, lambda self: self._table)


class Interests(OpenThing):
    """The kernel's side of an epoll. It looks only at what has changed, however much it watches."""

    label = _WHAT

    def __init__(self) -> None:
        super().__init__()
        self.entries: dict[int, tuple[OpenThing, int, Listener]] = {}
        self._changed: dict[int, None] = {}

    def has(self, number: int, thing: OpenThing) -> bool:
        return number in self.entries and self.entries[number][0] is thing

    def put(self, number: int, thing: OpenThing, events: int) -> None:
        self.remove(number)
        listener = partial(self._note_change, number)
        self.entries[number] = thing, events | ALWAYS, listener
        thing.listeners[listener] = None
        listener()

    def remove(self, number: int) -> None:
        if entry := self.entries.pop(number, None):
            entry[0].listeners.pop(entry[2], None)
            self._changed.pop(number, None)

    def take(self, most: int) -> list[tuple[int, int]]:
        found: list[tuple[int, int]] = []
        for number in list(self._changed):
            if len(found) == most:
                break
            del self._changed[number]
            if bits := self._bits_of(number):
                found.append((number, bits))
                thing, events, listener = self.entries[number]
                if events & _ONE_SHOT:
                    self.entries[number] = thing, 0, listener
                elif not events & _EDGE_TRIGGERED:
                    self._changed[number] = None
        return found

    def readiness(self) -> int:
        return READABLE * any(map(self._bits_of, self._changed))

    def awaited(self, events: int) -> Awaited:
        return foremost(it.awaited(bits) for it, bits, _ in self.entries.values() if it.references)

    def close(self) -> None:
        for number in list(self.entries):
            self.remove(number)

    def _bits_of(self, number: int) -> int:
        thing, events, _ = self.entries[number]
        return thing.readiness() & events if thing.references else 0

    def _note_change(self, number: int) -> None:
        if self._bits_of(number):
            self._changed[number] = None
            self.notify()


class Epoll:
    closed = True

    def __init__(self, table: Descriptors, sizehint: int = -1, flags: int = 0) -> None:
        if sizehint != -1 and sizehint <= 0:
            raise ValueError("negative sizehint")
        self._table, self._interests = table, Interests()
        self._number = table.add(self._interests)
        self.closed = False

    def __del__(self) -> None:
        if not self.closed and self._table.things.get(self._number) is self._interests:
            self.close()

    def __enter__(self) -> Self:
        self.fileno()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._table.close(self._number)

    def fileno(self) -> int:
        if self.closed:
            raise ValueError("I/O operation on closed epoll object")
        return self._number

    def register(self, fd: Any, eventmask: int = _DEFAULT_EVENTS) -> None:
        self._interests.put(*self._find(fd, is_known=False), eventmask)

    def modify(self, fd: Any, eventmask: int) -> None:
        self._interests.put(*self._find(fd, is_known=True), eventmask)

    def unregister(self, fd: Any) -> None:
        self._interests.remove(self._find(fd, is_known=True)[0])

    def _find(self, file: Any, *, is_known: bool) -> tuple[int, OpenThing]:
        self.fileno()
        thing = _thing_at(self._table, number := number_of(file))
        if stat.S_ISREG(mode := thing.stat().st_mode) or stat.S_ISDIR(mode):
            raise os_error(errno.EPERM)
        if self._interests.has(number, thing) != is_known:
            raise os_error(errno.ENOENT if is_known else errno.EEXIST)
        return number, thing

    def _poll(self, timeout: float | None = None, maxevents: int = -1) -> list[tuple[int, int]]:
        self.fileno()
        if maxevents != -1 and maxevents < 1:
            raise ValueError(f"maxevents must be greater than 0, got {maxevents}")
        patience = Patience(self._table, None if timeout is None or timeout < 0 else timeout)
        while True:
            found = self._interests.take(maxevents)
            if found or not patience.wait(_WHAT, [(self._interests, READABLE)]):
                return found

    poll = system_call("epoll.poll", _poll, lambda self: self._table)


def watch(table: Descriptors, file: Any, on_ready: Listener) -> Callable[[], object]:
    """For a loop that runs by callbacks. Returns the function that ends the watch.

    `on_ready` is called, within the step that caused it, whenever `file` may have become readable.
    Give it an epoll or its selector to hear of all that is registered there. It must not wait or
    run the user's code, and should only queue the loop's next turn.
    """
    thing = table.get(number_of(file))
    thing.listeners[on_ready] = None
    return partial(thing.listeners.pop, on_ready, None)

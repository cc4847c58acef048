"""Decides when checkers may forget, which keeps the memory of a long run flat."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings

T = TypeVar("T")

# How much is kept behind the slowest node, for events that are merely late.
MARGIN = 1000


class Horizon:
    """A term or an index that every node has left far behind.

    No correct node goes back there. If an event does, what it should be compared with is gone,
    so the verdict becomes `unknown`. `field` is the number in each event that `moved_by` names,
    and `watched` names the other events that show a node to exist or refer to such a number.
    """

    def __init__(
        self, field: str, moved_by: tuple[str, ...], watched: tuple[str, ...], *, forgets: bool
    ) -> None:
        self.listeners: list[Callable[[int], None]] = []
        self._field = field
        self._handlers: dict[str, Handler] = {}
        if forgets:
            self._handlers = dict.fromkeys(watched, self._watch) | dict.fromkeys(
                moved_by, self._move
            )
        self._reached: dict[str | None, int] = {}
        self._kept_from = 0
        self._undecided: tuple[str, ...] = ()

    def table(self) -> dict[int, T]:
        """A dictionary by term or index that loses its keys as the horizon passes them."""
        table: dict[int, T] = {}

        def forget(kept_from: int) -> None:
            for key in [key for key in table if key < kept_from]:
                del table[key]

        self.listeners.append(forget)
        return table

    def handlers(self) -> Mapping[str, Handler]:
        return self._handlers

    def finish(self) -> Findings:
        return Findings(undecided=self._undecided)

    def _watch(self, event: Event) -> None:
        # Clients may acknowledge, and they take no snapshots.
        if event.node not in self._reached and event.name != "acknowledge":
            self._reached[event.node] = 0
        if self._kept_from and not self._undecided:
            number = event.fields.get(self._field)
            if type(number) is int and number < self._kept_from:
                self._undecided = (
                    f'the "{event.name}" event at step {event.position:,} goes back to '
                    f"{self._field} {number:,}, which was forgotten after every node had passed it",
                )

    def _move(self, event: Event) -> None:
        self._watch(event)
        self._reached[event.node] = event.fields[self._field]
        kept_from = min(self._reached.values()) - MARGIN
        if kept_from >= self._kept_from + MARGIN:
            self._kept_from = kept_from
            for listener in self.listeners:
                listener(kept_from)

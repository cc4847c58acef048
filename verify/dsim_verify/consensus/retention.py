"""Decides when checkers may forget, which keeps the memory of a long run flat."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from dsim_traces.steps import Event
from dsim_verify.checker import Handler
from dsim_verify.findings import Findings

T = TypeVar("T")

# How much is kept behind the slowest node, for events that are merely late.
MARGIN = 1000
# How many margins are kept behind the others for a straggler, to which messages may be held up.
STRAGGLER_MARGINS = 2


class Retention:
    """Forgets the terms or indexes that every node has left far behind.

    No correct node goes back there. If an event does, what it should be compared with is gone,
    so the verdict becomes `unknown`. `field` is the number in each event that `moved_by` names,
    and `watched` names the other events that show a node to exist or refer to such a number.

    A node that is down or cut off would keep everything in memory for good. So the stretch between
    the highest number that it has named and where the others are is forgotten too. The others have
    dropped that stretch themselves, so the straggler can only jump over it.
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
        self._highest: dict[str | None, int] = {}
        self._kept_from = 0
        self._forgotten: list[range] = []
        self._gaps_due = 0
        self._tables: list[dict[int, Any]] = []
        self._undecided: tuple[str, ...] = ()

    def table(self) -> dict[int, T]:
        """A dictionary by term or index that loses its keys once no node needs them."""
        table: dict[int, T] = {}
        self._tables.append(table)
        return table

    def handlers(self) -> Mapping[str, Handler]:
        return self._handlers

    def finish(self) -> Findings:
        return Findings(undecided=self._undecided)

    def _watch(self, event: Event) -> None:
        # Clients may acknowledge, and they take no snapshots.
        if event.node not in self._reached and event.name != "acknowledge":
            self._reached[event.node] = 0
        number = event.fields.get(self._field)
        if type(number) is not int:
            return
        if number > self._highest.get(event.node, 0):
            self._highest[event.node] = number
        for stretch in self._forgotten:
            if number in stretch and not self._undecided:
                self._undecided = (
                    f'the "{event.name}" event at step {event.position:,} goes back to '
                    f"{self._field} {number:,}, which was forgotten when no node was near it",
                )

    def _move(self, event: Event) -> None:
        self._watch(event)
        self._reached[event.node] = number = event.fields[self._field]
        kept_from = min(self._reached.values()) - MARGIN
        if kept_from >= self._kept_from + MARGIN:
            self._kept_from = kept_from
            self._forget(range(kept_from))
            for listener in self.listeners:
                listener(kept_from)
        if number >= self._gaps_due:
            self._gaps_due = number + MARGIN
            self._forget_gaps()

    def _forget_gaps(self) -> None:
        needed_to = None
        for node, reached in sorted(self._reached.items(), key=lambda item: item[1]):
            if needed_to is not None:
                self._forget(range(needed_to, reached - STRAGGLER_MARGINS * MARGIN))
            needed_to = max(needed_to or 0, self._highest.get(node, 0) + MARGIN)

    def _forget(self, stretch: range) -> None:
        if not stretch:
            return
        for table in self._tables:
            for key in [key for key in table if key in stretch]:
                del table[key]
        apart = []
        for other in self._forgotten:
            if other.start <= stretch.stop and stretch.start <= other.stop:
                stretch = range(min(other.start, stretch.start), max(other.stop, stretch.stop))
            else:
                apart.append(other)
        self._forgotten = [*apart, stretch]

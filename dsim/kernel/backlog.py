"""The open `eventually` calls that are too many to test after every step.

A predicate is any closure, so nothing tells when it may have changed. Testing each after every
step is quadratic. These calls are instead tested a few a step, just before time passes their
deadline, and at the end. One that is seen true has held, whatever was skipped. One that is not may
have been true in between, so it is never reported on that evidence: a second run of the same seed
tests it after every step, and decides.
"""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import Literal

Predicate = Callable[[], object]

_TESTS_PER_STEP = 8


@dataclass(slots=True, eq=False)
class Polled:
    kind: Literal["always", "eventually", "sometimes"]
    name: str
    predicate: Predicate
    # The step and the time at which it was asked for.
    step: int = 0
    time: float = 0
    deadline: float | None = None
    # Its place among the run's `eventually` calls, by which a second run knows it.
    number: int = 0
    # The step up to which it was tested after every one, and was false.
    false_until: int = 0
    # One that has been false is not always true, whatever it gives later.
    was_false: bool = False


class Backlog:
    def __init__(self) -> None:
        # By number, with the one that has gone untested for longest first.
        self.calls: OrderedDict[int, Polled] = OrderedDict()
        # A heap of deadlines and numbers. Those of calls that have left are skipped.
        self.deadlines: list[tuple[float, int]] = []

    def add(self, calls: list[Polled], step: int) -> None:
        if len(self.deadlines) > 2 * len(self.calls):
            self.deadlines[:] = [each for each in self.deadlines if each[1] in self.calls]
            heapify(self.deadlines)
        for call in calls:
            call.false_until = step
            self.calls[call.number] = call
            if call.deadline is not None:
                heappush(self.deadlines, (call.deadline, call.number))

    def next_in_turn(self, extra: int) -> list[Polled]:
        turn = list(islice(self.calls.values(), _TESTS_PER_STEP + extra))
        for call in turn:
            self.calls.move_to_end(call.number)
        return turn

    def due_before(self, time: float) -> list[Polled]:
        """Each call is given once."""
        due = []
        while self.deadlines and self.deadlines[0][0] < time:
            if call := self.calls.get(heappop(self.deadlines)[1]):
                due.append(call)
        return due

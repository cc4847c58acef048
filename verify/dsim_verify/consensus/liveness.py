"""Liveness: while a quorum is healthy, clients do not wait for the bound with no answer.

A `calm` event begins a healthy period, and `unsettled` ends it.

Three clocks run in such a period. One counts the time in which some command that must commit is
open, and only an answer to such a command sets it back: a leader that cannot commit may still
serve reads. The second does the same for reads, which a leader that commits may never serve. The
third counts the time in which any operation is open, and any answer sets it back. Waits that follow
one another add up across time-outs. Only the reads' clock starts again when a command times out:
an overloaded cluster drops operations of every kind, and its few reads may all be unlucky.

No bound can cover a backlog of any length, so catching up sets all three back too.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

from dsim_traces.durations import format_time
from dsim_traces.records import Check
from dsim_traces.steps import Event
from dsim_verify.checker import Checker, EventError, Handler, Report
from dsim_verify.findings import Findings, coverage
from dsim_verify.suite import Suite
from dsim_verify.vocabulary import Shape, Vocabulary

LIVENESS = "liveness"

# The events that show how far a node has come, by their "index".
_POSITIONS = ("append", "accept", "apply", "snapshot")
EVENTS = ("calm", "unsettled", "invoke", "ok", "fail", "info", "truncate", *_POSITIONS)

# An entry is a backlog once it has been in the quorum for this share of the bound.
_BACKLOG_AGE = 1 / 16


class Backlog:
    """Tells catching up from keeping up, which a cluster that commits nothing can do for ever.

    A node catches up when it gets further than it was, to an entry that has long been in the
    quorum. Doing the same entry over again, as duelling proposers do, gets it no further.
    """

    def __init__(self) -> None:
        self._nodes: frozenset[str] = frozenset()
        self._age = 0.0
        self._heights: dict[tuple[str | None, str], int] = {}
        # Only in this healthy period: a node that boots again goes over its entries again.
        self._furthest: dict[tuple[str | None, str], int] = {}
        # The quorum's highest position as of `_age` ago, and each rise since, with its time.
        self._old = 0
        self._rises: deque[tuple[float, int]] = deque()

    def begin(self, nodes: frozenset[str], age: float) -> None:
        self._nodes, self._age = nodes, age
        self._old = self._highest()
        self._rises.clear()
        self._furthest.clear()

    def is_caught_up_by(self, event: Event, position: int, now: float) -> bool:
        key = event.node, event.name
        self._heights[key] = position
        if event.node not in self._nodes or position <= self._furthest.get(key, -1):
            return False
        self._furthest[key] = position
        rises = self._rises
        while rises and rises[0][0] <= now - self._age:
            self._old = rises.popleft()[1]
        if position > (rises[-1][1] if rises else self._old):
            rises.append((now, position))
        return position <= self._old

    def truncate(self, node: str | None, index: int) -> None:
        """A deposed leader's long log must not make new entries look old."""
        self._heights[node, "append"] = self._furthest[node, "append"] = index - 1
        highest = self._highest()
        self._old = min(self._old, highest)
        self._rises = deque((time, min(height, highest)) for time, height in self._rises)

    def _highest(self) -> int:
        heights = self._heights.items()
        return max((height for (node, _), height in heights if node in self._nodes), default=0)


@dataclass(slots=True, eq=False)
class _Wait:
    what: str
    open: int = 0
    total: float = 0
    # What last set it back.
    since: tuple[int, str] | None = None

    def restart(self, since: tuple[int, str] | None) -> None:
        self.total, self.since = 0, since


class Liveness:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._backlog = Backlog()
        self._open: dict[str, Event] = {}
        self._commands = _Wait("commands")
        self._operations = _Wait("operations")
        self._reads = _Wait("reads")
        self._waits = self._commands, self._operations, self._reads
        self._calm_event: Event | None = None
        self._clients: frozenset[str] = frozenset()
        self._bound = 0
        self._healthy_since = self._now = 0.0
        self._answered = self._read = self._commanded = self._checked = False

    def handlers(self) -> Mapping[str, Handler]:
        return {
            "calm": self._begin,
            "unsettled": self._end,
            "invoke": self._invoke,
            "truncate": self._truncate,
            **dict.fromkeys(("ok", "fail", "info"), self._complete),
            **dict.fromkeys(_POSITIONS, self._move),
        }

    def finish(self) -> Findings:
        self._close()
        return coverage(LIVENESS, self._checked, "a calm that lasts for its bound, with answers")

    def _begin(self, event: Event) -> None:
        self._end(event)
        nodes, self._clients = _names(event, "nodes"), _names(event, "clients")
        self._calm_event, self._bound = event, event.fields["bound"]
        self._healthy_since = self._now = _time_of(event)
        self._backlog.begin(nodes, self._bound * _BACKLOG_AGE)
        waiting = [invoked for client, invoked in self._open.items() if client in self._clients]
        for wait in self._waits:
            wait.open = sum(wait in self._waits_for(invoked) for invoked in waiting)
            wait.restart(None)
        self._answered = self._read = False
        self._commanded = self._commands.open > 0

    def _waits_for(self, invoked: Event) -> tuple[_Wait, _Wait]:
        return self._operations, self._commands if _must_commit(invoked) else self._reads

    def _end(self, event: Event) -> None:
        self._pass_time(event)
        self._close()
        self._calm_event = None

    def _close(self) -> None:
        """A healthy period shows liveness only if it was long enough, and something came of it."""
        if self._calm_event is not None and self._now - self._healthy_since >= self._bound:
            self._checked |= self._answered or (self._read and not self._commanded)

    def _invoke(self, event: Event) -> None:
        if "f" not in event.fields:
            return
        self._pass_time(event)
        client = str(event.fields.get("process"))
        self._withdraw(client)
        self._open[client] = event
        if client in self._clients:
            for wait in self._waits_for(event):
                wait.open += 1
            self._commanded |= _must_commit(event)

    def _complete(self, event: Event) -> None:
        if "f" not in event.fields:
            return
        self._pass_time(event)
        client = str(event.fields.get("process"))
        invoked = self._withdraw(client)
        if invoked is None:
            return
        if event.name == "info":
            if client in self._clients and _must_commit(invoked):
                self._reads.restart((event.position, f"{client} gave up a command"))
            return
        answer = event.position, f"{client} got the last answer"
        for wait in self._waits_for(invoked):
            wait.restart(answer)
        if _must_commit(invoked):
            self._answered = True
        else:
            self._read = True

    def _withdraw(self, client: str) -> Event | None:
        invoked = self._open.pop(client, None)
        if invoked is not None and client in self._clients:
            for wait in self._waits_for(invoked):
                wait.open -= 1
        return invoked

    def _move(self, event: Event) -> None:
        self._pass_time(event)
        position = event.fields.get("index")
        if type(position) is not int:
            return
        if self._backlog.is_caught_up_by(event, position, event.time or 0):
            progress = event.position, f"{event.node} last caught up, to {position}"
            for wait in self._waits:
                wait.restart(progress)

    def _truncate(self, event: Event) -> None:
        if type(index := event.fields.get("index")) is int:
            self._backlog.truncate(event.node, index)

    def _pass_time(self, event: Event) -> None:
        if self._calm_event is None or (now := _time_of(event)) <= self._now:
            return
        passed, self._now = now - self._now, now
        for wait in self._waits:
            if wait.open:
                wait.total += passed
                if wait.total > self._bound:
                    self._stalled(event, wait, self._calm_event)
                    return

    def _stalled(self, event: Event, wait: _Wait, calm_event: Event) -> None:
        nodes = ", ".join(map(str, calm_event.fields["nodes"]))
        evidence = [(calm_event.position, f"{nodes} became calm"), *filter(None, [wait.since])]
        evidence += [
            (invoked.position, f"{client} invoked a {invoked.fields['f']}, with no answer")
            for client, invoked in self._open.items()
            if client in self._clients and (wait is not self._reads or not _must_commit(invoked))
        ][:3]
        message = (
            f"A quorum was calm, yet {wait.what} waited for {format_time(wait.total)} and none "
            f"was answered. The bound is {format_time(self._bound)}."
        )
        self._report(LIVENESS, event, message, evidence)
        self._calm_event = None


def _must_commit(invoked: Event) -> bool:
    return invoked.fields["f"] not in ("read", "get")


def _time_of(event: Event) -> float:
    if event.time is None:
        raise EventError(event.position, "liveness needs times, which only a dsim trace has")
    return event.time


def _names(event: Event, field: str) -> frozenset[str]:
    names = event.fields.get(field)
    if not isinstance(names, list) or not all(type(name) in (str, int) for name in names):
        raise EventError(event.position, f'the "calm" event needs "{field}", a list of names')
    return frozenset(map(str, names))


def checkers(_: Check, report: Report, one_timeline: bool) -> list[Checker]:
    return [Vocabulary({"calm": Shape(("bound",), needs_node=False)}), Liveness(report)]


SUITE = Suite("liveness", "A calm cluster answers within a bound, from a trace", EVENTS, checkers)

"""The figures that stand above a live cluster, and the answers to the user's own commands.

Election time is not among them: the page works it out, with the code that the charts use.
"""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from statistics import median

from dsim.consensus.sender import ACTION, CLIENT
from dsim_traces.plans.kinds import Action, typed
from dsim_traces.steps import Effect, Json, Step

_LATENCIES_KEPT = 60
_IN_THE_MEDIAN = 7
_ANSWERS_KEPT = 3
_WAITING_SHOWN = 20


@dataclass
class Exchange:
    """One of the user's commands. It is "queued", then "open", and then "ok", "fail" or "info"."""

    f: str
    key: str
    value: Json
    outcome: str = "queued"
    result: Json = None
    latency: float | None = None
    # The one in which it was answered.
    step: int | None = None


class Readings:
    """A user's scenario may emit anything, so no event is taken to have any member."""

    def __init__(self) -> None:
        self._answers = self._commits = 0
        self._latencies: deque[float] = deque(maxlen=_LATENCIES_KEPT)
        self._invoked: dict[str, float] = {}
        # Since when commands have waited with no answer to any.
        self._silent_since: float | None = None
        self._answered: deque[Exchange] = deque(maxlen=_ANSWERS_KEPT)
        self._waiting: deque[Exchange] = deque()
        # All that take themselves for leader, the newest last.
        self._leaders: dict[str, None] = {}

    def add(self, step: Step) -> None:
        if step["kind"] == "fault":
            fault = typed(step["fault"])
            if isinstance(fault, Action) and fault.name == ACTION:
                self._queue(fault.value)
        for effect in step["effects"]:
            name, node = effect.get("event"), effect.get("node", step.get("node"))
            if name == "invoke":
                self._invoke(effect, step["time"])
            elif name in ("ok", "fail", "info"):
                self._complete(effect, step)
            elif name in ("leader", "candidate", "follower", "crash") and type(node) is str:
                self._leaders.pop(node, None)
                if name == "leader":
                    self._leaders[node] = None

    def summary(self) -> dict[str, object]:
        latencies = list(self._latencies)
        return {
            "answers": self._answers,
            "commits": self._commits,
            "latency": median(latencies[-_IN_THE_MEDIAN:]) if latencies else None,
            "latencies": latencies,
            "silentSince": self._silent_since,
            "leader": next(reversed(self._leaders), None),
            "exchanges": [*self._answered, *islice(self._waiting, _WAITING_SHOWN)],
            "unlisted": max(0, len(self._waiting) - _WAITING_SHOWN),
        }

    def _queue(self, command: Json) -> None:
        f, value = command["f"], command.get("value")
        argument = [command["expected"], value] if f == "cas" else value
        self._waiting.append(Exchange(f, command["key"], argument))

    def _invoke(self, event: Effect, now: float) -> None:
        process = str(event.get("process"))
        self._invoked[process] = now
        if self._silent_since is None:
            self._silent_since = now
        if process == CLIENT and self._waiting:
            self._waiting[0].outcome = "open"

    def _complete(self, event: Effect, step: Step) -> None:
        process, now, outcome = str(event.get("process")), step["time"], event["event"]
        if process not in self._invoked:
            return
        latency = now - self._invoked.pop(process)
        if outcome != "info":
            self._answers += 1
            self._commits += event.get("f") != "read"
            self._latencies.append(latency)
            self._silent_since = now if self._invoked else None
        if process == CLIENT and self._waiting:
            done = self._waiting.popleft()
            done.outcome, done.result = outcome, event.get("value")
            done.latency, done.step = latency, step["step"]
            self._answered.append(done)

"""The figures that stand above a live cluster, and the answers to the user's own commands."""

from collections import deque
from dataclasses import dataclass
from statistics import median

from dsim.consensus.sender import CLIENT
from dsim_traces.steps import Effect, Json, Step

_LATENCIES_KEPT = 60
_ELECTIONS_KEPT = 12
_IN_THE_MEDIAN = 7
_ANSWERS_KEPT = 3


@dataclass
class Exchange:
    """One of the user's commands. `outcome` is "ok", "fail" or "info", or None while it is open."""

    f: str
    key: str
    value: Json
    outcome: str | None = None
    result: Json = None
    latency: float | None = None


class Readings:
    def __init__(self) -> None:
        self._commits = 0
        self._latencies: deque[float] = deque(maxlen=_LATENCIES_KEPT)
        self._invoked: dict[str, float] = {}
        # Since when commands have waited with no answer to any.
        self._silent_since: float | None = None
        self._exchanges: deque[Exchange] = deque(maxlen=_ANSWERS_KEPT)
        self._leader: str | None = None
        # When the cluster lost its leader, or a rival first stood against it.
        self._contested: float | None = 0
        self._elections: deque[float] = deque(maxlen=_ELECTIONS_KEPT)

    def add(self, step: Step) -> None:
        now = step["time"]
        for effect in step["effects"]:
            name, node = effect.get("event"), effect.get("node", step.get("node"))
            if name == "invoke":
                self._invoke(effect, now)
            elif name in ("ok", "fail", "info"):
                self._complete(effect, now)
            elif name == "leader":
                if self._contested is not None:
                    self._elections.append(now - self._contested)
                self._leader, self._contested = node, None
            elif name in ("crash", "follower") and node == self._leader:
                self._leader = None
                if self._contested is None:
                    self._contested = now
            elif name == "candidate" and self._contested is None:
                self._contested = now

    def summary(self) -> dict[str, object]:
        latencies = list(self._latencies)
        return {
            "commits": self._commits,
            "latency": median(latencies[-_IN_THE_MEDIAN:]) if latencies else None,
            "latencies": latencies,
            "silentSince": self._silent_since,
            "elections": list(self._elections),
            "leader": self._leader,
            "exchanges": list(self._exchanges),
        }

    def _invoke(self, event: Effect, now: float) -> None:
        self._invoked[event["process"]] = now
        if self._silent_since is None:
            self._silent_since = now
        if event["process"] == CLIENT:
            self._exchanges.append(Exchange(event["f"], event["key"], event.get("value")))

    def _complete(self, event: Effect, now: float) -> None:
        latency = now - self._invoked.pop(event["process"])
        if event["event"] != "info":
            self._commits += 1
            self._latencies.append(latency)
            self._silent_since = now if self._invoked else None
        if event["process"] == CLIENT:
            last = self._exchanges[-1]
            last.outcome, last.result, last.latency = event["event"], event.get("value"), latency

"""One side of the playground: a live run, and what pages are told about it."""

from collections import deque
from itertools import islice

from orjson import Fragment

from dsim.playground.catch_up import CatchUp
from dsim.playground.live import LiveRun
from dsim.playground.readings import Readings
from dsim.playground.requests import Setup, Side
from dsim.playground.scenario_run import OwnScenario, ScenarioRun
from dsim_traces.steps import Step

# A page that is further behind than this starts afresh from a summary.
BACKLOG_STEPS = 8000


class Pane:
    def __init__(self, setup: Setup, side: Side | OwnScenario) -> None:
        self._catch_up = CatchUp()
        self._readings = Readings()
        self._backlog: deque[bytes] = deque(maxlen=BACKLOG_STEPS)
        self.run = (
            LiveRun(setup, side, self._observe)
            if isinstance(side, Side)
            else ScenarioRun(side, setup.seed, self._observe)
        )

    def report(self, seen: int | None) -> dict[str, object]:
        """The news for a page that has the first `seen` steps, or has nothing of this run."""
        missed = None if seen is None else self.run.count - seen
        if missed is not None and missed <= len(self._backlog):
            catch_up, bodies = None, [*islice(reversed(self._backlog), missed)][::-1]
        else:
            catch_up = {"info": self.run.info(), "prelude": self._catch_up.prelude()}
            bodies = self._catch_up.steps()
        end = self.run.end()
        return {
            "catchUp": catch_up,
            "steps": Fragment(b"[%b]" % b",".join(bodies)),
            "count": end.steps,
            "hash": end.digest.hex(),
            "time": self.run.time,
            "findings": self.run.outcome,
            **self._readings.summary(),
        }

    def _observe(self, step: Step, body: bytes) -> None:
        body = bytes(memoryview(body))  # orjson's own holds on to a buffer of some kilobytes.
        self._backlog.append(body)
        self._catch_up.add(step, body)
        self._readings.add(step)

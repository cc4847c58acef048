"""One side of the playground: a live run, and what pages are told about it."""

from collections import deque
from itertools import islice

from orjson import Fragment

from dsim.playground.catch_up import CatchUp
from dsim.playground.live import LiveRun
from dsim.playground.readings import Readings
from dsim.playground.requests import Setup, Side
from dsim.viewer.page import findings_data, header_data
from dsim_traces.steps import Step

# A page that is further behind than this starts afresh from a summary.
BACKLOG_STEPS = 8000


class Pane:
    def __init__(self, setup: Setup, side: Side) -> None:
        self.run = LiveRun(setup, side)
        self._catch_up = CatchUp()
        self._readings = Readings()
        self._backlog: deque[bytes] = deque(maxlen=BACKLOG_STEPS)
        self._findings: dict[str, object] | None = None
        self.run.engine.log.observers.append(self._observe)
        self.run.start()

    def report(self, seen: int | None) -> dict[str, object]:
        """The news for a page that has the first `seen` steps, or has nothing of this run."""
        engine = self.run.engine
        missed = None if seen is None else engine.log.count - seen
        if missed is not None and missed <= len(self._backlog):
            catch_up, bodies = None, [*islice(reversed(self._backlog), missed)][::-1]
        else:
            catch_up = {"info": header_data(self.run.header()), "prelude": self._catch_up.prelude()}
            bodies = self._catch_up.steps()
        if engine.ending is not None and self._findings is None:
            self._findings = findings_data(self.run.findings())
        end = self.run.end()
        return {
            "catchUp": catch_up,
            "steps": Fragment(b"[%b]" % b",".join(bodies)),
            "count": end.steps,
            "hash": end.digest.hex(),
            "time": engine.now,
            "findings": self._findings,
            **self._readings.summary(),
        }

    def _observe(self, step: Step, body: bytes, _: bytes) -> None:
        body = bytes(memoryview(body))  # orjson's own holds on to a buffer of some kilobytes.
        self._backlog.append(body)
        self._catch_up.add(step, body)
        self._readings.add(step)

"""A live run of the user's own scenario, in a process of its own.

A run's patches hold for a whole process, and simulated threads cannot put them down between steps.
Apart from the server, the run is made just as `dsim run` makes it, and may hang or die.
"""

import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

import orjson

from dsim.kernel.engine import DEFAULT_MAX_STEPS
from dsim.playground.live import End, Hosts, Observer
from dsim.playground.scenario_worker import STATUS
from dsim.playground.spool import Spool, Trace
from dsim.runs.hash_seed import python_with_hash_seed
from dsim.runs.loading import is_own_code
from dsim_traces.chain import GENESIS, link
from dsim_traces.errors import UsageError
from dsim_traces.records import Footer
from dsim_traces.steps import Json

PATIENCE_S = 60
# Recording says nothing until it is done.
_RECORDING_PATIENCE_S = 900


@dataclass(frozen=True)
class OwnScenario:
    """As the command line gave it."""

    source: str
    options: Mapping[str, str]


class _Worker:
    def __init__(self, job: Mapping[str, object]) -> None:
        words, environment = python_with_hash_seed(
            "from dsim.playground.scenario_worker import main; main()"
        )
        self._process = subprocess.Popen(
            words, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()
        self.order(job)

    def order(self, order: Mapping[str, object]) -> None:
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has died, `line` says so.
            self._process.stdin.write(orjson.dumps(order) + b"\n")
            self._process.stdin.flush()

    def line(self, patience_s: float) -> bytes:
        try:
            line = self._lines.get(timeout=patience_s)
        except Empty:
            raise UsageError(
                f"the scenario took no step in {patience_s} s. Look for a loop that never waits"
            ) from None
        if not line.endswith(b"\n"):
            raise UsageError("the scenario's process has died. The terminal may say why")
        return line[:-1]

    def close(self) -> None:
        assert self._process.stdin is not None
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")


def _status(line: bytes) -> Json:
    status = orjson.loads(line.removeprefix(STATUS))
    if "error" in status:
        raise UsageError(status["error"])
    return status


class ScenarioRun:
    """It stands where a `LiveRun` does."""

    def __init__(self, scenario: OwnScenario, seed: int, observe: Observer) -> None:
        source = scenario.source
        self.name = Path(source).stem if source.endswith(".py") else source.rpartition(":")[2]
        self.replay_flags = ["--scenario", source] if is_own_code(source) else []
        self.count = 0
        self._job = {"source": source, "options": scenario.options, "seed": seed}
        self._observe = observe
        self._digest = GENESIS
        self._plan: list[Json] = []
        self._faults_sent = 0
        self._worker = _Worker(self._job)
        self._follow()

    def advance(self, until: int) -> None:
        if not self.has_ended:
            self._worker.order({"until": until, "faults": self._plan[self._faults_sent :]})
            self._faults_sent = len(self._plan)
            self._follow()

    def add(self, fault: Json) -> None:
        self._plan.append(fault)

    def info(self) -> dict[str, object]:
        return self._info

    def end(self) -> End:
        return End(self.count, self._digest, None)

    def trace(self) -> Trace:
        """Recorded by a second run, which has the whole plan from the start, as a replay will.

        Only the scenario can judge a run, so one that goes on is cut off by a limit on steps.
        """
        with tempfile.TemporaryDirectory(prefix="dsim-play-") as folder:
            path = Path(folder, "trace.jsonl.gz")
            job = {
                **self._job,
                "trace": str(path),
                "faults": self._plan,
                "max_steps": DEFAULT_MAX_STEPS if self.has_ended else self.count,
                "hash": self._digest.hex(),
            }
            with closing(_Worker(job)) as recorder:
                steps, digest, ending, verdict = _status(recorder.line(_RECORDING_PATIENCE_S))[
                    "footer"
                ]
            footer = Footer(steps, digest, ending, verdict, (), {})
            return Trace(footer, path.read_bytes(), Spool(), 0, b"")

    def close(self) -> None:
        self._worker.close()

    def _follow(self) -> None:
        """Takes in steps until the worker waits."""
        try:
            while not (line := self._worker.line(PATIENCE_S)).startswith(STATUS):
                self.count += 1
                self._digest = link(self._digest, line)
                self._observe(orjson.loads(line), line)
            status = _status(line)
        except BaseException:
            self.close()
            raise
        self._info: dict[str, object] = status["info"]
        self.time: float = status["time"]
        self.hosts = Hosts(**status["hosts"])
        self.outcome: dict[str, object] | None = status.get("findings")
        self.has_ended = self.outcome is not None

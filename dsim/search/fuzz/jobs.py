"""The work that a search hands out, how it is done, and the replies."""

import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from dsim.patching.lingering import many_runs
from dsim.runs.exercise import Exercise, is_undecided
from dsim.runs.runner import Result
from dsim.search.fuzz.target import Target, Variant
from dsim_traces.errors import UsageError
from dsim_traces.records import Violation

MAX_WARNINGS = 20


@dataclass(frozen=True)
class Try:
    """Run these seeds in order. After `slice_s`, hand back those that are left."""

    seeds: range
    keep_going: bool
    slice_s: float
    # A number that is here stands for its variant, in the job and in the reply, and is no seed.
    variants: Mapping[int, Variant] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Record:
    """Run a seed again with a trace. If `fresh`, in a process that has run nothing yet."""

    seed: int
    fresh: bool
    variant: Variant | None = field(default=None, hash=False)
    # That of the run which failed.
    hash: str | None = None


@dataclass
class Failure:
    seed: int
    violation: Violation
    hash: str
    trace: str | None = None
    # Whether a second run was the same. None if there was no second run.
    reproduced: bool | None = None

    @property
    def property(self) -> str:
        return self.violation.property


@dataclass(frozen=True)
class Undecided:
    seed: int
    # "hung", "crashed", or "limit" for a run that ended with the verdict `unknown`.
    kind: str
    reason: str


@dataclass
class Batch:
    """What came of `runs` seeds in a row, from `first`."""

    first: int
    runs: int = 0
    failures: list[Failure] = field(default_factory=list)
    unknown: list[Undecided] = field(default_factory=list)
    checked: dict[str, None] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    exercise: Exercise = field(default_factory=Exercise)
    reached: set[str] = field(default_factory=set)
    missed: set[str] = field(default_factory=set)
    # Each with the first seed that gave it.
    warnings: dict[str, int] = field(default_factory=dict)
    # Why the seed after the last could not be run.
    error: str | None = None
    cpu_s: float = 0
    wall_s: float = 0

    def note(self, seed: int, result: Result) -> None:
        self.runs += 1
        self.exercise.note(result)
        warnings = [it for it in result.warnings if it not in result.unexercised.values()]
        if result.violations:
            self.failures.append(Failure(seed, result.violations[0], result.hash))
        elif is_undecided(result):
            self.unknown.append(Undecided(seed, "limit", " ".join(warnings[:1])))
            warnings = warnings[1:]
        self.checked.update(dict.fromkeys(result.checked))
        self.unchecked.update(result.unchecked)
        self.reached.update(result.reached)
        self.missed.update(result.unreached)
        for warning in warnings:
            self._warn(warning, seed)

    def absorb(self, later: "Batch") -> None:
        self.runs += later.runs
        self.failures += later.failures
        self.unknown += later.unknown
        self.checked |= later.checked
        self.unchecked |= later.unchecked
        self.exercise.absorb(later.exercise)
        self.reached |= later.reached
        self.missed |= later.missed
        self.error = self.error or later.error
        for warning, seed in later.warnings.items():
            self._warn(warning, seed)

    def _warn(self, warning: str, seed: int) -> None:
        if len(self.warnings) < MAX_WARNINGS:
            self.warnings.setdefault(warning, seed)


@dataclass(frozen=True)
class Recorded:
    hash: str = ""
    broken: tuple[str, ...] = ()
    trace: bytes = b""
    cpu_s: float = 0
    error: str | None = None


@dataclass(frozen=True)
class Lost:
    """The job's process is gone. `culprit` is None if no seed is to blame."""

    culprit: Undecided | None
    wall_s: float = 0


Job = Try | Record
Reply = Batch | Recorded | Lost


class Executor(Protocol):
    # How long a job should take, so that handing it over costs little in comparison.
    job_s: float

    def capacity(self) -> int:
        """How many jobs may be out at once."""

    def submit(self, job: Job) -> None: ...

    def collect(self) -> list[tuple[Job, Reply]]:
        """Waits for replies, but only for a moment."""

    def abandon(self) -> None:
        """Drops every job and ends every process. More may be submitted afterwards."""


@many_runs()
def perform(
    target: Target, job: Job, starting: Callable[[int], None], scratch: str | None = None
) -> Reply:
    """`starting` is told each seed before it runs."""
    if isinstance(job, Record):
        starting(job.seed)
        return _record(target, job, scratch)
    batch = Batch(job.seeds.start)
    began, cpu_before = time.perf_counter(), time.process_time()
    for seed in job.seeds:
        starting(seed)
        try:
            batch.note(seed, target.run(seed, variant=job.variants.get(seed)))
        except UsageError as error:
            batch.error = f"seed {seed}: {error}"
            break
        if (batch.failures and not job.keep_going) or time.perf_counter() - began > job.slice_s:
            break
    batch.wall_s, batch.cpu_s = time.perf_counter() - began, time.process_time() - cpu_before
    return batch


def _record(target: Target, job: Record, scratch: str | None) -> Recorded:
    cpu_before = time.process_time()
    try:
        with tempfile.TemporaryDirectory(prefix="dsim-", dir=scratch) as folder:
            path = Path(folder, "trace.jsonl.gz")
            result = target.record(job.seed, path, job.variant, job.hash)
            trace = path.read_bytes()
    except (UsageError, OSError) as error:
        return Recorded(error=str(error))
    broken = tuple(violation.property for violation in result.violations)
    return Recorded(result.hash, broken, trace, time.process_time() - cpu_before)

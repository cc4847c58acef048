"""Shares seeds out, and has the failures recorded."""

import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dsim.patching.lingering import many_runs
from dsim.runs.display import Displayable
from dsim.runs.runner import FilePath
from dsim.search.fuzz.jobs import (
    Batch,
    Executor,
    Failure,
    Job,
    Lost,
    Record,
    Recorded,
    Reply,
    Try,
    Undecided,
)
from dsim.search.fuzz.saving import check_folder, save_trace
from dsim.search.fuzz.seed_queue import SeedQueue
from dsim.search.fuzz.target import Target
from dsim_traces.errors import UsageError
from dsim_traces.records import MAX_SEED, Verdict

# So many failures of each property are run again in a new process, which exposes left-over state.
FRESH_RECORDINGS = 3
_GRACE_S = 10
_MAX_BLAMELESS_LOSSES = 10


@dataclass(frozen=True)
class Budget:
    """Lasts `wall_s`. On a busy machine it lasts until `cpu_s` are used, up to five times that."""

    wall_s: float
    cpu_s: float = 0

    def spent(self, wall_s: float, cpu_s: float) -> bool:
        return wall_s >= self.wall_s and (cpu_s >= self.cpu_s or wall_s >= 5 * self.wall_s)


DEFAULT_BUDGET = Budget(60, 60)


@dataclass(frozen=True)
class FuzzResult(Displayable):
    verdict: Verdict
    runs: int
    failures: tuple[Failure, ...]
    unknown: tuple[Undecided, ...]
    # The `sometimes` properties that no run reached.
    unreached: tuple[str, ...]
    checked: tuple[str, ...]
    unchecked: Mapping[str, str]
    warnings: tuple[str, ...]
    # Every seed from the first up to this one was run.
    next_seed: int
    # "seeds", "failure", "budget", "interrupted" or "error"
    ending: str
    # What ended the search early, after it had found failures.
    error: str | None
    wall_s: float
    cpu_s: float
    # How many seeds exercised each property.
    exercised: Mapping[str, int]
    # The properties that none did, each with the reason. They make the verdict `unknown`.
    unexercised: Mapping[str, str]

    def __bool__(self) -> bool:
        return self.verdict == "ok"


class Search:
    """One search. Its counters may be read, and `interrupt` called, while it runs."""

    def __init__(
        self,
        target: Target,
        seeds: range,
        *,
        keep_going: bool = False,
        budget: Budget | None = None,
        out: FilePath | None = None,
    ) -> None:
        if not isinstance(seeds, range) or seeds.step != 1 or not seeds:
            raise UsageError(f"seeds must be a range such as range(1000), not {seeds!r}")
        if seeds.start < -MAX_SEED or seeds.stop > MAX_SEED + 1:
            raise UsageError("a seed is a whole number up to 2**53")
        target.check(seeds.start)
        self._out = None if out is None else check_folder(Path(out))
        self._target, self._keep_going, self._budget = target, keep_going, budget
        self._seed_queue = SeedQueue(seeds, keep_going)
        self._jobs_out: set[Job] = set()
        self._unrecorded: dict[int, Failure] = {}
        self._to_record: deque[Record] = deque()
        self._recordings: Counter[str] = Counter()
        self._notes: dict[str, None] = {}
        self._chunk = 1
        self._interrupts = self._blameless_losses = 0
        self._began = time.monotonic()
        self._lost_s = self.cpu_s = 0.0
        self.runs = self.failed = self.undecided = 0

    @property
    def wall_s(self) -> float:
        return time.monotonic() - self._began

    def interrupt(self) -> None:
        """Ends the search, and at the second call the recording. Safe in a signal handler."""
        self._interrupts += 1

    @many_runs()
    def run(self, executor: Executor, progress: Callable[[], None] = lambda: None) -> FuzzResult:
        self._began = time.monotonic()
        error = None
        try:
            self._explore(executor, progress)
            self._record_the_rest(executor, progress)
        except UsageError as problem:
            error = str(problem)
        finally:
            executor.abandon()
        total = self._seed_queue.total()
        error = total.error or error
        if error and not total.failures:
            raise UsageError(error)
        return self._result(total, error)

    def _explore(self, executor: Executor, progress: Callable[[], None]) -> None:
        while not self._seed_queue.complete and not self._interrupts:
            self._hand_out(executor, searching=self._wants_seeds())
            if not self._jobs_out:
                return
            self._take_in(executor)
            progress()

    def _wants_seeds(self) -> bool:
        """Once a seed has failed, those below it are run whatever the budget says."""
        if self._budget is None or self._seed_queue.cut or not self.runs:
            return True
        return not self._budget.spent(self.wall_s, self.cpu_s + self._lost_s)

    def _record_the_rest(self, executor: Executor, progress: Callable[[], None]) -> None:
        if not self._keep_going:
            self._queue_recordings(self._seed_queue.total().failures)
        if any(isinstance(job, Try) for job in self._jobs_out):
            executor.abandon()
            self._to_record.extendleft(job for job in self._jobs_out if isinstance(job, Record))
            self._jobs_out.clear()
        patience_ends = self.wall_s + _GRACE_S
        while self._unrecorded and self._interrupts < 2:
            if not self._interrupts:
                patience_ends = self.wall_s + _GRACE_S
            elif self.wall_s > patience_ends:
                return
            self._hand_out(executor, searching=False)
            self._take_in(executor)
            progress()

    def _hand_out(self, executor: Executor, *, searching: bool) -> None:
        capacity = executor.capacity()
        while len(self._jobs_out) < capacity:
            job: Job
            if self._to_record:
                job = self._to_record.popleft()
            elif searching and (seeds := self._seed_queue.take(self._chunk, capacity)):
                job = Try(seeds, self._keep_going, 2 * executor.job_s)
            else:
                return
            self._jobs_out.add(job)
            executor.submit(job)

    def _take_in(self, executor: Executor) -> None:
        for job, reply in executor.collect():
            self._jobs_out.remove(job)
            if isinstance(reply, Lost) and reply.culprit is None:
                self._try_again(job)
                continue
            self._blameless_losses = 0
            if isinstance(job, Record):
                self._keep(self._unrecorded.pop(job.seed), reply)
            elif isinstance(reply, Batch):
                self._seed_queue.give_back(job.seeds[reply.runs :])
                self._enter(reply)
                fitting = reply.runs * executor.job_s / max(reply.wall_s, 1e-6)
                self._chunk = max(1, min(int(fitting), 8 * self._chunk))
            elif isinstance(reply, Lost) and (culprit := reply.culprit):
                # The results of the seeds before it went with the process.
                self._seed_queue.give_back(range(job.seeds.start, culprit.seed))
                self._seed_queue.give_back(range(culprit.seed + 1, job.seeds.stop))
                self._lost_s += reply.wall_s
                self._enter(Batch(culprit.seed, 1, unknown=[culprit]))

    def _try_again(self, job: Job) -> None:
        self._blameless_losses += 1
        if self._blameless_losses > _MAX_BLAMELESS_LOSSES:
            raise UsageError("the workers keep dying before they have run a seed")
        self._chunk = 1
        if isinstance(job, Record):
            self._to_record.append(job)
        else:
            self._seed_queue.give_back(job.seeds)

    def _enter(self, batch: Batch) -> None:
        self.runs += batch.runs
        self.failed += len(batch.failures)
        self.undecided += len(batch.unknown)
        self.cpu_s += batch.cpu_s
        if self._keep_going and batch.first < self._seed_queue.stop:
            self._queue_recordings(batch.failures)
        self._seed_queue.enter(batch)

    def _queue_recordings(self, failures: list[Failure]) -> None:
        for failure in failures:
            self._unrecorded[failure.seed] = failure
            self._recordings[failure.property] += 1
            if self._recordings[failure.property] <= FRESH_RECORDINGS:
                self._to_record.appendleft(Record(failure.seed, fresh=True, hash=failure.hash))
            else:
                self._to_record.append(Record(failure.seed, fresh=False, hash=failure.hash))

    def _keep(self, failure: Failure, again: Reply) -> None:
        if not isinstance(again, Recorded):
            assert isinstance(again, Lost)
            assert again.culprit
            self._note(f"Seed {failure.seed} could not be recorded. {again.culprit.reason}")
            return
        if again.error:
            self._note(f"A failure could not be recorded: {again.error}")
            return
        self.cpu_s += again.cpu_s
        broke_again = failure.property in again.broken
        failure.reproduced = broke_again and again.hash == failure.hash
        # The trace of a run that passed would say that there is no bug.
        if broke_again and self._out:
            name = self._target.scenario.name
            try:
                failure.trace = str(save_trace(self._out, name, failure.seed, again.trace))
            except OSError as error:
                self._note(f"A trace could not be written to {self._out}: {error.strerror}")

    def _note(self, text: str) -> None:
        if len(self._notes) < 10:
            self._notes[text] = None

    def _result(self, total: Batch, error: str | None) -> FuzzResult:
        seed_queue = self._seed_queue
        if self._interrupts:
            ending = "interrupted"
        elif error:
            ending = "error"
        else:
            ending = "failure" if seed_queue.cut else "seeds" if seed_queue.complete else "budget"
        undecided = bool(total.unknown) or ending == "interrupted"
        exercise = total.exercise
        by_seed = (f"Seed {n}: {text}" for text, n in total.warnings.items())
        return FuzzResult(
            verdict=exercise.verdict(violated=bool(total.failures), undecided=undecided),
            runs=total.runs,
            failures=tuple(total.failures),
            unknown=tuple(total.unknown),
            unreached=tuple(sorted(total.missed - total.reached)),
            checked=tuple(total.checked),
            unchecked={k: needs for k, needs in total.unchecked.items() if k not in total.checked},
            warnings=(*(() if total.failures else exercise.remarks()), *self._notes, *by_seed),
            next_seed=seed_queue.next_seed,
            ending=ending,
            error=error,
            wall_s=self.wall_s,
            cpu_s=self.cpu_s,
            exercised={
                name: exercise.count(name) for name in (*exercise.counts, *exercise.reasons)
            },
            unexercised=exercise.never,
        )

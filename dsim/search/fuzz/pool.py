"""Runs jobs in processes of this machine, and outlives those that hang or die.

The standard library's pools cannot end one worker, nor say what it was doing when it died.
"""

import multiprocessing
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from dsim.runs.hash_seed import passing_on_hash_seed
from dsim.search.fuzz.jobs import Job, Lost, Record, Reply, Undecided
from dsim.search.fuzz.target import Target
from dsim.search.fuzz.worker import NO_SEED, serve
from dsim_traces.errors import UsageError

SEED_TIMEOUT_S = 30
_POLL_S = 0.05
_START_S = 120
# Writing a trace slows a run down.
_RECORDING_ALLOWANCE = 3


class Pool:
    job_s = 0.04

    def __init__(
        self,
        target: Target,
        size: int,
        seed_timeout_s: float = SEED_TIMEOUT_S,
        *,
        start_method: str | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> None:
        """Each worker calls `prepare` before it loads the scenario."""
        self._target, self._size, self._timeout_s = target, size, seed_timeout_s
        self._prepare = prepare
        self._context = multiprocessing.get_context(start_method or _start_method())
        self._workers: list[_Worker] = []
        self._scratch: str | None = None

    def capacity(self) -> int:
        # Windows waits for at most 63 handles.
        return min(self._size, 61) if sys.platform == "win32" else self._size

    def submit(self, job: Job) -> None:
        worker = next((each for each in self._workers if each.job is None), None)
        if worker and isinstance(job, Record) and job.fresh:
            self._remove(worker)
            worker = None
        (worker or self._start()).give(job)

    def collect(self) -> list[tuple[Job, Reply]]:
        busy = [(worker, worker.job) for worker in self._workers if worker.job]
        ready = wait([worker.pipe for worker, _ in busy], _POLL_S)
        replies = [(job, self._reply(worker, worker.pipe in ready)) for worker, job in busy]
        return [(job, reply) for job, reply in replies if reply]

    def abandon(self) -> None:
        for worker in self._workers:
            worker.process.kill()
        while self._workers:
            self._remove(self._workers[-1])
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch = None

    def _start(self) -> "_Worker":
        try:
            self._scratch = self._scratch or tempfile.mkdtemp(prefix="dsim-fuzz-")
            with _interrupts_held(), passing_on_hash_seed(self._target.source):
                worker = _Worker(self._context, self._target, self._scratch, self._prepare)
                self._workers.append(worker)
        except OSError as error:
            raise UsageError(f"cannot start a worker: {error}. Try fewer --jobs") from None
        return worker

    def _reply(self, worker: "_Worker", ready: bool) -> Reply | None:
        # A process that the scenario started can hold the pipe of a dead worker open.
        if not ready and worker.process.is_alive():
            return self._if_hung(worker)
        try:
            reply: Reply | Exception | None = worker.pipe.recv() if worker.pipe.poll() else None
        except (EOFError, OSError):
            reply = None
        if isinstance(reply, Exception):
            raise reply
        if reply is not None:
            worker.job = None
            return reply
        worker.process.join(1)
        seed, cause = worker.cursor.value, _cause_of_death(worker.process.exitcode)
        self._remove(worker)
        return Lost(None if seed == NO_SEED else Undecided(seed, "crashed", cause))

    def _if_hung(self, worker: "_Worker") -> Lost | None:
        seed, spent_s = worker.watch()
        if seed == NO_SEED:
            if spent_s > _START_S:
                raise UsageError(f"a worker has not loaded the scenario after {_START_S} s")
            return None
        limit_s = self._timeout_s * (_RECORDING_ALLOWANCE if isinstance(worker.job, Record) else 1)
        if spent_s < limit_s:
            return None
        self._remove(worker)
        reason = (
            f"The run hung: it had not ended after {limit_s:g} s. "
            "Look for a loop that never yields, or raise --seed-timeout."
        )
        return Lost(Undecided(seed, "hung", reason), spent_s)

    def _remove(self, worker: "_Worker") -> None:
        self._workers.remove(worker)
        worker.process.kill()
        worker.process.join()
        worker.pipe.close()


class _Worker:
    def __init__(self, context: Any, *arguments: object) -> None:
        self.pipe, theirs = context.Pipe()
        self.cursor = context.RawValue("q", NO_SEED)
        self.process = context.Process(
            target=serve, args=(theirs, self.cursor, *arguments), daemon=True
        )
        with theirs:
            self.process.start()
        self.job: Job | None = None
        self._seed, self._spent_s, self._looked = NO_SEED, 0.0, 0.0

    def give(self, job: Job) -> None:
        self.job = job
        self._seed, self._spent_s, self._looked = NO_SEED, 0.0, time.monotonic()
        with suppress(OSError):  # If it has died, `collect` finds out.
            self.pipe.send(job)

    def watch(self) -> tuple[int, float]:
        """The running seed, and for how long it has been seen to run."""
        seed, now = self.cursor.value, time.monotonic()
        # A long gap between two looks is Ctrl-Z or a closed lid, and not the seed's doing.
        self._spent_s = self._spent_s + min(now - self._looked, 1) if seed == self._seed else 0
        self._seed, self._looked = seed, now
        return seed, self._spent_s


def _start_method() -> str:
    """Forking saves each worker its imports, and is safe on Linux only."""
    return "fork" if sys.platform == "linux" else "spawn"


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A new process inherits the mask, so Ctrl-C cannot reach it before it ignores that."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _cause_of_death(status: int | None) -> str:
    if status is None or status >= 0:
        return f"The run killed its worker, which exited with status {status}."
    name = {each.value: each.name for each in signal.Signals}.get(-status, f"signal {-status}")
    hint = " It may have run out of memory." if name == "SIGKILL" else ""
    return f"The run killed its worker, which died of {name}.{hint}"

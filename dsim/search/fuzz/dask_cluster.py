"""Runs jobs on a Dask cluster."""

import logging
import pickle
import queue
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from dsim.search.fuzz.jobs import Job, Lost, Reply, Try, Undecided
from dsim.search.fuzz.source_bundle import pack
from dsim.search.fuzz.target import Target
from dsim.version import VERSION
from dsim_traces.errors import UsageError

CONNECT_S = 5
_NO_WORKERS_S = 60
_POLL_S = 0.1


@contextmanager
def connected(
    address: str, target: Target, jobs: int | None, seed_timeout_s: float
) -> Iterator["Cluster"]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise UsageError(
            "--scheduler needs Dask. Install dsim with its extra: dsim[dask]"
        ) from None
    source_bundle = pickle.dumps(pack(target, seed_timeout_s))
    # Dask's many loggers would print tracebacks for what is reported here in a line.
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        try:
            with warnings.catch_warnings(action="ignore"):
                client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
        except Exception as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            yield Cluster(client, address, source_bundle, jobs)
        finally:
            with suppress(Exception):
                client.close(timeout=CONNECT_S)
    finally:
        logging.disable(level)


class Cluster:
    job_s = 0.25

    def __init__(self, client: Any, address: str, source_bundle: bytes, jobs: int | None) -> None:
        self._client, self._address, self._jobs = client, address, jobs
        self._entry = _entry_point()
        self._token = uuid.uuid4().hex
        self._out: dict[Any, Job] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads = 0
        self._counted = self._staffed = time.monotonic()
        with self._reporting():
            # As a task's result it is sent once, and made again if its worker dies.
            self._source_bundle = client.submit(
                bytes, source_bundle, key=f"dsim-sources-{self._token}"
            )
            for answer in client.run(self._entry, VERSION, "", on_error="ignore").values():
                if isinstance(answer, str):
                    raise UsageError(answer)
            self._count_threads()

    def capacity(self) -> int:
        """Two for each thread, so that none waits for the network."""
        return self._jobs or max(1, 2 * self._threads)

    def submit(self, job: Job) -> None:
        arguments = (VERSION, "work", self._token, self._source_bundle, pickle.dumps(job))
        with self._reporting():
            future = self._client.submit(self._entry, *arguments, key=f"dsim-{uuid.uuid4().hex}")
            self._out[future] = job
            future.add_done_callback(self._done.put)

    def collect(self) -> list[tuple[Job, Reply]]:
        with self._reporting():
            if time.monotonic() - self._counted > 1:
                self._count_threads()
            done = []
            with suppress(queue.Empty):
                done.append(self._done.get(timeout=_POLL_S))
                while True:
                    done.append(self._done.get_nowait())
            # One whose worker has died since is pending again, and waiting for it could block.
            for future in done:
                if not future.done():
                    future.add_done_callback(self._done.put)
            ours = [future for future in dict.fromkeys(done) if future in self._out]
            return self._replies([future for future in ours if future.done()])

    def abandon(self) -> None:
        futures, self._out = list(self._out), {}
        token, self._token = self._token, uuid.uuid4().hex
        if self._client.status == "running":
            with suppress(Exception):  # Workers that cannot be told clean up by themselves.
                self._client.cancel(futures)
                self._client.run(self._entry, VERSION, "release", token, on_error="ignore")

    def _replies(self, futures: list[Any]) -> list[tuple[Job, Reply]]:
        finished = [future for future in futures if future.status == "finished"]
        answers = {}
        with suppress(Exception):  # Then each is asked for its own outcome.
            answers = dict(zip(finished, self._client.gather(finished), strict=True))
        replies = []
        for future in futures:
            job = self._out.pop(future)
            try:
                answer = answers.get(future) or future.result()
            except import_module("distributed").KilledWorker:
                replies.append((job, _killed(job)))
                continue
            if isinstance(answer, str):
                raise UsageError(answer)
            if isinstance(reply := pickle.loads(answer), Exception):
                raise reply
            replies.append((job, reply))
        return replies

    def _count_threads(self) -> None:
        if self._client.status != "running":
            raise ConnectionError("the connection was closed")
        self._threads = sum(self._client.nthreads().values())
        self._counted = time.monotonic()
        if self._threads:
            self._staffed = self._counted
        elif self._counted - self._staffed > _NO_WORKERS_S:
            raise UsageError(f"{self._address} has had no workers for {_NO_WORKERS_S} s")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise UsageError(f"lost the Dask scheduler at {self._address}: {error}") from None
            raise


def _killed(job: Job) -> Reply:
    """Dask gives up on a task that was on several workers when they died."""
    seeds = job.seeds if isinstance(job, Try) else range(job.seed, job.seed + 1)
    reason = "Several Dask workers died while they had this seed."
    return Lost(Undecided(seeds[0], "crashed", reason) if len(seeds) == 1 else None)


def _entry_point() -> Callable[..., object]:
    """A nested function is pickled whole, so it runs where dsim is missing or differs.

    With only bytes and text for arguments, the scheduler needs no dsim at all.
    """

    def dsim_fuzz(version: str, action: str, *arguments: object) -> object:
        from importlib import import_module

        try:
            theirs = f"dsim {import_module('dsim.version').VERSION}"
        except ImportError:
            theirs = "no dsim"
        if theirs != f"dsim {version}":
            return f"a Dask worker has {theirs}, and this is dsim {version}. Install the same there"
        if action == "work":
            arguments += (import_module("distributed").get_worker().local_directory,)
        if action:
            return getattr(import_module("dsim.search.fuzz.dask_worker"), action)(*arguments)
        return None

    return dsim_fuzz

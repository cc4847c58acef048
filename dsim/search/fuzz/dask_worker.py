"""What runs inside a Dask worker.

Each of its threads drives a process of ours. That gives every thread a core, keeps the user's
modules out of the worker, and lets a seed hang or crash without harm to the cluster.
"""

import multiprocessing
import os
import pickle
import shutil
import sys
import tempfile
import threading
from collections import deque
from functools import partial
from pathlib import Path

from dsim.search.fuzz.jobs import Job, Lost, Reply
from dsim.search.fuzz.pool import Pool
from dsim.search.fuzz.source_bundle import SourceBundle

# A client that was killed releases nothing.
_IDLE_S = 120

_lock = threading.Lock()
_searches: dict[str, "_SearchOnWorker"] = {}
# A task can start after its search has been released.
_released: deque[str] = deque(maxlen=1000)


def work(token: str, source_bundle: bytes, job: bytes, directory: str) -> bytes:
    with _lock:
        if token in _released:
            return pickle.dumps(Lost(None))
        if token not in _searches:
            _searches[token] = _SearchOnWorker(token, pickle.loads(source_bundle), directory)
        search = _searches[token]
        pool = search.borrow()
    try:
        return pickle.dumps(search.perform(pool, pickle.loads(job)))
    except Exception as error:
        pool.abandon()
        return pickle.dumps(error)
    finally:
        with _lock:
            search.give_back(pool)


def release(token: str) -> None:
    with _lock:
        _released.append(token)
        if token in _searches:
            _searches[token].close()


class _SearchOnWorker:
    """One search's files and processes. All but `perform` needs the lock."""

    def __init__(self, token: str, source_bundle: SourceBundle, directory: str) -> None:
        self._token, self._source_bundle = token, source_bundle
        self._folder = tempfile.mkdtemp(prefix="dsim-", dir=directory)
        for name, source in source_bundle.files.items():
            path = Path(self._folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        self._idle: list[Pool] = []
        self._busy = 0
        self._closed = threading.Event()
        self._used = True
        # A nanny's worker is a daemon, which may have no children. Ours end when it does.
        multiprocessing.current_process().daemon = False
        threading.Thread(target=self._expire, daemon=True).start()

    def borrow(self) -> Pool:
        self._busy += 1
        if self._idle:
            return self._idle.pop()
        target, timeout_s = self._source_bundle.target, self._source_bundle.seed_timeout_s
        prepare = partial(_move_into, self._folder)
        return Pool(target, 1, timeout_s, start_method="spawn", prepare=prepare)

    def perform(self, pool: Pool, job: Job) -> Reply:
        pool.submit(job)
        while not self._closed.is_set():
            for _, reply in pool.collect():
                return reply
        return Lost(None)

    def give_back(self, pool: Pool) -> None:
        self._busy -= 1
        self._used = True
        self._idle.append(pool)
        if self._closed.is_set():
            self.close()

    def close(self) -> None:
        self._closed.set()
        while self._idle:
            self._idle.pop().abandon()
        if not self._busy:
            shutil.rmtree(self._folder, ignore_errors=True)
            _searches.pop(self._token, None)

    def _expire(self) -> None:
        while not self._closed.wait(_IDLE_S):
            with _lock:
                if not self._used and not self._busy:
                    self.close()
                self._used = False


def _move_into(folder: str) -> None:
    os.chdir(folder)
    sys.path.insert(0, folder)
    if sys.platform != "win32":
        # A signal that shuts the Dask worker's group down must not look like a seed's crash.
        os.setpgrp()

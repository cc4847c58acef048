"""Runs CPython's own tests of threads, queues, `sched`, servers, selectors and streams under dsim.

    python tools/cpython_thread_tests.py [--seeds 5] [WORD ...]

Each test is the main thread of one host. With WORDs, only tests whose names have one are run.
"""

import _thread
import argparse
import importlib
import os
import queue
import sys
import time
import unittest
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch

import dsim
from dsim_traces.errors import UsageError

# By module, the ends of the names of its classes that are run.
SUITES = {
    "test.test_threading": (
        "LockTests",
        "EventTests",
        "ConditionTests",
        "SemaphoreTests",
        "BarrierTests",
    ),
    "test.test_thread": ("LockTests",),
    "test.test_queue": ("Test",),
    "test.test_sched": ("TestCase",),
    "test.test_concurrent_futures.test_thread_pool": ("ThreadPoolExecutorTest",),
    "test.test_concurrent_futures.test_as_completed": ("ThreadPoolAsCompletedTest",),
    "test.test_concurrent_futures.test_wait": ("ThreadPoolWaitTests",),
    "test.test_concurrent_futures.test_init": (
        "ThreadPoolInitializerTest",
        "ThreadPoolFailingInitializerTest",
    ),
    "test.test_concurrent_futures.test_shutdown": ("ThreadPoolShutdownTest",),
    "test.test_concurrent_futures.test_future": ("FutureTests",),
    "test.test_socketserver": ("",),
    "test.test_httpservers": ("",),
    "test.test_selectors": ("",),
    "test.test_asyncio.test_streams": ("",),
}
# docs/threads.md and docs/sockets.md have the same list.
CANNOT_RUN = {
    "test_[fF]orking*": "it forks",
    "test_read_all_from_pipe_reader": "it starts another Python",
    "test_hang_global_shutdown_lock": "it forks",
    "test_idle_thread_reuse": "it has a race of its own, which dsim finds",
    **dict.fromkeys(
        (
            "test_cancel_futures_wait_false",
            "test_hang_gh83386",
            "test_interpreter_shutdown",
            "test_submit_after_interpreter_shutdown",
        ),
        "it starts another Python",
    ),
    "CRLockTests.test_locked_repr": "the repr of an RLock shows only a real owner",
    "ConditionAsRLockTests.test_locked_repr": "the repr of an RLock shows only a real owner",
}

_REAL_TRAFFIC = {
    f"socket.{name}"
    for name in ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
}


# The tests keep copies of these three functions too.
def _unlink(path: str) -> None:
    os.unlink(path)  # noqa: PTH108


def _clock() -> float:
    return time.monotonic()


def _sleep(seconds: float) -> None:
    time.sleep(seconds)


def cases() -> Iterator[unittest.TestCase]:
    with suppress(ImportError):
        # The tests of `socketserver` ask for the network, and print unless they are told not to.
        support = vars(importlib.import_module("test.support"))
        support.update(use_resources=["network", "walltime"], verbose=0)
        # It keeps a copy of the function, and dsim leaves the standard library's copies alone.
        helpers = vars(importlib.import_module("test.lock_tests"))
        helpers["start_new_thread"] = lambda *arguments: _thread.start_new_thread(*arguments)
        # It loads the C module a second time, which makes a type that dsim has never seen.
        importlib.import_module("test.test_queue").CSimpleQueueTest.queue = queue
        vars(importlib.import_module("test.support.os_helper"))["_unlink"] = _unlink
        vars(importlib.import_module("test.test_selectors")).update(time=_clock, sleep=_sleep)
    for name, endings in SUITES.items():
        try:
            module = importlib.import_module(name)
        except ImportError:
            print(f"This Python does not ship {name}.", file=sys.stderr)
            continue
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            assert isinstance(suite, unittest.TestSuite)
            for case in suite:
                if isinstance(case, unittest.TestCase) and type(case).__name__.endswith(endings):
                    yield case


def reason_to_skip(case: unittest.TestCase) -> str | None:
    return next((why for name, why in CANNOT_RUN.items() if fnmatch(case.id(), f"*.{name}")), None)


def failure_of(case: unittest.TestCase, seed: int) -> str | None:
    outcome = unittest.TestResult()
    fresh = type(case)(case.id().rpartition(".")[2])

    def scenario(sim: dsim.Simulation) -> None:
        dsim.Network(sim).host("main", lambda _: fresh.run(outcome))

    try:
        result = dsim.run(scenario, seed=seed)
    except UsageError as error:
        return str(error)
    for _, traceback in outcome.errors + outcome.failures:
        return f"{traceback}The run's verdict: {result.verdict} {result.violations}"
    # CPython's tests let tasks fail on purpose, and do not always read their results.
    for violation in result.violations:
        if "nobody read" not in violation.message:
            return "\n".join(
                [
                    violation.message,
                    *(line.text for line in violation.evidence),
                    violation.traceback or "",
                ]
            )
    if result.verdict == "unknown" or not outcome.testsRun + len(outcome.skipped):
        return f"It did not finish: {result}"
    return None


def forbid_real_traffic(event: str, _: object) -> None:
    """Only the real functions raise these events, so a call that escaped the run stops here."""
    if event in _REAL_TRAFFIC:
        raise RuntimeError(f"{event} was not simulated")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    chosen = [c for c in cases() if any(word in c.id() for word in arguments.words or [""])]
    if not chosen:
        print("No test was found. This Python may lack its `test` package.", file=sys.stderr)
        return 2
    sys.addaudithook(forbid_real_traffic)
    passed = failed = 0
    for case in chosen:
        if reason := reason_to_skip(case):
            print(f"left out  {case.id()}: {reason}")
            continue
        if arguments.verbose:
            print(f"running   {case.id()}", flush=True)
        for seed in range(arguments.seeds):
            if failure := failure_of(case, seed):
                print(f"FAILED    {case.id()} with seed {seed}\n{failure}", flush=True)
                failed += 1
                break
        else:
            passed += 1
    print(f"{passed} passed, {failed} failed, {len(chosen) - passed - failed} left out")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())

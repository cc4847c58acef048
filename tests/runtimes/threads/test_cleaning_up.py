"""After a run with threads, the process is as it was."""

import _thread
import atexit
import ctypes
import gc
import queue
import signal
import sys
import threading
import time
import weakref
from concurrent import futures
from contextlib import suppress

import pytest

import dsim
from thread_programs import LOCK, QUEUE, RLOCK, on_a_host, together

HOLDERS = (
    *(threading, threading.Thread, threading.Condition, _thread, _thread.LockType, _thread.RLock),
    *(queue, queue.SimpleQueue, atexit, futures.Future, futures.ThreadPoolExecutor, futures.thread),
)


def state():
    tools = [sys.monitoring.get_tool(n) for n in range(6)] if hasattr(sys, "monitoring") else []
    return (
        [dict(vars(holder)) for holder in HOLDERS],
        (tools, sys.gettrace(), gc.isenabled(), signal.getsignal(signal.SIGINT)),
        (threading.enumerate(), threading.get_ident(), threading.current_thread()),
        (LOCK.locked(), QUEUE.mutex.locked(), len(QUEUE.not_empty._waiters), repr(RLOCK)),
    )


def untidy():
    def hold():
        with LOCK, RLOCK:
            QUEUE.get()

    threading.Thread(target=hold, daemon=True).start()
    futures.ThreadPoolExecutor().submit(time.sleep, 1).result()


def press_ctrl_c():
    """Through the C library, since a host's own `raise_signal` stays within its process."""
    ctypes.CDLL(None)["raise"](signal.SIGINT)


def interrupted():
    untidy()
    together(press_ctrl_c)


def interrupted_where_all_is_caught():
    untidy()
    with suppress(BaseException):
        press_ctrl_c()
    time.sleep(1)


def interrupted_with_a_handler_of_its_own():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    interrupted()


@pytest.mark.parametrize("ending", [int, lambda: 1 / 0, threading.Event().wait])
def test_nothing_is_left_changed_however_the_run_ends(ending):
    dsim.run(on_a_host(untidy))
    before = state()
    dsim.run(on_a_host(lambda: (untidy(), ending())))
    assert state() == before


@pytest.mark.parametrize(
    "main", [interrupted, interrupted_where_all_is_caught, interrupted_with_a_handler_of_its_own]
)
def test_ctrl_c_ends_the_run(main):
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        dsim.run(on_a_host(untidy))
        before = state()
        with pytest.raises(KeyboardInterrupt):
            dsim.run(on_a_host(main))
        assert state() == before
    finally:
        signal.signal(signal.SIGINT, outer)


def test_runs_do_not_keep_their_simulations_or_what_their_threads_held():
    class Held:
        pass

    kept = weakref.WeakSet()

    def scenario(sim):
        def hold():
            local = threading.local()
            local.held = held = Held()
            kept.add(held)
            time.sleep(60)

        def main(_):
            threading.Thread(target=hold, daemon=True).start()
            untidy()

        kept.add(sim)
        dsim.Network(sim).host("a", main)

    for seed in range(20):
        dsim.run(scenario, seed=seed).assert_ok()
    for _ in range(3):
        gc.collect()
    assert len(kept) <= 2

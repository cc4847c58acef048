"""Small programs with threads, each of which has one right result however they are ordered."""

import contextvars
import logging
import logging.handlers
import queue
import threading
import time
from concurrent import futures
from contextlib import suppress

from greenlet import getcurrent, greenlet

import dsim

LOCK, RLOCK, CONDITION = threading.Lock(), threading.RLock(), threading.Condition()
QUEUE, LOCAL, POOL = queue.Queue(), threading.local(), futures.ThreadPoolExecutor(2)
VARIABLE = contextvars.ContextVar("variable", default="unset")
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def on_a_host(function):
    def scenario(sim):
        dsim.Network(sim).host("a", lambda _: function())

    return scenario


def error_of(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error).__name__


@program
def life_of_a_thread():
    go, seen = threading.Event(), []
    thread = threading.Thread(target=lambda: (go.wait(), seen.append(error_of(thread.join))))
    seen += [thread.is_alive(), thread.ident, error_of(thread.join)]
    thread.start()
    thread.join(0.001)
    seen += [thread.is_alive(), thread in threading.enumerate(), error_of(thread.start)]
    go.set()
    thread.join()
    return seen, thread.is_alive(), thread in threading.enumerate(), "stopped" in repr(thread)


@program
def idents_and_daemons():
    barrier, idents, daemons = threading.Barrier(3), {threading.get_ident()}, []

    def note():
        assert threading.current_thread().ident == threading.get_ident()
        assert threading.current_thread() is not threading.main_thread()
        idents.add(threading.get_ident())
        barrier.wait()

    together(note, note, note)
    parent = threading.Thread(target=lambda: daemons.append(threading.Thread().daemon), daemon=True)
    parent.start()
    parent.join()
    return len(idents), daemons, threading.current_thread().name


@program
def timers():
    fired = []
    kept = threading.Timer(0.001, fired.append, ["kept"])
    cancelled = threading.Timer(60, fired.append, ["cancelled"])
    kept.start()
    cancelled.start()
    cancelled.cancel()
    kept.join()
    cancelled.join()
    return fired


@program
def locals_are_apart_and_are_dropped():
    dropped, seen = [], []

    class Resource:
        def __del__(self):
            with LOCK:
                dropped.append("dropped")

    class Preset(threading.local):
        def __init__(self, start):
            self.items = [start]

    preset = Preset(0)

    def use():
        preset.items.append(1)
        seen.append((hasattr(LOCAL, "resource"), preset.items))
        LOCAL.resource = Resource()

    together(use, use)
    return seen, preset.items, dropped, hasattr(LOCAL, "resource")


@program
def misuse_of_locks():
    lock, seen = threading.Lock(), []
    seen += [error_of(lock.release), error_of(RLOCK.release), error_of(CONDITION.notify)]
    seen += [error_of(lock.acquire, False, 1), error_of(lock.acquire, timeout=-2)]
    seen += [error_of(lock.acquire, timeout=1e100), error_of(threading.BoundedSemaphore().release)]
    with RLOCK, RLOCK:
        together(lambda: seen.extend([RLOCK.acquire(timeout=0.001), error_of(RLOCK.release)]))
    lock.acquire()
    together(lock.release)
    return seen, lock.locked()


@program
def locks_of_a_module_exclude():
    totals = []
    for guard in LOCK, RLOCK, CONDITION, threading.Semaphore():
        totals.append(0)

        def add(guard=guard):
            with guard:
                before = totals[-1]
                time.sleep(0.0001)
                totals[-1] = before + 1

        together(add, add, add)
    return totals


@program
def a_condition_gives_back_a_nested_lock():
    ready, seen = [], []

    def wait():
        with CONDITION, CONDITION:
            seen.append(CONDITION.wait_for(lambda: len(ready)))
            seen.append(CONDITION.wait(0.001) in (True, False))

    def tell():
        with CONDITION:
            ready.append(1)
            CONDITION.notify_all()

    together(wait, tell)
    return seen


@program
def barriers():
    actions, places = [], []
    barrier = threading.Barrier(3, action=lambda: actions.append("once"))
    together(*[lambda: places.append(barrier.wait())] * 3)
    return actions, sorted(places), error_of(barrier.wait, 0.001), barrier.broken


@program
def queues():
    seen = []
    for box in QUEUE, queue.Queue(1), queue.SimpleQueue():
        together(
            lambda box=box: [box.put(number) for number in range(4)],
            lambda box=box: seen.append([box.get() for _ in range(4)]),
        )
        seen.extend([error_of(box.get, timeout=0.001), error_of(box.get_nowait)])
        seen.append(error_of(box.get, timeout=-1))
    return seen


@program
def pools():
    gate = threading.Event()
    with futures.ThreadPoolExecutor(1, initializer=VARIABLE.set, initargs=["worker"]) as pool:
        first, second = pool.submit(gate.wait), pool.submit(print)
        seen = [second.cancel(), error_of(first.result, 0.001)]
        gate.set()
        seen += [pool.submit(VARIABLE.get).result(), error_of(pool.submit(divmod, 1, 0).result)]
    return seen, error_of(pool.submit, print), list(POOL.map(abs, range(-3, 0)))


@program
def a_map_in_which_several_calls_fail():
    with futures.ThreadPoolExecutor(3) as pool, suppress(ZeroDivisionError):
        return list(pool.map(divmod, [1, 2, 3], [0, 0, 0]))
    return "caught"


@program
def context_variables():
    seen, token = [], VARIABLE.set("main")
    together(lambda: (seen.append(VARIABLE.get()), VARIABLE.set("other")))
    seen.append(VARIABLE.get())
    VARIABLE.reset(token)
    return seen


@program
def logging_through_a_queue():
    records, logger = queue.Queue(), logging.Logger("queued")
    kept = logging.handlers.BufferingHandler(100)
    logger.addHandler(logging.handlers.QueueHandler(records))
    listener = logging.handlers.QueueListener(records, kept)
    listener.start()
    together(lambda: logger.warning("one"), lambda: logger.warning("two"))
    listener.stop()
    return sorted(record.getMessage() for record in kept.buffer)


@program
def greenlets_inside_threads():
    seen = []

    def inner():
        with LOCK:
            time.sleep(0.001)
        return getcurrent().parent.switch(threading.get_ident()) + 1

    def outer():
        child = greenlet(inner)
        seen.append((child.switch() == threading.get_ident(), child.switch(1)))

    together(outer, outer)
    return seen

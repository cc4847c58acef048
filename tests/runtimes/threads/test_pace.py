"""How much virtual time a thread's work takes."""

import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest

import dsim
from dsim.runtimes.threads import pace

TURNS = 20_000


def run(main, seed):
    def scenario(sim):
        dsim.Network(sim).host("main", lambda _: main())

    result = dsim.run(scenario, seed=seed)
    assert result, result.violations


def for_loop(shared):
    for _ in range(TURNS):
        shared.count += 1


def local_counter(shared):
    done = 0
    while done < TURNS:
        shared.count = done
        done += 1


def shared_counter(shared):
    while shared.count < TURNS:
        shared.count += 1


def drained_list(shared):
    jobs = list(range(TURNS))
    while jobs:
        shared.count = jobs.pop()


def until_break(shared):
    done = 0
    while True:
        done += 1
        if done >= TURNS:
            break


@pytest.mark.parametrize(
    "compute", [for_loop, local_counter, shared_counter, drained_list, until_break]
)
def test_a_loop_that_computes_is_not_charged_more_than_a_processor_would_take(compute):
    def main():
        worker = threading.Thread(target=compute, args=[SimpleNamespace(count=0)])
        worker.start()
        worker.join(timeout=0.02)
        assert not worker.is_alive()

    run(main, 0)


def on_flag(shared):
    while not shared.is_over:
        pass


def on_flag_while_counting(shared):
    while not shared.is_over:
        shared.count += 1


def on_copy_of_flag(shared):
    is_over = False
    while not is_over:
        is_over = shared.is_over


def on_lock(shared):
    while not shared.lock.acquire(blocking=False):
        pass


def on_queue(shared):
    while True:
        with suppress(queue.Empty):
            return shared.queue.get_nowait()


def on_clock(shared):
    deadline = time.monotonic() + 0.004
    while time.monotonic() < deadline:
        pass


def with_zero_sleeps(shared):
    while not shared.is_over:
        time.sleep(0)


@pytest.mark.parametrize(
    "poll",
    [
        on_flag,
        on_flag_while_counting,
        on_copy_of_flag,
        on_lock,
        on_queue,
        on_clock,
        with_zero_sleeps,
    ],
)
def test_a_loop_that_polls_lets_time_pass_and_ends_soon_after_its_cause(poll):
    def main():
        shared = SimpleNamespace(is_over=False, count=0, lock=threading.Lock(), queue=queue.Queue())
        poller, began = threading.Thread(target=poll, args=[shared]), time.monotonic()
        with shared.lock:
            poller.start()
            time.sleep(0.004)
        shared.is_over = True
        shared.queue.put(None)
        poller.join()
        assert 0.004 <= time.monotonic() - began < 0.012

    run(main, 1)


def burn():
    while True:
        pass


def count_for_ever():
    count = 0
    while True:
        count += 1


@pytest.mark.parametrize("endless", [burn, count_for_ever])
def test_an_endless_loop_that_touches_nothing_does_not_stop_the_clock(endless):
    def main():
        threading.Thread(target=endless, daemon=True).start()
        time.sleep(0.01)

    run(main, 0)


def test_work_under_a_time_limit_is_not_hurried():
    def drain(numbers):
        while True:
            if next(numbers, None) is None:
                break

    def main():
        worker = threading.Thread(target=drain, args=[iter(range(60_000))])
        worker.start()
        worker.join(timeout=0.1)
        assert not worker.is_alive()

    run(main, 0)


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_a_loop_that_only_asks_an_empty_queue_is_idle(kind, monkeypatch):
    workloads, reset = [], pace.Workload.reset
    monkeypatch.setattr(pace.Workload, "reset", lambda it: (workloads.append(it), reset(it)))

    def main():
        jobs, began = kind(), time.monotonic()
        threading.Timer(0.2, jobs.put, ["job"]).start()
        while True:
            try:
                job = jobs.get_nowait()
                break
            except queue.Empty:
                pass
        assert job == "job"
        assert 0.2 <= time.monotonic() - began < 0.22
        assert 0 < max(each.done for each in workloads) < 1_000 * pace.POLL

    run(main, 0)


def test_a_loop_that_works_between_its_polls_is_not_idle():
    def main():
        cancellations, numbers = queue.Queue(), iter(range(1_000))
        threading.Timer(1, int).start()
        began = time.monotonic()
        while next(numbers, None) is not None:
            with suppress(queue.Empty):
                cancellations.get_nowait()
        assert time.monotonic() - began < 0.01

    run(main, 0)


def test_a_loop_that_only_looks_at_futures_is_idle(monkeypatch):
    monkeypatch.delattr("dsim.runtimes.threads.pace.Workload.charge_us")

    def main():
        with ThreadPoolExecutor() as pool:
            futures = [pool.submit(time.sleep, 0.2) for _ in range(2)]
            while not all(future.done() for future in futures):
                pass

    run(main, 0)


def test_a_loop_of_comprehensions_is_not_idle():
    def main():
        threading.Timer(1, int).start()
        numbers, began = list(range(150)), time.monotonic()
        while numbers:
            numbers = [number for number in numbers[1:] if number]
        assert time.monotonic() - began < 0.005

    run(main, 0)

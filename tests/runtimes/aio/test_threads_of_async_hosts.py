import asyncio
import contextvars
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import dsim


def run(main, seed=0):
    return dsim.run(lambda sim: dsim.Network(sim).host("a", main), seed=seed)


def simulated(program, seed):
    results = []

    async def main(host):
        results.append(await program())

    outcome = run(main, seed)
    assert outcome.verdict == "ok", outcome.violations
    return results[0]


async def one_worker_keeps_the_order():
    log, loop = [], asyncio.get_running_loop()
    with ThreadPoolExecutor(1, initializer=log.append, initargs=("ready",)) as pool:
        await asyncio.gather(*(loop.run_in_executor(pool, log.append, n) for n in range(5)))
    return log


async def to_thread_carries_the_context():
    variable = contextvars.ContextVar("variable", default="unset")
    variable.set("set")
    loop = asyncio.get_running_loop()
    return await asyncio.to_thread(variable.get), await loop.run_in_executor(None, variable.get)


async def a_cancelled_job_that_has_not_begun_never_runs():
    log, gate, loop = [], threading.Event(), asyncio.get_running_loop()
    with ThreadPoolExecutor(1) as pool:
        first = loop.run_in_executor(pool, gate.wait)
        loop.run_in_executor(pool, log.append, "ran").cancel()
        await asyncio.sleep(0)
        gate.set()
        await first
    return log


async def a_thread_calls_back_into_the_loop():
    loop = asyncio.get_running_loop()

    def work():
        return asyncio.run_coroutine_threadsafe(asyncio.sleep(0, "done"), loop).result()

    return await asyncio.to_thread(work)


async def a_reader_hears_of_a_threads_write():
    loop = asyncio.get_running_loop()
    near, far = socket.socketpair()
    with near, far:
        near.setblocking(False)
        threading.Timer(0.001, far.send, [b"x"]).start()
        return await loop.sock_recv(near, 1)


@pytest.mark.parametrize(
    "program",
    [
        one_worker_keeps_the_order,
        to_thread_carries_the_context,
        a_cancelled_job_that_has_not_begun_never_runs,
        a_thread_calls_back_into_the_loop,
        a_reader_hears_of_a_threads_write,
    ],
)
def test_program_gives_the_real_result(program, caplog):
    assert [simulated(program, seed) for seed in range(6)] == [asyncio.run(program())] * 6
    assert not caplog.records


def test_a_blocking_call_holds_up_the_whole_loop():
    async def program():
        other = asyncio.create_task(asyncio.sleep(1))
        await asyncio.sleep(0)
        time.sleep(5)
        was_done = other.done()
        await other
        return was_done, round(time.monotonic())

    assert simulated(program, 0) == (False, 5)


def test_reading_the_clock_takes_no_time_on_a_host_with_no_other_thread():
    async def program():
        return {time.monotonic() for _ in range(1000)}

    assert simulated(program, 0) == {0}


def test_a_race_through_to_thread_is_found():
    async def main(host):
        counts = [0]

        def add():
            counts[0] += 1

        await asyncio.gather(asyncio.to_thread(add), asyncio.to_thread(add))
        assert counts == [2]

    assert any(run(main, seed).verdict == "violated" for seed in range(200))


async def joins_a_thread_that_needs_the_loop(host):
    loop = asyncio.get_running_loop()
    future = asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop)
    thread = threading.Thread(target=future.result)
    thread.start()
    thread.join()


async def is_woken_without_call_soon_threadsafe(host):
    event = asyncio.Event()
    threading.Timer(1, event.set).start()
    await event.wait()


async def waits_for_a_stuck_worker_of_anyio(host):
    await anyio.to_thread.run_sync(lambda: threading.Event().wait())


@pytest.mark.parametrize(
    "main",
    [
        joins_a_thread_that_needs_the_loop,
        is_woken_without_call_soon_threadsafe,
        waits_for_a_stuck_worker_of_anyio,
    ],
)
def test_a_hang_between_the_loop_and_a_thread_is_a_deadlock(main):
    assert [found.property for found in run(main).violations] == ["no deadlock"]

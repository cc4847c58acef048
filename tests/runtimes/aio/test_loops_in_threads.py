import asyncio
import threading
import time

import anyio
import pytest

import dsim
from asyncio_programs import PROGRAMS


def run_hosts(*, seed=0, **hosts):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in hosts.items():
            network.host(name, function)

    return dsim.run(scenario, seed=seed)


def simulated(function, seed=0):
    results = []

    def main(host):
        results.append(function())
        host.sim.emit("result", value=repr(results[0]))

    outcome = run_hosts(seed=seed, a=main)
    assert outcome.verdict == "ok", outcome.violations
    return results[0], outcome.hash


def violation_of(program):
    [violation] = run_hosts(a=lambda host: asyncio.run(program())).violations
    return violation


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_asyncio_run_gives_the_real_result_and_one_hash(program):
    expected = asyncio.run(program())
    runs = [simulated(lambda: asyncio.run(program()), seed) for seed in (0, 1, 0)]
    assert [result for result, _ in runs] == [expected] * 3
    assert runs[0] == runs[-1]


def test_an_hour_passes_in_virtual_time():
    def main():
        with asyncio.Runner() as runner:
            runner.run(asyncio.sleep(1800))
            runner.run(asyncio.sleep(1800))
        return round(time.monotonic())

    assert simulated(main)[0] == 3600


def test_a_loop_in_another_thread_takes_work():
    def main():
        loop = asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        result = asyncio.run_coroutine_threadsafe(asyncio.sleep(1, "done"), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
        return result

    assert {simulated(main, seed)[0] for seed in range(10)} == {"done"}


def test_timers_with_one_deadline_come_in_either_order():
    async def program():
        log, loop = [], asyncio.get_running_loop()
        for name in "ab":
            loop.call_at(1, log.append, name)
        await asyncio.sleep(2)
        return "".join(log)

    orders = {simulated(lambda: asyncio.run(program()), seed)[0] for seed in range(10)}
    assert orders == {"ab", "ba"}


def test_tasks_and_generators_are_ended_in_the_order_of_their_creation():
    def main():
        log, kept = [], []

        async def job():
            try:
                await asyncio.Future()
            finally:
                log.append(asyncio.current_task().get_name())

        async def numbers(number):
            try:
                yield
            finally:
                log.append(number)

        async def program():
            kept.extend(asyncio.create_task(job()) for _ in range(20))
            for number in range(20):
                kept.append(numbers(number))
                await anext(kept[-1])

        asyncio.run(program())
        return log

    assert simulated(main)[0] == [*(f"Task-{n}" for n in range(2, 22)), *range(20)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_process_has_its_own_current_loop():
    seen = []

    def main(host):
        asyncio.set_event_loop(loop := asyncio.new_event_loop())
        time.sleep(1)
        seen.append(asyncio.get_event_loop() is loop)
        loop.close()

    run_hosts(a=main, b=main)
    assert seen == [True, True]


def test_anyio_runs_with_its_worker_threads():
    async def program():
        async with anyio.create_task_group() as group:
            for _ in range(3):
                group.start_soon(anyio.to_thread.run_sync, time.sleep, 5)
        return round(anyio.current_time())

    assert {simulated(lambda: anyio.run(program), seed)[0] for seed in range(4)} == {5}


async def fails():
    raise KeyError("lost")


async def in_forgotten_task():
    asyncio.create_task(fails())  # noqa: RUF006
    await asyncio.sleep(1)


async def in_callback():
    asyncio.get_running_loop().call_soon({}.pop, "lost")
    await asyncio.sleep(1)


async def in_unread_executor_call():
    asyncio.get_running_loop().run_in_executor(None, {}.pop, "lost")
    await asyncio.sleep(1)


@pytest.mark.parametrize("program", [in_forgotten_task, in_callback, in_unread_executor_call])
def test_an_exception_that_nothing_handles_is_a_violation(program):
    assert violation_of(program).property == "no exception (KeyError)"


def test_a_handler_that_the_end_of_asyncio_run_cancels_is_no_violation():
    async def program():
        await asyncio.start_server(lambda reader, _: reader.read(), "localhost", 80)
        _, writer = await asyncio.open_connection("localhost", 80)
        await asyncio.sleep(1)
        return writer.is_closing()

    assert simulated(lambda: asyncio.run(program()))[0] is False


def test_a_loop_that_only_another_thread_could_wake_is_a_deadlock():
    async def program():
        await asyncio.Event().wait()

    violation = violation_of(program)
    assert violation.property == "no deadlock"
    line = program.__code__.co_firstlineno + 1
    assert [item.text for item in violation.evidence] == [
        f"Task-1 (program) waits for an event, at test_loops_in_threads.py line {line}"
    ]


def test_a_loop_that_serves_is_idle():
    async def program():
        await (await asyncio.start_server(print, port=80)).serve_forever()

    assert run_hosts(a=lambda host: asyncio.run(program())).verdict == "ok"


def test_timers_with_equal_delays_keep_their_order_as_on_a_real_loop():
    async def program():
        log, loop = [], asyncio.get_running_loop()

        async def sleep(number):
            await asyncio.sleep(0.002)
            log.append(number)

        for number in range(4):
            loop.call_later(0.001, log.append, number)
        for number in range(4, 8):
            loop.call_at(loop.time() + 0.001, log.append, number)
        await asyncio.gather(*map(sleep, range(8, 12)))
        return log

    assert asyncio.run(program()) == list(range(12))
    for seed in range(10):
        assert simulated(lambda: asyncio.run(program()), seed)[0] == list(range(12))

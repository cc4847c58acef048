"""Failures of async code that are easy to miss, and sound code that looks like them."""

import asyncio
import logging
import queue
import subprocess
from contextlib import suppress

import pytest

import dsim
from dsim import SECOND


def run(stop_at=None, crash_at=None, **hosts):
    def scenario(sim):
        network = dsim.Network(sim)
        first, *_ = [network.host(name, function) for name, function in hosts.items()]
        if stop_at:
            sim.timer(stop_at * SECOND, sim.stop)
        if crash_at:
            sim.timer(crash_at * SECOND, first.crash)

    return dsim.run(scenario)


def broken(result):
    return [violation.property for violation in result.violations]


async def raises(error):
    raise error


@pytest.mark.parametrize(("error", "verdict"), [(KeyError, "violated"), (TimeoutError, "ok")])
@pytest.mark.parametrize("crash_at", [1, None])
def test_neither_a_crash_nor_cancelling_hides_a_slip_in_a_task(error, verdict, crash_at):
    async def main(host):
        task = asyncio.create_task(raises(error()))
        await asyncio.sleep(2)
        task.cancel()

    assert run(a=main, crash_at=crash_at).verdict == verdict


def test_awaiting_a_cancelled_task_fails_the_host_and_cancelling_the_host_does_not():
    async def awaits(host):
        task = asyncio.create_task(asyncio.sleep(5))
        task.cancel()
        await task

    async def is_cancelled(host):
        asyncio.get_running_loop().call_later(1, asyncio.current_task().cancel)
        await asyncio.sleep(5)

    assert broken(run(a=awaits)) == ["no exception (CancelledError)"]
    assert run(a=is_cancelled)


def test_a_task_group_reports_the_exception_inside_it():
    async def main(host):
        async with asyncio.TaskGroup() as group:
            group.create_task(raises(KeyError("inside")))

    [violation] = run(a=main).violations
    assert (violation.property, violation.message) == (
        "no exception (KeyError)",
        "KeyError: 'inside'",
    )
    assert violation.traceback.endswith("raise error")


def crossing(guard, timeout=None):
    async def take(first, second):
        async with first:
            await asyncio.sleep(0.1)
            async with second:
                pass

    async def heartbeat():
        while True:
            await asyncio.sleep(1)

    async def main(host):
        one, other = guard(), guard()
        host.beat = asyncio.create_task(heartbeat())
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(take(one, other), take(other, one)), timeout)

    return main


@pytest.mark.parametrize("guard", [asyncio.Lock, asyncio.Semaphore])
def test_a_heartbeat_hides_no_deadlock_but_a_time_out_may_end_one(guard):
    assert broken(run(a=crossing(guard), stop_at=60)) == ["no deadlock"]
    doubtful = run(a=crossing(guard, timeout=100), stop_at=60)
    assert doubtful
    assert "wait for each other" in doubtful.warnings[0]
    assert run(a=crossing(guard, timeout=5), stop_at=60).warnings == ()


def test_a_lock_that_a_handler_never_releases_is_a_deadlock():
    async def main(host):
        lock = asyncio.Lock()
        await asyncio.start_server(print, port=80)
        await asyncio.create_task(lock.acquire())
        await lock.acquire()

    assert broken(run(a=main)) == ["no deadlock"]


def both_ends(talk, address="0.0.0.0"):
    async def server(host):
        await asyncio.start_server(talk, address, 80)

    async def client(host):
        await talk(*await asyncio.open_connection("server", 80))

    return run(server=server, client=client)


def test_both_ends_draining_is_a_deadlock_and_both_listening_a_warning():
    async def floods(reader, writer):
        writer.write(bytes(3_000_000))
        await writer.drain()

    async def listens(reader, writer):
        while True:
            await reader.readline()

    assert broken(both_ends(floods)) == ["no deadlock"]
    quiet = both_ends(listens)
    assert quiet
    assert "So does the other end" in quiet.warnings[0]


def test_a_port_on_loopback_refuses_other_hosts():
    result = both_ends(print, "127.0.0.1")
    assert broken(result) == ["no exception (ConnectionRefusedError)"]
    assert "Bind it to 0.0.0.0" in result.warnings[0]


def logs_an_error(host):
    logging.getLogger("web").error("failed", exc_info=KeyError("a bug"))


@pytest.mark.parametrize(
    ("call", "warning"),
    [
        (lambda host: host.send("typo", 1), "no host 'typo'"),
        (lambda host: host.send("a", {1}), "cannot be recorded"),
        (lambda host: subprocess.run(["true"]), "was refused"),
        (logs_an_error, "KeyError: 'a bug'"),
    ],
)
def test_an_error_that_the_code_swallows_is_a_warning(call, warning):
    async def main(host):
        with suppress(Exception):
            call(host)

    assert warning in run(a=main).warnings[0]


@pytest.mark.parametrize("wait", [lambda host: host.receive(), lambda host: asyncio.sleep(1)])
def test_a_loop_around_a_bare_except_is_closed_after_the_run(wait):
    tasks = []

    async def main(host):
        tasks.append(asyncio.current_task())
        while True:
            try:  # noqa: SIM105
                await wait(host)
            except:  # noqa: E722
                pass

    assert run(a=main, stop_at=3)
    assert tasks.pop().get_coro().cr_frame is None


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_waiting_for_a_thread_that_waits_for_ever_is_a_deadlock():
    async def waits_in_a_thread(host):
        await asyncio.to_thread(queue.Queue().get)

    assert broken(run(a=waits_in_a_thread)) == ["no deadlock"]

"""Programs whose result does not depend on timing. Each is run on our loop and the standard one."""

import asyncio
import contextvars
import time
from contextlib import asynccontextmanager, suppress

TICK = 0.002
NEVER = 3600
PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


async def after(delay, value):
    await asyncio.sleep(delay)
    if isinstance(value, Exception):
        raise value
    return value


@program
async def callbacks_and_tasks_take_turns_in_order():
    log = []

    async def talk(name):
        for turn in range(3):
            log.append((name, turn))
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(talk(name)) for name in "abc"]
    asyncio.get_running_loop().call_soon(log.append, "callback")
    asyncio.get_running_loop().call_soon(log.append, "cancelled").cancel()
    await asyncio.gather(*tasks)
    return log


@program
async def timers_fire_by_deadline():
    loop, log = asyncio.get_running_loop(), []
    start = loop.time()
    for ticks in 3, 1, 2:
        loop.call_at(start + ticks * TICK, log.append, ticks)
    loop.call_later(TICK, log.append, "cancelled").cancel()
    await asyncio.sleep(4 * TICK)
    return log, loop.time() - start > 3.9 * TICK


@program
async def time_outs_cancel_and_clean_up():
    log = []

    async def slow():
        try:
            await asyncio.sleep(NEVER)
        finally:
            await asyncio.sleep(0)
            log.append("cleaned up")

    with suppress(TimeoutError):
        await asyncio.wait_for(slow(), TICK)
    with suppress(TimeoutError):
        async with asyncio.timeout(NEVER) as limit:
            limit.reschedule(asyncio.get_running_loop().time() + TICK)
            await slow()
    return log, limit.expired(), await asyncio.wait_for(after(TICK, "in time"), NEVER)


@program
async def gather_keeps_order_and_exceptions():
    results = await asyncio.gather(
        after(2 * TICK, 1), after(TICK, KeyError()), after(0, 3), return_exceptions=True
    )
    return [type(each).__name__ for each in results]


@program
async def wait_and_as_completed():
    quick, slow = asyncio.create_task(after(TICK, 1)), asyncio.create_task(after(NEVER, 2))
    done, pending = await asyncio.wait([quick, slow], return_when=asyncio.FIRST_COMPLETED)
    slow.cancel()
    values = [await each for each in asyncio.as_completed([after(TICK, n) for n in range(5)])]
    return done == {quick}, pending == {slow}, isinstance(done, set), sorted(values)


@program
async def task_group_cancels_the_rest():
    try:
        async with asyncio.TaskGroup() as group:
            others = [group.create_task(after(NEVER, n)) for n in range(5)]
            group.create_task(after(TICK, ValueError("no")))
    except* ValueError as errors:
        count = len(errors.exceptions)
    return count, [task.cancelled() for task in others]


@program
async def shield_outlives_a_cancel():
    inner = asyncio.create_task(after(2 * TICK, "kept"))
    outer = asyncio.ensure_future(asyncio.shield(inner))
    await asyncio.sleep(0)
    outer.cancel()
    return await inner, outer.cancelled()


@program
async def queues_locks_and_conditions():
    queue, lock, changed, log = asyncio.Queue(2), asyncio.Lock(), asyncio.Condition(), []

    async def worker():
        while True:
            item = await queue.get()
            async with lock:
                await asyncio.sleep(TICK / 4)
                log.append(item)
            async with changed:
                changed.notify_all()
            queue.task_done()

    workers = [asyncio.create_task(worker()) for _ in range(3)]
    for item in range(8):
        await queue.put(item)
    async with changed:
        await changed.wait_for(lambda: len(log) == 8)
    await queue.join()
    for task in workers:
        task.cancel()
    return log


@program
async def polling_lets_timers_fire():
    flag = []
    asyncio.get_running_loop().call_later(5 * TICK, flag.append, True)
    while not flag:
        await asyncio.sleep(0)
    return flag


@program
async def context_generators_and_threads():
    variable, log = contextvars.ContextVar("variable"), []

    async def numbers():
        try:
            yield 1
            yield 2
        finally:
            await asyncio.sleep(0)
            log.append("closed")

    variable.set("outer")
    async for _ in numbers():
        break
    while not log:
        await asyncio.sleep(0)
    started = time.monotonic()
    await asyncio.to_thread(time.sleep, TICK)
    slept = time.monotonic() - started > 0.9 * TICK
    return await asyncio.to_thread(variable.get), log, slept, len(asyncio.all_tasks())


@asynccontextmanager
async def connected(handler):
    server = await asyncio.start_server(handler, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    try:
        yield reader, writer
    finally:
        writer.close()
        with suppress(ConnectionError):
            await writer.wait_closed()
        server.close()


@program
async def streams_carry_bytes_in_order():
    async def shout(reader, writer):
        async for line in reader:
            writer.write(line.upper())
        writer.write(b"bye")
        writer.close()

    async with connected(shout) as (reader, writer):
        writer.writelines([b"one\n", b"two\xff\n"])
        writer.write_eof()
        return await reader.read()


@program
async def a_slow_reader_holds_the_writer_back():
    go, size = asyncio.Event(), 32 << 20

    async def count(reader, writer):
        await go.wait()
        total = 0
        while chunk := await reader.read(1 << 20):
            total += len(chunk)
        writer.write(b"%d" % total)
        writer.close()

    async with connected(count) as (reader, writer):
        writer.write(bytes(size))
        drained = asyncio.create_task(writer.drain())
        await asyncio.sleep(10 * TICK)
        was_held = not drained.done()
        writer.transport.abort()
        go.set()
        with suppress(ConnectionError):
            await drained
        return was_held, await reader.read()


@program
async def a_closed_port_refuses_and_a_closed_peer_resets():
    async def hang_up(reader, writer):
        writer.close()

    async with connected(hang_up) as (reader, writer):
        address, ended = writer.get_extra_info("peername"), await reader.read()
        try:
            while True:
                writer.write(b"anyone?")
                await writer.drain()
                await asyncio.sleep(TICK)
        except ConnectionError:
            pass
    try:
        await asyncio.open_connection(*address)
    except ConnectionRefusedError:
        return ended, "refused"


@program
async def datagrams_reach_their_endpoint():
    loop = asyncio.get_running_loop()
    answer = loop.create_future()

    class Echo(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            server.sendto(data * 2, address)

    class Ask(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            answer.set_result((data, address == server.get_extra_info("sockname")))

    server, _ = await loop.create_datagram_endpoint(Echo, ("127.0.0.1", 0))
    client, _ = await loop.create_datagram_endpoint(
        Ask, remote_addr=server.get_extra_info("sockname")
    )
    client.sendto(b"ha")
    await answer
    client.close()
    server.close()
    return answer.result()

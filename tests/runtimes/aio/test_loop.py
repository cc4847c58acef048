import asyncio
import gc
import socket
import subprocess
import time

import pytest

import dsim
from asyncio_programs import PROGRAMS
from dsim import MS, SECOND


def run_hosts(*, seed=0, prepare=lambda network: None, trace=None, **hosts):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in hosts.items():
            network.host(name, function)
        prepare(network)

    return dsim.run(scenario, seed=seed, trace=trace)


def simulated(program, seed=0):
    results = []

    async def main(host):
        results.append(await program())
        host.sim.emit("result", value=repr(results[0]))

    outcome = run_hosts(seed=seed, a=main)
    assert outcome.verdict == "ok", outcome.violations
    return results[0], outcome.hash


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_program_gives_the_standard_loops_result_and_one_hash(program):
    expected = asyncio.run(program())
    runs = [simulated(program, seed) for seed in (0, 1, 2, 3, 0)]
    assert [result for result, _ in runs] == [expected] * 5
    assert runs[0] == runs[-1]


def test_orders_that_asyncio_leaves_to_addresses_are_fixed():
    async def program():
        log = []

        async def job(number):
            log.append(number)
            try:
                await asyncio.sleep(3600)
            finally:
                log.append(-number)

        with pytest.raises(TimeoutError):
            async with asyncio.timeout(1), asyncio.TaskGroup() as group:
                tasks = [group.create_task(job(n)) for n in range(30)]
        _, pending = await asyncio.wait([asyncio.Future() for _ in range(30)], timeout=0)
        asyncio.as_completed([job(n) for n in range(30)]).__iter__().__next__().close()
        await asyncio.sleep(0)
        names = [task.get_name() for task in (*asyncio.all_tasks(), *set(tasks))]
        return log[:], names, len(pending)

    first = simulated(program)
    litter = [asyncio.Lock() for _ in range(1000)]  # Moves the addresses.
    assert simulated(program) == first
    assert first[0][0] == [*range(30), *range(0, -30, -1), *range(30)]
    del litter


def test_the_seed_orders_timers_with_one_deadline():
    async def program():
        log = []

        async def wake(name):
            await asyncio.sleep(1)
            log.append(name)
            await asyncio.sleep(0)
            log.append(name)

        await asyncio.gather(wake("a"), wake("b"))
        return "".join(log)

    assert {simulated(program, seed)[0] for seed in range(30)} == {"aabb", "abab", "baba", "bbaa"}


def test_simpy_and_async_hosts_talk_and_share_disks_and_clocks():
    seen = []

    def echo(host):
        while True:
            sender, message = yield host.receive()
            host.send(sender, message + 1)

    async def ask(host):
        seen.append(await host.receive(timeout=SECOND))
        host.disk.write("x", 1)
        await host.disk.sync()
        await host.sleep(SECOND)
        host.send("echo", 1)
        seen.append(await asyncio.wait_for(host.receive(), 1))
        seen.append(int(asyncio.get_running_loop().time()))

    assert run_hosts(echo=echo, ask=ask).verdict == "ok"
    assert seen == [None, ("echo", 2), 2]


def test_a_cancelled_receive_swallows_nothing():
    seen = []

    async def main(host):
        for number in range(200):
            host.send("a", number)
        while len(seen) < 200:
            try:
                async with asyncio.timeout(0.000_007):
                    seen.append((await host.receive())[1])
            except TimeoutError:
                pass

    run_hosts(a=main)
    assert sorted(seen) == list(range(200))


def test_a_crash_kills_tasks_with_no_clean_up_that_others_see():
    boots, heard = [], []

    async def server(host):
        boots.append(host.sim.now)
        try:
            await asyncio.sleep(1)
            host.send("b", "woke")
        finally:
            host.send("b", "finally")
            await asyncio.sleep(0)

    async def listen(host):
        while True:
            heard.append((await host.receive())[1])

    def crash(network):
        network.sim.timer(MS, network.hosts["a"].restart)
        network.sim.timer(2 * MS, gc.collect)

    run_hosts(a=server, b=listen, prepare=crash)
    assert (boots, sorted(heard)) == ([0, MS], ["finally", "woke"])


def test_a_pause_holds_timers():
    woke = []

    async def main(host):
        await asyncio.sleep(0.002)
        woke.append(host.sim.now)

    def pause(network):
        network.sim.timer(MS, network.hosts["a"].pause)
        network.sim.timer(SECOND, network.hosts["a"].resume)

    run_hosts(a=main, prepare=pause)
    assert woke == [SECOND]


async def fails():
    raise KeyError("lost")


async def in_main(host):
    await fails()


async def in_forgotten_task(host):
    host.task = asyncio.create_task(fails())


async def in_callback(host):
    asyncio.get_running_loop().call_soon({}.pop, "lost")


@pytest.mark.parametrize("main", [in_main, in_forgotten_task, in_callback])
def test_an_exception_that_nothing_handles_is_a_violation(main):
    assert [found.property for found in run_hosts(a=main).violations] == ["no exception (KeyError)"]


async def crossed_locks(host):
    async def take(first, second):
        async with first:
            await asyncio.sleep(1)
            async with second:
                pass

    await asyncio.start_server(print, port=80)
    one, other = asyncio.Lock(), asyncio.Lock()
    await asyncio.gather(take(one, other), take(other, one))


async def crossed_queues(host):
    async def relay(source, sink):
        await sink.put(await source.get())

    one, other = asyncio.Queue(), asyncio.Queue()
    async with asyncio.TaskGroup() as group:
        group.create_task(relay(one, other))
        group.create_task(relay(other, one))


@pytest.mark.parametrize(
    ("main", "line"),
    [
        (crossed_locks, "Task-3 (take) waits for a lock that Task-4 (take) holds, at test_loop.py"),
        (crossed_queues, "main (crossed_queues) waits for Task-2 (relay) and Task-3 (relay)"),
    ],
)
def test_a_deadlock_lists_who_waits_for_what(main, line):
    [violation] = run_hosts(a=main).violations
    assert violation.property == "no deadlock"
    assert any(item.text.startswith(line) for item in violation.evidence)


@pytest.mark.parametrize("idles_in", ["serve_forever", "receive", "event"])
def test_an_idle_server_is_no_deadlock(idles_in):
    async def main(host):
        host.worker = asyncio.create_task(asyncio.Queue().get())
        if idles_in == "serve_forever":
            await (await asyncio.start_server(print, port=80)).serve_forever()
        await (host.receive() if idles_in == "receive" else asyncio.Event().wait())

    assert run_hosts(a=main).verdict == "ok"


@pytest.mark.parametrize(
    ("escape", "name"),
    [
        (lambda: subprocess.run(["true"]), r"subprocess.Popen\(\)"),
        (lambda: asyncio.create_subprocess_exec("true"), r"subprocess_exec\(\)"),
    ],
)
def test_what_would_leave_the_simulation_is_refused_by_name(escape, name):
    async def main(host):
        await escape()

    with pytest.raises(dsim.UsageError, match=name):
        run_hosts(a=main)


def test_the_process_is_as_before_afterwards_and_a_real_loop_may_be_running():
    def state():
        return asyncio.all_tasks, asyncio.Lock.acquire, time.time, gc.isenabled()

    async def outer():
        before, loop = state(), asyncio.get_running_loop()
        assert simulated(lambda: asyncio.sleep(3600, "done"))[0] == "done"
        assert (state(), asyncio.get_running_loop()) == (before, loop)
        assert "set" not in vars(asyncio.tasks)

    asyncio.run(outer())


def talk(client, handler, seed=0, prepare=lambda network: None):
    results = []

    async def server(host):
        await asyncio.start_server(handler, "0.0.0.0", 80)

    async def main(host):
        try:
            results.append(await client(*await asyncio.open_connection("server", 80)))
        except OSError as error:
            results.append(type(error))

    outcome = run_hosts(seed=seed, server=server, client=main, prepare=prepare)
    assert outcome.verdict == "ok", outcome.violations
    return results[0]


async def send_lines(reader, writer):
    for number in range(20):
        writer.write(b"line %d\n" % number)
        await asyncio.sleep(0.01)
    writer.close()


LINES = b"".join(b"line %d\n" % number for number in range(20))


async def read_pieces(reader, writer):
    pieces = []
    while piece := await reader.read(1000):
        pieces.append(piece)
    writer.close()
    return pieces


def test_reads_are_split_and_joined_but_bytes_stay_in_order():
    readings = [talk(read_pieces, send_lines, seed) for seed in range(10)]
    assert {b"".join(pieces) for pieces in readings} == {LINES}
    assert any(not piece.endswith(b"\n") for pieces in readings for piece in pieces)


def test_a_connection_outlasts_a_partition_and_loss():
    def trouble(network):
        network.link("client", "server", loss=0.3)
        network.sim.timer(100 * MS, lambda: network.partition(["client"]))
        network.sim.timer(5 * SECOND, network.heal)

    assert b"".join(talk(read_pieces, send_lines, prepare=trouble)) == LINES


def test_connecting_through_a_partition_times_out():
    assert talk(read_pieces, send_lines, prepare=lambda n: n.partition(["client"])) is TimeoutError


def test_a_host_that_is_down_refuses_or_is_silent():
    def crash(network):
        network.hosts["server"].crash()

    errors = {talk(read_pieces, send_lines, seed, crash) for seed in range(12)}
    assert errors == {ConnectionRefusedError, TimeoutError}


def test_an_unknown_name_does_not_resolve():
    async def program():
        with pytest.raises(socket.gaierror):
            await asyncio.open_connection("nowhere", 80)
        return (await asyncio.get_running_loop().getaddrinfo("a", 80))[0][4]

    assert simulated(program)[0] == ("10.0.0.1", 80)


def test_a_large_transfer_arrives_whole_through_back_pressure():
    data = bytes(range(256)) * 8_000

    async def send(reader, writer):
        writer.write(data)
        await writer.drain()
        writer.close()

    assert b"".join(talk(read_pieces, send)) == data


@pytest.mark.parametrize("make", [asyncio.Lock, asyncio.Semaphore])
def test_a_modules_lock_serves_each_boot_and_each_run(make):
    guard, most = make(), []

    async def main(host):
        inside = []

        async def job():
            async with guard:
                inside.append(None)
                await asyncio.sleep(1)
                most.append(len(inside))
                inside.pop()

        await asyncio.gather(job(), job())

    def restart(network):
        network.sim.timer(MS, network.hosts["a"].restart)

    assert [run_hosts(a=main, prepare=restart).verdict for _ in range(2)] == ["ok", "ok"]
    assert most == [1] * 4


def test_a_reset_with_data_still_to_send_is_a_lost_connection():
    async def aborts(reader, writer):
        await asyncio.sleep(1)
        writer.transport.abort()

    async def floods(reader, writer):
        writer.transport.pause_reading()
        writer.write(bytes(3_000_000))
        await writer.drain()

    assert issubclass(talk(floods, aborts), ConnectionError)

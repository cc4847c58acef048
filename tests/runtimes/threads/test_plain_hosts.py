"""A plain function as a host, under faults and beside the other kinds of host."""

import atexit
import queue
import threading
import time
from contextlib import suppress

import pytest

import dsim
from dsim import MS
from thread_programs import together


def hosts(**functions):
    def scenario(sim):
        network = dsim.Network(sim)
        for name, function in functions.items():
            network.host(name, function)

    return scenario


def test_a_hosts_calls_block_and_a_waiting_server_is_idle():
    answers = []

    def server(host):
        while True:
            sender, number = host.receive()
            host.disk.sync()
            host.send(sender, number + 1)

    def client(host):
        host.sleep(5 * MS)
        host.send("server", 1)
        answers.extend([host.receive()[1], host.receive(timeout=MS)])

    dsim.run(hosts(server=server, client=client)).assert_ok()
    assert answers == [2, None]


def test_a_crash_raises_nothing_and_cleaning_up_leaves_no_mark():
    def hash_with(clean_up):
        def main(host):
            try:
                time.sleep(1)
            finally:
                clean_up(host)

        result = dsim.run(hosts(a=main), faults=["at 10ms crash a"])
        result.assert_ok()
        return result.hash

    def noisy(host):
        host.sim.emit("cleaning")
        host.send("a", "bye")
        raise ValueError

    assert hash_with(noisy) == hash_with(lambda _: None)


@pytest.mark.parametrize(
    "wait",
    [
        lambda host: host.receive(),
        lambda host: host.sleep(MS),
        lambda host: host.disk.sync(),
        lambda _: time.sleep(0.001),
        lambda _: queue.Queue().get(),
        lambda _: queue.SimpleQueue().get(),
    ],
)
def test_a_loop_that_catches_everything_does_not_outlive_a_crash(wait):
    def main(host):
        while True:
            try:  # noqa: SIM105
                wait(host)
            except:  # noqa: E722
                pass

    dsim.run(hosts(a=main), faults=["at 10ms crash a"]).assert_ok()


def test_a_crashed_host_that_catches_everything_once_does_not_go_on_to_exit():
    called = []

    def main(_):
        atexit.register(called.append, "atexit")
        threading.Thread(target=time.sleep, args=[1]).start()
        with suppress(BaseException):
            time.sleep(1)

    dsim.run(hosts(a=main), faults=["at 10ms crash a"]).assert_ok()
    assert not called


def test_a_restarted_host_finds_no_lock_taken_and_no_dead_waiter():
    lock, box, simple, boots = threading.Lock(), queue.Queue(), queue.SimpleQueue(), []

    def main(_):
        boots.append(1)
        with lock:
            getters = [box.get, simple.get] * (5 if len(boots) % 2 else 1)
            together(*getters, lambda: (time.sleep(1), box.put(1), simple.put(1)))

    for seed in range(3):
        result = dsim.run(hosts(a=main), seed=seed, faults=["at 10ms restart a"])
        result.assert_ok()
    assert len(boots) == 6
    assert not lock.locked()
    assert not box.mutex.locked()


def test_no_thread_runs_while_its_host_is_paused():
    woke = []

    def main(host):
        together(*[lambda: (time.sleep(0.02), woke.append(host.sim.now))] * 2)

    dsim.run(hosts(a=main), faults=["at 10ms pause a for 1s"]).assert_ok()
    assert [now >= 1010 * MS for now in woke] == [True, True]


def test_timeouts_never_end_early_on_the_hosts_clock_whatever_the_faults():
    def main(_):
        def wait():
            for _ in range(10):
                began = time.monotonic()
                threading.Event().wait(0.5)
                assert time.monotonic() - began >= 0.4999

        together(wait, wait)

    for seed in range(15):
        dsim.run(hosts(a=main, b=main), seed=seed, faults="swarm").assert_ok()


@pytest.mark.parametrize("kind", [threading.Lock, threading.RLock])
@pytest.mark.parametrize(("paid", "verdict"), [(1, "ok"), (2, "violated")])
def test_a_predicate_that_takes_a_lock_is_judged_whenever_that_is_free(kind, paid, verdict):
    def scenario(sim):
        lock, accounts = kind(), [1, 0]

        def is_balanced():
            with lock:
                return sum(accounts) == 1

        def main(_):
            with lock:
                accounts[0] -= 1
                time.sleep(1)
                accounts[1] += paid

        sim.always("balanced", is_balanced)
        dsim.Network(sim).host("a", main)

    assert dsim.run(scenario).verdict == verdict


def generator(host):
    yield host.sleep(MS)
    host.sim.emit("woke")


async def coroutine(host):
    await host.sleep(MS)
    host.sim.emit("woke")


@pytest.mark.parametrize("function", [generator, coroutine])
def test_a_lambda_that_returns_a_hosts_code_runs_as_that_code_does(function):
    result = dsim.run(hosts(a=lambda host: function(host)))
    result.assert_ok()
    assert result.hash == dsim.run(hosts(a=function)).hash


def test_a_thread_is_not_lost_silently_when_its_function_returns_a_generator():
    def main(host):
        threading.Thread(target=time.sleep, args=[1]).start()
        return generator(host)

    with pytest.raises(dsim.UsageError, match="started a thread"):
        dsim.run(hosts(a=main))


@pytest.mark.parametrize("others", [{}, {"b": lambda _: time.sleep(1)}])
def test_a_generator_host_that_starts_a_real_thread_gets_a_warning(others):
    def main(host):
        yield host.sleep(MS)
        threading.Thread(target=int).start()

    result = dsim.run(hosts(a=main, **others))
    assert result.verdict == "ok"
    assert any("on a started a real thread" in text for text in result.warnings)


def test_a_scenario_that_starts_a_real_thread_gets_a_warning():
    (warning,) = dsim.run(lambda _: threading.Thread(target=int).start()).warnings[:1]
    assert "own code started a real thread" in warning

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

import dsim
from dsim import SECOND

PRELUDE = """
import asyncio, os, queue, select, signal, socket, sys, threading, time
seen = []
def note(number, frame): seen.append((number, threading.current_thread().name))
def fail(number, frame): raise TimeoutError
"""
# Each passes on a real process too.
PROGRAMS = {
    "raise": """
assert signal.signal(signal.SIGUSR1, note) is signal.SIG_DFL
assert signal.getsignal(signal.SIGUSR1) is note
signal.raise_signal(signal.SIGUSR1)
os.kill(os.getpid(), signal.SIGUSR1)
assert seen == [(signal.SIGUSR1, "MainThread")] * 2
""",
    "waits go on": """
signal.signal(signal.SIGALRM, note)
signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
thread = threading.Thread(target=time.sleep, args=[0.06])
began = time.monotonic()
time.sleep(0.03)
assert time.monotonic() - began >= 0.03
thread.start()
thread.join()
assert not thread.is_alive() and not threading.Event().wait(0.02)
assert signal.setitimer(signal.ITIMER_REAL, 0)[1] == 0.005 and seen
""",
    "an exception ends a wait": """
signal.signal(signal.SIGALRM, fail)
a, b = socket.socketpair()
for wait in lambda: time.sleep(99), lambda: a.recv(1), queue.Queue().get, signal.pause:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        wait()
    except TimeoutError:
        seen.append(1)
assert len(seen) == 4
""",
    "a handler wakes its own thread": """
stop = threading.Event()
signal.signal(signal.SIGALRM, lambda *_: (time.sleep(0.01), stop.set()))
signal.setitimer(signal.ITIMER_REAL, 0.05)
assert stop.wait(30)
""",
    "from another thread": """
signal.signal(signal.SIGTERM, note)
def work():
    try:
        signal.signal(signal.SIGTERM, fail)
    except ValueError:
        os.kill(os.getpid(), signal.SIGTERM)
threading.Thread(target=work).start()
while not seen:
    time.sleep(0.01)
assert seen == [(signal.SIGTERM, "MainThread")]
""",
    "wakeup and mask": """
a, b = socket.socketpair()
a.setblocking(False)
assert signal.set_wakeup_fd(a.fileno()) == -1
signal.signal(signal.SIGUSR2, note)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
signal.raise_signal(signal.SIGUSR2)
assert not seen and signal.sigpending() == {signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR2])
assert seen and b.recv(1)[0] == signal.SIGUSR2
assert signal.alarm(50) == 0 and 0 < signal.alarm(0) <= 50
""",
    "asyncio": """
async def main():
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGALRM, stop.set)
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    await stop.wait()
asyncio.run(main())
assert signal.getsignal(signal.SIGALRM) is signal.SIG_DFL
""",
}


def on_host(function, sent=None):
    def scenario(sim):
        host = dsim.Network(sim).host("a", function)
        if sent:
            sim.timer(SECOND, lambda: host.signal(sent))

    return scenario


@pytest.mark.parametrize("name", PROGRAMS)
def test_signals_act_as_in_a_real_process(name):
    code = PRELUDE + PROGRAMS[name]
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
    for seed in range(3):
        dsim.run(on_host(dsim.program("-c", code)), seed=seed).assert_ok()


def sleeper(host):
    time.sleep(5)
    raise AssertionError("it survived")


async def async_sleeper(host):
    await asyncio.sleep(5)
    raise AssertionError("it survived")


def generator_sleeper(host):
    yield host.sleep(5 * SECOND)
    raise AssertionError("it survived")


PROGRAM_SLEEPER = dsim.program("-c", "import asyncio; asyncio.run(asyncio.sleep(5)); assert 0")


@pytest.mark.parametrize("function", [sleeper, async_sleeper, generator_sleeper, PROGRAM_SLEEPER])
def test_death_by_a_signal_from_outside_is_no_violation(function):
    for sent in "SIGTERM", signal.SIGINT, "SIGKILL":
        dsim.run(on_host(function, sent)).assert_ok()
    assert dsim.run(on_host(function, "SIGWINCH")).verdict == "violated"


@pytest.mark.parametrize("call", ["alarm(1)", "raise_signal(2)", "raise_signal(15)"])
def test_death_by_its_own_signal_is_a_violation(call):
    program = dsim.program("-c", f"import signal, time; signal.{call}; time.sleep(5)")
    (violation,) = dsim.run(on_host(program)).violations
    assert "killed by its own SIG" in violation.message


@pytest.mark.parametrize(("status", "verdict"), [(0, "ok"), (143, "ok"), (1, "violated")])
def test_the_status_of_a_graceful_exit_counts(status, verdict):
    code = f"import signal, sys; signal.signal(15, lambda *_: sys.exit({status})); signal.pause()"
    assert dsim.run(on_host(dsim.program("-c", code), "SIGTERM")).verdict == verdict


def test_a_plan_sends_a_signal_and_starts_the_host_again(tmp_path):
    seen = []

    def server(host):
        stop = threading.Event()
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        seen.append(("up", host.now // SECOND))
        if not stop.wait(10):
            return
        seen.append(("drained", host.now // SECOND))

    def scenario(sim):
        host = dsim.Network(sim).host("a", server)
        sim.timer(2 * SECOND, lambda: seen.append(host.up))

    (plan := tmp_path / "plan.txt").write_text("at 1s send SIGTERM to a\nat 3s restart a\n")
    dsim.run(scenario, faults=str(plan)).assert_ok()
    assert seen == [("up", 0), ("drained", 1), False, ("up", 3)]


def test_an_async_host_handles_a_signal_and_leaves_the_real_handlers_alone():
    before, seen = [signal.getsignal(each) for each in (2, 15)], []

    async def main(host):
        signal.signal(signal.SIGINT, print)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, seen.append, "handled")
        await asyncio.sleep(5)

    dsim.run(on_host(main, "SIGTERM")).assert_ok()
    assert seen == ["handled"]
    assert [signal.getsignal(each) for each in (2, 15)] == before


def test_a_host_cannot_signal_another_process():
    with pytest.raises(dsim.UsageError, match="of another process"):
        dsim.run(on_host(lambda _: os.kill(os.getppid(), signal.SIGWINCH)))


def test_an_unknown_signal_is_an_error():
    with pytest.raises(dsim.UsageError, match="cannot be sent the signal 'TERM'"):
        dsim.run(on_host(sleeper, "TERM"))

"""Threads, locks, queues and pools do under dsim what they do for real."""

import atexit
import contextvars
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import dsim
import thread_programs
from thread_programs import PROGRAMS, VARIABLE, on_a_host, together


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_a_program_gives_what_it_gives_for_real(program, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        monkeypatch.setattr(thread_programs, "POOL", pool)
        real, simulated = program(), []
        scenario = on_a_host(lambda: simulated.append(program()))
        results = [dsim.run(scenario, seed=seed) for seed in range(6)]
        for result in results:
            result.assert_ok()
        assert simulated == [real] * 6
        assert dsim.run(scenario, seed=5).hash == results[5].hash
        assert program() == real


def test_a_process_joins_its_threads_then_calls_atexit_and_leaves_its_daemons():
    seen = []

    def after(seconds, word):
        time.sleep(seconds)
        seen.append(word)

    def main():
        atexit.register(seen.append, "registered first")
        atexit.register(seen.append, "registered last")
        atexit.register(pytest.fail)
        atexit.unregister(pytest.fail)
        threading.Thread(target=after, args=(1, "thread")).start()
        threading.Thread(target=after, args=(2, "daemon"), daemon=True).start()

    dsim.run(on_a_host(main)).assert_ok()
    assert seen == ["thread", "registered last", "registered first"]


def test_an_exception_in_a_thread_is_a_violation_and_an_exit_is_not():
    dsim.run(on_a_host(lambda: together(lambda: sys.exit(3)))).assert_ok()
    [violation] = dsim.run(on_a_host(lambda: together(lambda: 1 / 0))).violations
    assert violation.property == "no exception (ZeroDivisionError)"
    assert "test_primitives.py" in violation.traceback
    assert "threading.py" not in violation.traceback


def test_the_main_thread_has_a_copy_of_the_callers_context():
    seen = []

    def call():
        VARIABLE.set("outside")
        dsim.run(on_a_host(lambda: (seen.append(VARIABLE.get()), VARIABLE.set("inside"))))
        seen.append(VARIABLE.get())

    contextvars.Context().run(call)
    assert seen == ["outside", "outside"]


def test_a_failed_future_that_nobody_read_is_a_violation():
    def main():
        with ThreadPoolExecutor() as pool:
            wait([pool.submit(divmod, 1, 0)])

    assert "nobody read" in dsim.run(on_a_host(main)).violations[0].message


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_stopped_run_reports_only_the_failures_that_nobody_could_still_read(is_kept):
    def scenario(sim):
        def main(_):
            pool, kept = ThreadPoolExecutor(), []
            kept.append(pool.submit(divmod, 1, 0))
            if not is_kept:
                kept.clear()
            time.sleep(1)
            sim.stop()
            time.sleep(1)

        dsim.Network(sim).host("a", main)

    assert dsim.run(scenario).verdict == ("ok" if is_kept else "violated")


def test_a_modules_pool_serves_each_host_and_each_run_apart():
    pool, answers = ThreadPoolExecutor(1), []

    def main(host):
        with pool:
            for _ in range(int(host.name)):
                answers.append(pool.submit(time.sleep, 1).result())

    def scenario(sim):
        network = dsim.Network(sim)
        for name in "013":
            network.host(name, main)

    for seed in range(3):
        dsim.run(scenario, seed=seed).assert_ok()
    assert len(answers) == 12


def test_hundreds_of_threads_take_a_few_steps_each():
    def main():
        gate, lock = threading.Barrier(200), threading.Lock()

        def work():
            gate.wait()
            with lock:
                time.sleep(0.001)

        together(*[work] * 200)

    result = dsim.run(on_a_host(main), seed=1)
    result.assert_ok()
    assert result.steps < 20 * 200

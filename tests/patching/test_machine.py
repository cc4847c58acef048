import os
import sched
import socketserver
import time

import dsim


def seen_by_hosts(function, names="a"):
    seen = []

    def scenario(sim):
        network = dsim.Network(sim)
        for name in names:
            network.host(name, lambda host: seen.append(function()))

    result = dsim.run(scenario)
    assert result.verdict == "ok", result.violations
    return seen


def test_each_process_has_an_id_that_no_real_process_can_have():
    real = os.getpid()
    first, second = seen_by_hosts(lambda: (os.getpid(), os.getppid()), "ab")
    assert 2**22 < first[1] == second[1] < first[0] < second[0]
    assert seen_by_hosts(lambda: os.getpid()) == [first[0]]
    assert os.getpid() == real


def test_every_machine_has_four_processors():
    assert seen_by_hosts(lambda: os.cpu_count()) == [4]


def test_a_scheduler_waits_in_simulated_time():
    def wait():
        scheduler, times = sched.scheduler(), []
        scheduler.enter(3600, 0, lambda: times.extend((time.monotonic(), socketserver.time())))
        scheduler.run()
        return [round(each) for each in times]

    assert seen_by_hosts(wait) == [[3600, 3600]]

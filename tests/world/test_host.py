import gc

import pytest
import simpy

import dsim
from dsim import MS, SECOND


def alone(function):
    sim = dsim.Simulation()
    return sim, dsim.Network(sim, delay=(10, 10)).host("a", function)


def test_a_crash_ends_processes_and_timers_without_clean_up():
    seen = []

    def wait(sim):
        try:
            yield sim.timeout(100)
            seen.append("woke")
        finally:
            seen.append("finally")

    def server(host):
        seen.append("boot")
        host.sim.process(wait(host.sim))
        host.timer(100, lambda: seen.append("host timer"))
        host.sim.timer(100, lambda: seen.append("sim timer"))
        yield from wait(host.sim)

    sim, host = alone(server)
    sim.timer(50, host.crash)
    sim.run()
    gc.collect()
    assert (seen, host.up) == (["boot"], False)


def test_only_what_was_synced_survives_a_crash():
    boots = []

    def server(host):
        disk = host.disk
        boots.append((disk.read("term"), disk.read("log")))
        disk.write("term", 1)
        disk.append("log", ("x", 1))
        synced = disk.sync()
        disk.append("log", "after the call")
        yield synced
        disk.delete("term")
        assert (disk.read("term"), disk.read("log")[-1]) == (None, "after the call")

    sim, host = alone(server)
    sim.timer(1, host.restart)  # In the middle of the first sync.
    sim.timer(SECOND, host.restart)
    sim.run()
    assert boots == [(None, None), (None, None), (1, [("x", 1)])]


def test_unread_messages_do_not_survive_a_crash():
    seen = []

    def server(host):
        yield host.sim.timeout(100)
        seen.append((yield host.receive(timeout=MS)))

    sim, host = alone(server)
    host.send("a", "unread")
    sim.timer(50, host.restart)
    sim.run()
    assert seen == [None]


def test_a_host_that_restarts_itself_leaves_nothing_behind():
    seen = []

    def server(host):
        if host.sim.now == 0:
            yield host.sim.timeout(1)
            host.restart()
            host.timer(1, lambda: seen.append("old timer"))
        seen.append((yield host.receive()))

    sim, host = alone(server)
    sim.timer(5, lambda: host.send("a", "hello"))
    sim.run()
    assert seen == [("a", "hello")]


def test_what_the_scenario_starts_after_a_pause_belongs_to_no_host():
    fired = []

    def server(host):
        yield host.sim.timeout(1)
        done.succeed()

    def waiter(host):
        yield done

    sim = dsim.Simulation()
    done, network = sim.event(), dsim.Network(sim)
    hosts = [network.host("a", server), network.host("b", waiter)]
    sim.run(until=0.5)
    sim.run(until=done)
    sim.timer(5, lambda: fired.append(sim.now))
    for host in hosts:
        host.crash()
    sim.run()
    assert fired == [6]


def with_timeout(host, patience):
    return (yield host.receive(timeout=patience))


def with_condition(host, patience):
    message = host.receive()
    return (yield message | host.sim.timeout(patience)).todict().get(message)


def with_interrupt(host, patience):
    arrival = host.receive()
    timer = host.timer(patience, host.sim.active_process.interrupt)
    try:
        message = yield arrival
    except simpy.Interrupt:
        return None
    timer.cancel()
    return message


@pytest.mark.parametrize("wait", [with_timeout, with_condition, with_interrupt])
@pytest.mark.parametrize("patience", [0, 1, 5, 10, 30])
@pytest.mark.parametrize("pause", [1, 5, 25])
def test_giving_up_on_a_receive_swallows_nothing(wait, patience, pause):
    seen = []

    def server(host):
        while host.sim.now < 300:
            if message := (yield from wait(host, patience)):
                seen.append(message[1])
            else:
                yield host.sim.timeout(pause)

    sim, host = alone(server)
    for number, time in enumerate([0, 0, 1, 5, 10, 20, 20, 50, 51, 90]):
        sim.timer(time, lambda number=number: host.send("a", number))
    sim.run()
    assert seen == list(range(10))


def test_a_receive_that_lost_a_race_can_be_yielded_again():
    seen = []

    def server(host):
        message = host.receive()
        yield message | host.sim.timeout(1)
        yield host.sim.timeout(50)
        seen.append((yield message))

    sim, host = alone(server)
    host.send("a", "late")
    sim.run()
    assert seen == [("a", "late")]


def test_a_receiver_never_sees_a_later_change_by_the_sender():
    seen = []

    def server(host):
        payload = {1: ([2], b"x")}
        host.send("a", payload)
        payload[1][0].append(3)
        seen.append((yield host.receive()))

    alone(server)[0].run()
    assert seen == [("a", {1: ([2], b"x")})]

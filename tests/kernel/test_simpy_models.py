"""Classic SimPy models, which know nothing of dsim, on SimPy and on a Simulation."""

import math
import random
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy
import pytest
import simpy

import dsim


def bank(env, log):
    counter = simpy.Resource(env, capacity=1)

    def customer(number):
        with counter.request() as turn:
            if turn in (yield turn | env.timeout(random.uniform(1, 3))):
                yield env.timeout(random.expovariate(1 / 4))
                log.append(("served", number, env.now))
            else:
                log.append(("reneged", number, env.now))

    def door():
        for number in range(30):
            env.process(customer(number))
            yield env.timeout(random.expovariate(1 / 3))

    env.process(door())


def machine_shop(env, log):
    mechanic = simpy.PreemptiveResource(env)

    def machine(number):
        while True:
            try:
                yield env.timeout(abs(random.gauss(10, 2)))
                log.append(("part", number, env.now))
            except simpy.Interrupt:
                broken.add(number)
                with mechanic.request(priority=1) as turn:
                    yield turn
                    yield env.timeout(6)
                broken.remove(number)

    def wear(number, process):
        while True:
            yield env.timeout(random.expovariate(1 / 40))
            if number not in broken:
                process.interrupt()

    def chores():
        while True:
            with mechanic.request(priority=2) as turn:
                try:
                    yield turn
                    yield env.timeout(15)
                except simpy.Interrupt as why:
                    log.append(("preempted", why.cause.usage_since, env.now))

    broken = set()
    for number in range(3):
        env.process(wear(number, env.process(machine(number))))
    env.process(chores())
    env.run(until=300)


def gas_station(env, log):
    pumps, tank = simpy.Resource(env, 2), simpy.Container(env, 100, init=100)

    def car():
        with pumps.request() as turn:
            yield turn
            litres = random.randint(15, 45)
            yield tank.get(litres)
            yield env.timeout(litres / 2)

    def traffic():
        while True:
            yield env.timeout(random.randint(5, 30))
            env.process(car())

    def tanker():
        while True:
            yield env.timeout(40)
            if tank.level < 50:
                yield tank.put(100 - tank.level)

    env.process(traffic())
    env.process(tanker())
    for until in range(100, 500, 100):
        env.run(until=until)
        log.append((env.now, tank.level, pumps.count))


def stores(env, log):
    shelf, urgent = simpy.FilterStore(env, capacity=3), simpy.PriorityStore(env)

    def maker():
        for size in range(12):
            yield shelf.put(size)
            yield urgent.put(simpy.PriorityItem(random.random(), size))

    def taker(parity):
        for _ in range(6):
            size = yield shelf.get(lambda size: size % 2 == parity)
            yield env.timeout(random.randint(1, 3))
            log.append((size, (yield urgent.get()).item, env.now))

    for process in maker(), taker(0), taker(1):
        env.process(process)


def conditions(env, log):
    def job(length):
        yield env.timeout(length)
        if length > 8:
            raise ValueError(length)
        return length

    def foreman():
        first = yield env.any_of([env.process(job(random.random() * 8)) for _ in range(3)])
        both = yield env.process(job(2)) & env.timeout(3, value="tea")
        try:
            yield env.process(job(9))
        except ValueError as error:
            return list(first.values()), list(both.values()), error.args

    log.append((env.run(until=env.process(foreman())), env.now))
    env.process(job(1))
    while env.peek() < 100:
        env.step()
        log.append(env.now)


@pytest.mark.parametrize("model", [bank, machine_shop, gas_station, stores, conditions])
def test_a_model_gives_simpys_results_and_replays(model, cli):
    expected, found = [], []
    state, env = random.getstate(), simpy.Environment()
    random.seed(42)
    model(env, expected)
    if model in (bank, stores):
        env.run()
    random.setstate(state)

    def scenario(sim):
        random.seed(42)
        model(sim, found)

    result = dsim.run(scenario, trace="t.jsonl")
    assert len(expected) > 3
    assert (found, result.time, result.verdict) == (expected, env.now, "ok")
    assert dsim.replay("t.jsonl", scenario=scenario).verdict == "ok"
    assert cli("verify", "t.jsonl").status == 0


CLOCK = """
import dsim
def model(env):
    def tick():
        yield env.timeout(5 {})
    env.process(tick())
    env.always("early", lambda: env.now == 0)
"""


def ticks(env, log, span, until):
    def in_three():
        for _ in range(3):
            yield env.timeout(span)
        log.append(("three", env.now))

    def in_one():
        yield env.timeout(3 * span)
        yield env.timeout(0)
        log.append(("one", env.now))

    env.process(in_three())
    env.process(in_one())
    log.append((env.run(until), env.now))


@pytest.mark.parametrize("until", [None, math.inf])
@pytest.mark.parametrize("span", [1, 0.1, Fraction(1, 10), Decimal("0.1"), 10**19])
def test_any_kind_of_time_behaves_as_on_simpy(cli, span, until):
    expected, found = [], []
    ticks(simpy.Environment(), expected, span, until)

    def scenario(sim):
        sim.eventually("ticked", lambda: found, within=4 * span)
        ticks(sim, found, span, until)

    result = dsim.run(scenario, trace="t.jsonl")
    assert (repr(found), result.verdict, result.time) == (repr(expected), "ok", float(3 * span))
    assert dsim.replay("t.jsonl", scenario=scenario).verdict == "ok"
    assert cli("verify", "t.jsonl").status == 0


def test_a_violation_at_an_exact_time_can_be_recorded(cli):
    def scenario(sim):
        sim.always("early", lambda: sim.now < Fraction(1, 5))
        ticks(sim, [], Fraction(1, 10), None)

    assert dsim.run(scenario, trace="t.jsonl").violations[0].time == 0.2
    assert cli("verify", "t.jsonl").status == 1


@pytest.mark.parametrize(
    ("extra", "kind"),
    [
        ("# Not in dsim.MS.", float),
        ("'Not in dsim.SECOND.'", float),
        ("WAIT = 5 * dsim.MS", int),
        ("WAIT = 5 * (dsim\n  .MS)", int),
        ("import dsim as d\ndef wait(): return d.SECOND", int),
    ],
)
def test_only_code_decides_the_unit(cli, extra, kind):
    Path("model.py").write_text(CLOCK.format("") + extra)
    assert type(dsim.run("model.py:model").time) is kind


@pytest.mark.parametrize(("unit", "shown"), [("", "5"), ("* dsim.MS", "5.000 ms")])
def test_steps_say_who_ran_and_when_in_the_models_unit(cli, unit, shown):
    Path("model.py").write_text(CLOCK.format(unit))
    assert f"(t = {shown})" in cli("run", "model.py:model", "-o", "t.jsonl").out
    assert f"(t = {shown})" in cli("verify", "t.jsonl").out
    assert f" {shown}  tick      wake" in cli("show", "t.jsonl").out


def test_numpys_global_state_is_seeded_and_put_back():
    def draw(sim):
        sim.emit("drew", value=float(numpy.random.random()))

    before = numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2]
    assert dsim.run(draw, seed=-1).hash == dsim.run(draw, seed=-1).hash != dsim.run(draw).hash
    assert (numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2]) == before


def test_a_model_that_makes_its_own_environment_gets_a_warning():
    def scenario(_):
        env = simpy.Environment(initial_time=3)
        env.run(env.timeout(2))
        assert env.now == 5

    result = dsim.run(scenario)
    assert result.verdict == "ok"
    assert "simpy.Environment of its own" in result.warnings[0]
    assert not dsim.run(lambda sim: dsim.run(lambda inner: None)).warnings

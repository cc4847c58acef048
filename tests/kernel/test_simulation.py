import math
from pathlib import Path

import pytest
import simpy

import dsim
from dsim.kernel import engine


def ticking(sim, ticks, period=10):
    while True:
        yield sim.timeout(period)
        ticks.append(sim.now)


def test_timers_fire_by_time_then_in_the_order_set_unless_cancelled():
    sim, fired = dsim.Simulation(), []
    for delay, name in [(5, "b"), (5, "c"), (1, "a")]:
        sim.timer(delay, lambda name=name: fired.append((sim.now, name)))
    sim.timer(99, lambda: fired.append("cancelled")).cancel()
    sim.run()
    assert (fired, sim.now) == ([(1, "a"), (5, "b"), (5, "c")], 5)


def test_cancelled_timers_are_purged():
    sim, fired = dsim.Simulation(), []
    sim.timer(7, lambda: fired.append(sim.now))
    for _ in range(5000):
        sim.timer(10**9, sim.stop).cancel()
        assert len(sim._queue) < 100
    sim.run()
    assert fired == [7]


def test_an_endless_wait_is_idle():
    def scenario(sim):
        sim.timeout(math.inf)
        sim.timer(math.inf, sim.stop)

    result = dsim.run(scenario)
    assert (result.ending, result.time) == ("idle", 0)


@pytest.mark.parametrize("delay", [-1, math.nan])
def test_impossible_delays_are_refused(delay):
    sim = dsim.Simulation()
    with pytest.raises(ValueError, match="delay"):
        sim.timer(delay, sim.stop)
    with pytest.raises(ValueError, match="delay"):
        sim.timeout(delay)


def test_always_ends_the_run_at_the_step_that_breaks_it():
    ticks = []

    def scenario(sim):
        sim.process(ticking(sim, ticks))
        sim.always("few ticks", lambda: len(ticks) < 3)

    result = dsim.run(scenario)
    (violation,) = result.violations
    assert (violation.property, violation.step) == ("few ticks", result.steps)
    assert (result.verdict, ticks) == ("violated", [10, 20, 30])


def test_always_is_not_checked_within_a_step():
    def scenario(sim):
        held = []
        sim.timer(1, lambda: (held.append(1), sim.emit("moving"), held.pop()))
        sim.always("nothing held", lambda: not held)

    result = dsim.run(scenario)
    assert (result.verdict, result.checked) == ("ok", ("nothing held",))


def test_stop_ends_the_run_after_its_step():
    ticks = []

    def scenario(sim):
        sim.process(ticking(sim, ticks))
        sim.timer(25, lambda: (sim.stop(), ticks.append("last")))

    result = dsim.run(scenario)
    assert (result.verdict, result.ending, ticks) == ("ok", "stopped", [10, 20, "last"])


def test_the_step_limit_is_not_an_ok():
    result = dsim.run(lambda sim: sim.process(ticking(sim, [])), max_steps=20)
    assert (result.verdict, result.steps) == ("unknown", 20)


@pytest.mark.parametrize(("period", "ending"), [(0, "spin"), (1, "step limit")])
def test_only_a_run_that_does_not_advance_time_spins(monkeypatch, period, ending):
    monkeypatch.setattr(engine, "MAX_EVENTS_PER_INSTANT", 50)
    result = dsim.run(lambda sim: sim.process(ticking(sim, [], period)), max_steps=200)
    assert (result.verdict, result.ending) == ("unknown", ending)
    assert ("without advancing time" in result.warnings[0]) == (ending == "spin")


def failing(sim, text="lost"):
    def child():
        yield sim.timeout(3)
        raise KeyError(text, object())

    def parent():
        yield sim.process(child())

    sim.process(parent())


def test_an_exception_is_a_violation_that_says_nothing_of_the_machine():
    (violation,) = dsim.run(failing).violations
    assert (violation.property, violation.time) == ("no exception (KeyError)", 3)
    assert violation.message == "KeyError: ('lost', <object object>)"
    assert violation.traceback.index("in parent") < violation.traceback.index("in child")
    assert str(Path(__file__).parents[2]) not in violation.traceback
    assert "simpy" not in violation.traceback


def test_the_text_of_an_exception_is_not_hashed():
    assert dsim.run(failing).hash == dsim.run(failing, options={"text": "other"}).hash


def test_an_exception_replays(cli):
    code = f"{__file__}:failing"
    recorded = cli("run", code, "-o", "t.jsonl", "--json")
    replayed = cli("replay", "t.jsonl", "--scenario", code, "--json")
    assert (recorded.status, replayed.status) == (1, 1)
    assert recorded.json["hash"] == replayed.json["hash"]


def test_ctrl_c_is_not_a_violation():
    def interrupted(sim):
        yield sim.timeout(1)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dsim.run(lambda sim: sim.process(interrupted(sim)))


def workshop(env):
    """A plain SimPy model. It returns all that it saw."""
    seen = []
    bench, parts = simpy.PreemptiveResource(env, 1), simpy.Store(env, 2)
    fuel = simpy.Container(env, 10, init=3)

    def job(number):
        yield env.timeout(0.1 * number)
        with bench.request(priority=-(number % 3)) as turn:
            won = yield turn | env.timeout(0.9)
            try:
                yield env.timeout(0.35) & parts.put(number)
            except simpy.Interrupt as interrupt:
                seen.append(("pre-empted", number, interrupt.cause.usage_since))
            seen.append((env.now, number, turn in won))
        yield fuel.put(1)
        return number

    def broken():
        yield fuel.get(5)
        raise ValueError("broken")

    def packer():
        try:
            yield env.process(broken())
        except ValueError as error:
            seen.append((env.now, str(error)))
        while True:
            seen.append((yield parts.get()))

    jobs = [env.process(job(number)) for number in range(8)]
    env.process(packer())
    env.timeout(0.3).callbacks.append(lambda _: seen.append(("callback", env.now)))
    for until in (0.3, 0.7, jobs[4], env.process(job(9)), None, jobs[0]):
        seen.append((env.run(until), env.now, env.peek(), fuel.level))
    return seen


def test_a_plain_model_behaves_as_on_simpy():
    expected, seen = workshop(simpy.Environment()), []
    assert "pre-empted" in repr(expected)
    assert dsim.run(lambda sim: seen.extend(workshop(sim))).verdict == "ok"
    assert repr(seen) == repr(workshop(dsim.Simulation())) == repr(expected)


def test_pausing_a_run_does_not_change_its_hash():
    def scenario(sim, pause=False):
        sim.process(ticking(sim, []))
        if pause:
            sim.run(until=15)
        sim.run(until=45)

    assert dsim.run(scenario).hash == dsim.run(scenario, options={"pause": True}).hash

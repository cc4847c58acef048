"""Many open `eventually` calls, against the slow twin that tests each after every step."""

import random

import pytest

import dsim
from dsim.kernel import properties


def test_ten_times_the_calls_take_about_ten_times_the_tests(monkeypatch):
    monkeypatch.setattr(properties, "MAX_POLLED_CALLS", properties.MAX_POLLED_CALLS // 5)

    def tests_for(calls):
        tests = 0

        def scenario(sim):
            done = set()

            def is_done(number):
                nonlocal tests
                tests += 1
                return number in done

            def job(number):
                sim.eventually("done", lambda: is_done(number), within=2 * calls)
                yield sim.timeout(number + 1)
                done.add(number)

            for number in range(calls):
                sim.process(job(number))

        assert dsim.run(scenario).checked == ("done",)
        return tests

    assert tests_for(1000) < 13 * tests_for(100)


def jobs(sim):
    """Each is true for good, briefly, too late or never. Some raise once they have held."""
    draw = random.Random(sim.seed)
    kinds = ["stays", *draw.sample(["brief", "vanishes", "late", "never"], draw.randint(0, 2))]
    state = {}

    def job(number, kind, starts, takes):
        yield sim.timeout(starts)
        state[number] = False
        within = takes - 1 if kind == "late" else draw.choice([None, takes, takes + 9])
        sim.eventually(f"job {number}", lambda: state[number], within)
        yield sim.timeout(takes)
        state[number] = kind != "never"
        yield sim.timeout(0)
        if kind == "brief":
            state[number] = False
        elif kind == "vanishes":
            del state[number]

    for number in range(60):
        kind = draw.choice(kinds) if draw.random() < 0.1 else "stays"
        sim.process(job(number, kind, draw.randint(0, 20), draw.randint(20, 80)))
    if draw.random() < 0.3:
        sim.timer(draw.randint(10, 100), sim.stop)
    if draw.random() < 0.3:
        sim.run(until=draw.randint(10, 120))


def outcome(result):
    broken = sorted((each.property, each.step, each.message) for each in result.violations)
    return result.verdict, result.hash, broken, set(result.unexercised)


def test_the_backlog_changes_no_verdict(monkeypatch):
    exact = [outcome(dsim.run(jobs, seed=seed)) for seed in range(25)]
    monkeypatch.setattr(properties, "MAX_POLLED_CALLS", 3)
    assert [outcome(dsim.run(jobs, seed=seed)) for seed in range(25)] == exact
    assert {"ok", "violated"} <= {each[0] for each in exact}


def one_of_many(*, holds, runs=None):
    def scenario(sim):
        flag = []

        async def blink(host):
            await host.receive(timeout=5)
            flag.extend([True] * holds)
            await host.receive(timeout=1)
            flag.clear()
            await host.receive(timeout=100)

        if runs is not None:
            runs.append(None)
            sim.emit("run", number=len(runs))
        dsim.Network(sim).host("a", blink)
        for _ in range(300):
            sim.eventually("blinks", lambda: flag, within=50)

    return scenario


@pytest.mark.parametrize(("holds", "verdict"), [(True, "ok"), (False, "violated")])
def test_a_second_run_leaves_the_first_and_its_trace_whole(tmp_path, holds, verdict):
    scenario, trace = one_of_many(holds=holds), tmp_path / "t.jsonl"
    assert dsim.run(scenario, trace=trace).verdict == verdict
    assert dsim.replay(trace, scenario=scenario).verdict == verdict


def test_state_left_by_the_first_run_does_not_excuse_a_miss():
    done = []

    def scenario(sim):
        sim.timer(60, lambda: done.append(True))
        for _ in range(300):
            sim.eventually("done", lambda: done, within=50)

    assert dsim.run(scenario).verdict == "unknown"


def test_a_miss_that_cannot_be_confirmed_is_unknown():
    result = dsim.run(one_of_many(holds=False, runs=[]))
    assert (result.verdict, "dsim audit" in result.warnings[0]) == ("unknown", True)

import pytest

import dsim
from dsim.kernel.properties import MAX_NAMES_LISTED
from dsim_verify.files import verify_file


def counting(declare, *, ticks=10, stop_at=None):
    """A scenario whose counter rises by one every 10 microseconds."""

    def scenario(sim):
        counter = []

        def count():
            for _ in range(ticks):
                yield sim.timeout(10)
                counter.append(sim.now)

        sim.process(count())
        if stop_at is not None:
            sim.timer(stop_at, sim.stop)
        declare(sim, counter)

    return scenario


def reaches(number, within=None):
    return lambda sim, counter: sim.eventually("done", lambda: len(counter) == number, within)


@pytest.mark.parametrize("within", [None, 30, 1000])
def test_eventually_holds_once_its_predicate_has_been_true(within):
    result = dsim.run(counting(reaches(3, within)))
    assert (result.verdict, result.checked, result.warnings) == ("ok", ("done",), ())


@pytest.mark.parametrize(
    ("scenario", "time", "words"),
    [
        (counting(reaches(3, within=29)), 30, "did not become true by t = 29"),
        (counting(reaches(11)), 100, "nothing was left to happen"),
        (counting(reaches(11, within=5000)), 100, "nothing was left to happen"),
        (counting(reaches(9), stop_at=55), 55, "when the run ended"),
        (counting(reaches(9, within=52), stop_at=55), 55, "did not become true"),
    ],
)
def test_a_missed_eventually_replays_and_is_recorded(tmp_path, scenario, time, words):
    trace = tmp_path / "t.jsonl"
    result = dsim.run(scenario, trace=trace)
    (violation,) = result.violations
    assert (violation.property, violation.time, violation.recorded) == ("done", time, True)
    assert words in violation.message
    again = dsim.replay(trace, scenario=scenario)
    assert (again.verdict, again.result.violations) == ("violated", (violation,))
    assert verify_file(str(trace)).findings.violations == (violation,)


def assert_undecided(result):
    assert "done" not in result.checked
    assert all(violation.property != "done" for violation in result.violations)
    assert any('"done" was not decided' in warning for warning in result.warnings)


def test_a_run_that_stops_before_the_deadline_decides_nothing():
    result = dsim.run(counting(reaches(9, within=90), stop_at=55))
    assert (result.verdict, list(result.unexercised), result.undecided) == ("unknown", ["done"], ())
    assert_undecided(result)


@pytest.mark.parametrize("name", ["reply", "reply {}"])
def test_requests_still_open_at_a_stop_leave_the_verdict_to_those_that_were_decided(name):
    def scenario(sim):
        def ask():
            for number in range(10):
                sim.eventually(name.format(number), lambda due=sim.now + 5: sim.now >= due, 9)
                yield sim.timeout(5)

        sim.process(ask())
        sim.timer(22, sim.stop)

    result = dsim.run(scenario)
    assert (result.verdict, len(result.warnings)) == ("ok", 1)


def test_a_decided_property_does_not_vouch_for_another_from_set_up():
    def declare(sim, counter):
        for number in 1, 9:
            sim.eventually(f"count {number}", lambda n=number: len(counter) == n, within=99)

    assert list(dsim.run(counting(declare, stop_at=55)).unexercised) == ["count 9"]


def is_safe():
    return False


@pytest.mark.parametrize("kind", ["always", "eventually", "sometimes"])
@pytest.mark.parametrize(
    "result",
    [
        lambda sim: (False, "message"),
        lambda sim: (0,),
        lambda sim: is_safe,
        lambda sim: [].copy,
        lambda sim: [True, False],
        lambda sim: {"a": False},
        lambda sim: zip([1], [2], strict=True),
        lambda sim: sim.event(),
        lambda sim: AssertionError("lost"),
    ],
)
def test_a_result_that_is_true_whatever_happened_is_refused(kind, result):
    with pytest.raises(dsim.UsageError, match="always true"):
        dsim.run(lambda sim: getattr(sim, kind)("p", lambda: result(sim)))


@pytest.mark.parametrize(
    ("result", "verdict"),
    [(each, "ok") for each in (1, "n1", [0], {"a": 0}, [True], object())]
    + [(each, "violated") for each in (0, None, [], ())],
)
def test_other_results_count_by_their_truth(result, verdict):
    assert dsim.run(lambda sim: sim.always("p", lambda: result)).verdict == verdict


def test_a_step_limit_decides_nothing():
    assert_undecided(dsim.run(counting(reaches(9)), max_steps=4))


def test_another_violation_decides_nothing():
    def declare(sim, counter):
        reaches(9)(sim, counter)
        sim.always("small", lambda: len(counter) < 2)

    assert_undecided(dsim.run(counting(declare)))


def test_a_replay_that_stops_early_decides_nothing(tmp_path):
    scenario = counting(reaches(11))
    dsim.run(scenario, trace=tmp_path / "t.jsonl")
    result = dsim.replay(tmp_path / "t.jsonl", scenario=scenario, until=4).result
    assert (result.verdict, result.ending) == ("ok", "halted")
    assert_undecided(result)


@pytest.mark.parametrize(("within", "verdict"), [(52, "violated"), (60, "unknown")])
def test_a_scenario_that_runs_itself_is_judged_by_where_it_stopped(within, verdict):
    def declare(sim, counter):
        reaches(9, within)(sim, counter)
        sim.run(until=55)

    assert dsim.run(counting(declare)).verdict == verdict


def test_a_property_for_each_request_is_forgotten_once_it_holds():
    most = 0

    def scenario(sim):
        def ask():
            nonlocal most
            for number in range(1000):
                reply = sim.timeout(5)
                sim.eventually(f"reply {number}", lambda due=sim.now + 5: sim.now >= due, within=5)
                sim.sometimes("asked", lambda: True)
                yield reply
                most = max(most, len(sim.engine.properties.invariants))

        sim.process(ask())

    result = dsim.run(scenario)
    assert (result.verdict, len(result.checked), most) == ("ok", MAX_NAMES_LISTED, 1)


def declare_sometimes(sim, counter):
    sim.sometimes("three", lambda: len(counter) == 3)
    sim.sometimes("eleven", lambda: len(counter) == 11)
    sim.sometimes("inline", False)
    sim.sometimes("inline", True)
    sim.sometimes("inline", False)
    sim.sometimes("never", False)


def test_sometimes_is_listed_and_breaks_nothing():
    result = dsim.run(counting(declare_sometimes))
    assert result.verdict == "ok"
    assert (result.reached, result.unreached) == (("three", "inline"), ("eleven", "never"))


def test_properties_change_no_hash():
    declarations = [lambda sim, counter: None, reaches(3, 35), reaches(11), declare_sometimes]
    assert len({dsim.run(counting(declare)).hash for declare in declarations}) == 1


@pytest.mark.parametrize("kind", ["eventually", "sometimes"])
def test_a_predicate_that_raises_is_a_violation(kind):
    result = dsim.run(counting(lambda sim, counter: getattr(sim, kind)("p", lambda: counter[0])))
    assert "IndexError" in result.violations[0].property


@pytest.mark.parametrize(
    "declare",
    [
        lambda sim, _: sim.eventually("p", True),
        lambda sim, _: sim.eventually("p", bool, within=-1),
        lambda sim, _: sim.eventually("p", bool, within="1s"),
        lambda sim, _: sim.sometimes(True, "p"),
    ],
)
def test_a_misdeclared_property_is_refused(declare):
    with pytest.raises(dsim.UsageError, match=r"takes a name|is a duration"):
        dsim.run(counting(declare))


def test_a_scenario_warning_is_in_the_result_once():
    result = dsim.run(counting(lambda sim, _: sim.warnings.extend(["look"] * 2)))
    assert (result.verdict, result.warnings) == ("ok", ("look",))


def test_the_summary_lists_states_and_faults(cli, tmp_path):
    (tmp_path / "s.py").write_text(
        "def s(sim):\n"
        "    kinds = dict(crash=1, loss=2)\n"
        "    sim.sometimes('seen', True)\n"
        "    sim.sometimes('unseen', False)\n"
        "    sim.stats(lambda: dict(faults=5, faults_hit=3, faults_by_kind=kinds))\n"
    )
    out = cli("run", "s.py:s").out
    assert "  reached    seen\n  unreached  unseen\n" in out
    assert "  faults     5 planned, 3 had an effect: 1 crash, 2 loss\n" in out
    printed = cli("run", "s.py:s", "--json").json
    assert (printed["reached"], printed["unreached"]) == (["seen"], ["unseen"])

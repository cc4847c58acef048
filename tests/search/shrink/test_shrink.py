from typing import Annotated

import pytest

import dsim
from dsim.runs.drawn import drawn_options
from dsim.runs.loading import load_scenario
from dsim.runs.runner import Recipe, Run, fault_plan
from dsim.search.shrink import plans, shrink, trials
from dsim_traces.plans.kinds import Recover, typed


def failing(function, options=None, faults="none"):
    scenario = load_scenario(function)
    recipes = (Recipe(scenario, seed, options or {}, fault_plan(faults)) for seed in range(500))
    return next(recipe for recipe in recipes if Run(recipe).execute().violations)


def found(name, bug):
    scenario = load_scenario(name)
    recipes = (
        Recipe(scenario, seed, drawn_options(scenario, seed, {"bug": bug}), "swarm")
        for seed in range(1_000)
    )
    return next(recipe for recipe in recipes if Run(recipe).execute().violations)


def lost_update(sim):
    balance = deposits = 0

    def teller(name):
        nonlocal balance, deposits
        yield sim.timeout(sim.rng(name).randint(1, 100))
        seen = balance
        yield sim.timeout(5)
        balance, deposits = seen + 1, deposits + 1

    sim.process(teller("a"))
    sim.process(teller("b"))
    sim.always("no deposit is lost", lambda: balance == deposits)


def forgetful(sim, hosts: Annotated[int, dsim.Option(draw=(2, 3, 5))] = 5):
    boots = []

    def serve(host):
        boots.append(host.name)
        for _ in range(50):
            yield host.sleep(dsim.MS)
            sim.emit("tick")

    network = dsim.Network(sim)
    for number in range(hosts):
        network.host(f"h{number}", serve)
    sim.always("one boot each", lambda: len(boots) == len(set(boots)))


def test_planted_bug_shrinks_to_a_trace_that_replays_and_verifies(cli):
    shrunk = shrink(found("raft", "skip-log-check"), budget=15_000)
    assert shrunk.result.steps < shrunk.original_result.steps
    assert shrunk.recipe.options["bug"] == "skip-log-check"
    assert shrunk.recipe.options["duration"] < shrunk.original.options["duration"]
    assert not shrunk.recipe.draws
    Run(shrunk.recipe).execute("small.jsonl")
    for command in "replay", "verify":
        [violation, *_] = cli(command, "small.jsonl", "--json").json["violations"]
        assert violation["property"] == shrunk.original_result.violations[0].property


def test_race_shrinks_to_the_simplest_draws():
    shrunk = shrink(failing(lost_update))
    assert shrunk.recipe.draws == {"a": (0.0,), "b": (0.0,)}
    assert (shrunk.result.time, shrunk.stop) == (6, "settled")


def test_one_plain_fault_is_left_on_the_fewest_hosts():
    plan = [
        "at 5ms pause h1 for 2ms",
        "at 20ms when h4 emits tick, crash it for 3ms",
        "at 1h crash h2",
    ]
    recipe = failing(forgetful, faults=plan)
    shrunk = shrink(recipe, budget=10_000)
    [fault] = shrunk.recipe.faults
    assert (fault["kind"], "when" in fault) == ("crash", False)
    assert fault["hosts"] in (["h0"], ["h1"])
    assert fault["at"] < dsim.MS
    assert shrunk.recipe.options == {"hosts": 2}
    assert shrink(recipe, budget=10_000) == shrunk


def test_faults_that_never_struck_go_whatever_the_budget():
    recipe = failing(forgetful, faults=["at 5ms crash h1 for 2ms", "at 1h crash h2"])
    assert len(shrink(recipe, budget=1).recipe.faults) == 1


@pytest.fixture
def impatient(monkeypatch):
    """For a scenario that draws nothing, where further tries can find nothing new."""
    monkeypatch.setattr("dsim.search.shrink.search._PATIENCE", 60)


def test_options_move_only_to_declared_values(impatient):
    def ticks(sim, size: Annotated[int, dsim.Option(draw=(3, 6))] = 3, extra: int = 4):
        for time in range(size + extra):
            sim.timer(time, lambda: None)
        sim.timer(100, lambda: 1 / 0)

    assert shrink(failing(ticks, {"size": 20})).recipe.options == {"size": 3, "extra": 4}


def test_shorter_failure_of_another_kind_is_not_taken(impatient):
    def two_bugs(sim, size: Annotated[int, dsim.Option(draw=(1, 2, 9))] = 9):
        def work():
            assert size > 1
            for _ in range(size):
                yield sim.timeout(1)
            raise AssertionError

        sim.process(work())

    assert shrink(failing(two_bugs)).recipe.options == {"size": 2}


def test_candidates_that_raise_spin_or_hang_are_rejected(monkeypatch):
    monkeypatch.setattr(trials, "_LEAST_HANG_S", 0.2)

    def fragile(sim, size: Annotated[int, dsim.Option(draw=range(9))] = 8):
        def work():
            while size == 1:
                yield sim.timeout(0)
            while size == 2:
                pass
            for _ in range(size):
                yield sim.timeout(1 / size)
            raise KeyError

        sim.timeout(1 / size)
        sim.process(work())

    assert shrink(failing(fragile), budget=1_000_000).recipe.options == {"size": 3}


def test_rejection_sampling_survives_zeroed_draws():
    def picky(sim):
        sim.timer(abs(sim.rng("x").gauss()), lambda: 1 / 0)

    assert shrink(failing(picky)).result.violations


def test_long_run_gives_way_to_a_short_one_on_a_small_budget():
    def sleepy(sim):
        length = 30_000 if sim.seed == 0 else sim.rng("length").randint(1, 4_000)

        def work():
            for _ in range(length):
                yield sim.timeout(1)
            raise KeyError

        sim.process(work())

    assert shrink(failing(sleepy), budget=30_000).result.steps < 2_000


def test_cutting_time_out_shortens_what_spans_it_and_moves_what_follows():
    pause = {"kind": "pause", "hosts": ["a"]}
    plan = [pause | {"at": 10, "for": 100}, pause | {"at": 200, "for": 5}]
    assert plans.stored(plans.cut_out(map(typed, plan), 50, 150)) == (
        pause | {"at": 10, "for": 40},
        pause | {"at": 100, "for": 5},
    )


def test_recovery_merges_into_the_fault_that_it_ends():
    crash = {"at": 10, "kind": "crash", "hosts": ["a"]}
    assert (typed(crash | {"for": 20}),) in plans.merges((typed(crash), Recover(at=30)))


def test_run_that_passes_cannot_be_shrunk():
    with pytest.raises(dsim.UsageError, match="breaks no property"):
        shrink(Recipe(load_scenario(forgetful)))


def test_shrinking_says_when_it_removed_an_action_and_kept_another(tmp_path, impatient):
    def scenario(sim):
        done, network = [], dsim.Network(sim)
        network.action("off", done.append)
        network.action("on", lambda _: None)
        sim.always("never off", lambda: len(done) < 1)

    (plan := tmp_path / "plan.txt").write_text("at 5ms do on\nat 15ms do off")
    dsim.run(scenario, faults=plan, trace=tmp_path / "t.jsonl")
    shrunk = dsim.shrink(tmp_path / "t.jsonl", tmp_path / "small.jsonl", scenario=scenario)
    assert (shrunk.faults, "A `do` was removed" in shrunk.notes[0]) == (1, True)

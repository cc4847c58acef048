import enum
import random
import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest

import dsim
import dsim.netcode
from dsim.kernel.scenario import Scenario
from dsim.runs.drawn import drawn_options

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/tag.py"))
Tag = EXAMPLE["Tag"]


class SharedSave(Tag):
    def save(self):
        return self.runners, self.it, self.truce


@pytest.mark.parametrize("name", ["lockstep", "authoritative", "prediction", "rollback"])
def test_the_example_stays_in_sync_under_faults(name):
    assert dsim.fuzz(EXAMPLE[name], seeds=range(3)).verdict == "ok"


def test_the_sync_test_exposes_a_save_that_aliases_live_state():
    options = {"sync_test": True, "duration": "1s"}
    assert dsim.run(dsim.netcode.rollback(Tag), options=options).verdict == "ok"
    result = dsim.run(dsim.netcode.rollback(SharedSave), options=options)
    assert result.violations[0].property == "stepping again gives the same state"


class SharedRestore(Tag):
    def restore(self, saved):
        super().restore(saved)
        self.runners = saved[0]

    def save(self):
        return [list(runner) for runner in self.runners], *super().save()[1:]


@pytest.mark.parametrize("game", [SharedSave, SharedRestore])
def test_the_sync_test_says_that_a_save_is_shared_even_if_nobody_rolls_back(game):
    options = {"sync_test": True, "duration": "500ms", "input_delay": 6}
    result = dsim.run(dsim.netcode.rollback(game), options=options)
    assert result.stats["rollbacks"] == 0
    assert "A save changed after it was made" in result.violations[0].message


def test_a_game_without_a_method_is_refused_before_the_run():
    with pytest.raises(dsim.UsageError, match="has no method restore"):
        dsim.run(dsim.netcode.lockstep(type("Mine", (Tag,), {"restore": None})))


class LostGenerator(Tag):
    def __init__(self, players, seed):
        super().__init__(players, seed)
        self.rng = random.Random(seed)

    def step(self, inputs):
        super().step(inputs)
        self.runners[0][0] += self.rng.randrange(100)

    def play(self, player, frame, rng):
        self.held[player] += 1
        return self.held[player] % 5

    def is_free(self, player):
        return False


@pytest.mark.parametrize(("name", "given"), [("rollback", {"sync_test": True}), ("prediction", {})])
def test_the_sync_test_names_the_attribute_that_was_not_saved(name, given):
    scenario = getattr(dsim.netcode, name)(LostGenerator)
    (violation,) = dsim.run(scenario, options={"duration": "500ms", **given}).violations
    assert violation.message.endswith("restore() did not bring back self.rng.")


def test_the_sync_test_of_prediction_changes_no_step_of_a_correct_game():
    default, off, asked = (
        dsim.run(EXAMPLE["prediction"], options={"duration": "300ms", "sync_test": value})
        for value in (None, False, True)
    )
    assert default.hash == off.hash
    assert "stepping again gives the same state" in asked.checked


def test_a_desync_that_follows_a_rollback_says_so():
    options = {"duration": "1s", "profile": "wan", "input_delay": 0}
    (violation,) = dsim.run(dsim.netcode.rollback(LostGenerator), options=options).violations
    assert "This follows a rollback" in violation.message
    assert violation.details["rollback"]["to"] < violation.details["frame"]


def test_a_games_parameters_are_options_that_can_be_drawn():
    made = set()

    def game(players, seed, speed: "Annotated[int, dsim.Option(draw=(7,))]" = 1, window=2):
        made.add((speed, window))
        return Tag(players, seed)

    scenario = dsim.netcode.rollback(game)
    dsim.run(scenario, options={"duration": "50ms", "speed": "3", "window": 4})
    drawn = drawn_options(Scenario.of(scenario), 0, {"duration": "50ms", "game_window": 9})
    dsim.run(scenario, options=drawn)
    assert made == {(3, 2), (7, 9)}


class Mood(enum.Enum):
    CALM = 0
    CROSS = 1


@dataclass
class Unit:
    mood: Mood
    name: bytes


class Rich:
    def __init__(self, players, seed):
        self.units = {(0, 1): Unit(Mood.CALM, b"a"), 7: Unit(Mood.CALM, b"b")}

    def step(self, inputs):
        self.units[7].mood = Mood(1 - self.units[7].mood.value)

    def state(self):
        return self.units

    def save(self):
        return {key: Unit(unit.mood, unit.name) for key, unit in self.units.items()}

    def restore(self, saved):
        self.units = {key: Unit(unit.mood, unit.name) for key, unit in saved.items()}

    set_state = restore


@pytest.mark.parametrize("name", ["lockstep", "prediction"])
def test_a_state_takes_what_a_payload_takes(name):
    scenario = getattr(dsim.netcode, name)(Rich)
    assert dsim.run(scenario, options={"duration": "300ms"}).verdict == "ok"


def test_a_desync_in_such_a_state_is_named():
    class Moody(Rich):
        def step(self, inputs):
            self.units[7].mood = Mood(random.getrandbits(1))

    result = dsim.run(dsim.netcode.lockstep(Moody), options={"duration": "500ms"})
    assert "First difference: 7.mood" in result.violations[0].message

import copy
import json
import math
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsim import UsageError
from dsim.netcode.physics.arena import arena
from dsim.netcode.physics.game import PhysicsGame
from dsim.netcode.physics.scene import load_scene

TOML = """\
[[bodies]]
name = "floor"
shape = "box"
size = [9, 1, 9]
fixed = true

[[bodies]]
name = "ball"
shape = "sphere"
radius = 0.5
position = [0, 2, 0]
mass = 2

[[joints]]
kind = "rope"
bodies = ["floor", "ball"]
length = 3
"""
JSON = """\
{"bodies": [
  {"name": "floor", "shape": "box", "size": [9, 1, 9], "fixed": true},
  {"name": "ball", "shape": "sphere", "radius": 0.5, "position": [0, 2, 0],
   "mass": 2}],
 "joints": [
  {"kind": "rope", "bodies": ["floor", "ball"], "length": 3}]}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def from_text(text, encoding="utf-8"):
        Path("scene").write_bytes(text.encode(encoding))
        return load_scene("scene")

    return from_text


def test_a_scene_is_the_same_however_it_is_saved(load):
    expected = load_scene(json.loads(JSON))
    assert load(TOML) == load(JSON) == load_scene(expected) == expected
    assert load(TOML.replace("\n", "\r\n"), "utf-8-sig") == load(JSON, "utf-16") == expected
    assert load("// mine\n" + JSON.replace("3}]}", "3,}, /* more */],}")) == expected


def test_order_and_digits_past_the_sixth_place_change_nothing():
    scene = copy.deepcopy(arena(2))
    scene["bodies"][0]["position"][0] += 1e-8
    scene["bodies"][0]["spin"][0] = -1e-9
    for items in (scene["bodies"], scene["joints"], *(each["bodies"] for each in scene["joints"])):
        items.reverse()
    assert repr(load_scene(scene)) == repr(arena(2))


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (TOML, "mass = 2", "mass = 0", "line 12: body 'ball': mass must be a number from 0.001"),
        (TOML, "mass = 2", "mass = nan", "line 12: body 'ball': mass must be"),
        (TOML, "mass = 2", "mas = 2", "line 12: body 'ball': unknown member 'mas'. Did you mean"),
        (TOML, "mass = 2", "mass = 2\ndensity = 1", "line 13: body 'ball': density cannot be"),
        (TOML, "9, 1, 9", "9, -1, 9", "line 4: body 'floor': size must be a list of 3"),
        (TOML, "radius = 0.5", "", "line 7: body 'ball': radius is missing"),
        (TOML, 'name = "ball"', 'name = "floor"', "line 8: body 'floor': another body has"),
        (TOML, '"ball"]', '"bal"]', "line 16: joint 1: there is no body 'bal'. Did you mean ball?"),
        (TOML, '"ball"]', '"floor"]', "line 16: joint 1: it joins 'floor' to itself"),
        (TOML, '= "floor"', '= "player2"', "line 5: body 'player2': a player's body cannot be"),
        (TOML, "mass = 2", "mass 2", "line 12: the TOML breaks"),
        (TOML, "mass", "a." * 9 + "b", "line 12: the TOML is nested"),
        (TOML, "mass = 2", "rotation = [0, 0, 0, 0]", "line 12: body 'ball': a quaternion"),
        (JSON, ": 2}", ": NaN}", "line 4: body 'ball': mass must be"),
        (JSON, ": 2}", ": true}", "line 4: body 'ball': mass must be"),
        (JSON, ": 2}", ': 2, "mass": 3}', "line 4: the member 'mass' is given twice"),
        (JSON, '"radius": 0.5,', "", "line 3: body 'ball': radius is missing"),
        (JSON, ": 2}", ": 2 2}", "line 4: the JSON breaks"),
        (JSON, ": 2}", ": " + "[" * 9 + "]" * 9 + "}", "line 4: the JSON is nested"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_refused_with_its_file_line_body_and_cause(load, text, old, new, message):
    with pytest.raises(UsageError) as refusal:
        load(text.replace(old, new))
    assert str(refusal.value).startswith(f"scene, {message}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" " * (5 << 20), "up to 4 MiB"),
        ('{"a":' * 100_000, "nested"),
        (json.dumps({"bodies": [{}] * 2_001}), "the limit is 2,000"),
    ],
    ids=["empty", "large", "deep", "many"],
)
def test_a_scene_past_a_limit_is_refused(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.floats(0, 9) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


@given(st.data())
def test_any_value_is_refused_or_gives_a_scene_that_runs(data):
    scene = load_scene(json.loads(JSON))
    holder = data.draw(st.sampled_from([scene, *scene["bodies"], *scene["joints"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = data.draw(VALUES)
    with suppress(UsageError):
        game = PhysicsGame(2, 0, load_scene(scene))
        for _ in range(5):
            game.step([1, 16])
        assert all(map(math.isfinite, game.keep()[0]))

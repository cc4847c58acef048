import math
import struct
from itertools import combinations

import pytest

from dsim.netcode.checksum import checksum, state_checksum
from dsim.netcode.game import Adapter
from dsim.netcode.physics.game import PhysicsGame

OTHER_NAN = struct.unpack("<d", bytes.fromhex("010000000000f87f"))[0]


def test_values_that_differ_in_any_bit_or_in_type_have_different_checksums():
    values = [0, 0.0, -0.0, False, None, 1, 1.0, True, "1", math.nextafter(1, 2), 2**64, -1]
    values += [math.nan, OTHER_NAN, math.inf, [], {}, "", [1, 23], [12, 3], [[1], 23], [1.0, 1]]
    values += [[1, 1.0], ["a", "b"], ["as1:b"], {"a": 1}, {"b": 1}]
    for one, other in combinations(values, 2):
        assert state_checksum({"a": {"x": one}}) != state_checksum({"a": {"x": other}})


def test_the_order_of_keys_does_not_count_and_nan_equals_itself():
    one = {"a": {"x": math.nan, "y": (1, 2)}, "b": {}}
    assert state_checksum(one) == state_checksum({"b": {}, "a": {"y": [1, 2], "x": float("nan")}})


@pytest.mark.parametrize("field", ["position", "rotation", "spin", "velocity"])
def test_a_desync_that_a_sum_of_positions_misses_is_caught(field):
    def sum_of_positions(game):
        return math.fsum(x for body in game.state().values() for x in body.get("position", ()))

    ours, theirs = PhysicsGame(2, 1), PhysicsGame(2, 1)
    for game in (ours, theirs):
        for _ in range(30):
            game.step([1, 4])
    state = theirs.state()
    one, other = state["crate3"], state["plank1"]
    one[field], other[field] = other[field], one[field]
    theirs.set_state(state)
    assert sum_of_positions(ours) == sum_of_positions(theirs)
    assert checksum(ours) != checksum(theirs)


def test_the_physics_games_short_cut_gives_the_checksum_of_its_named_state():
    game = PhysicsGame(3, 5)
    for _ in range(20):
        game.step([1, 16, None])
        assert checksum(game) == checksum(Adapter(game)) == state_checksum(game.state())

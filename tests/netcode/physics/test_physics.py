import math
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsim.kernel.payloads import capture
from dsim.kernel.streams import Stream
from dsim.netcode.checksum import checksum, state_checksum
from dsim.netcode.physics.game import EAST, UP, PhysicsGame
from dsim.netcode.physics.rotations import quaternion, rotated, sine_and_cosine


def script(players, frames, seed=0):
    game, rng = PhysicsGame(players, seed), Stream(seed, "inputs")
    return [[game.play(each, frame, rng) for each in range(players)] for frame in range(frames)]


def played(game, inputs):
    return [game.step(frame) or checksum(game) for frame in inputs]


def ball(name, position, **more):
    return {"name": name, "shape": "sphere", "radius": 0.25, "position": position, **more}


def after(frames, **scene):
    game = PhysicsGame(1, 0, {"wind": 0, **scene})
    played(game, [[None]] * frames)
    return game.state()


@pytest.mark.parametrize("players", [2, 5, 8])
@pytest.mark.parametrize("bodies", [16, 25, 120])
def test_the_arena_has_its_bodies_and_keeps_them_in(players, bodies):
    game = PhysicsGame(players, 0, bodies=bodies)
    assert len(game.shapes()) == len(game.poses()) == bodies
    played(game, script(players, 90))
    assert all(0 < body["position"][1] < 6 for body in game.state().values() if "spin" in body)


def test_a_restore_is_exact_for_long_after_and_on_another_peer():
    inputs, game = script(3, 400), PhysicsGame(3, 0)
    saves, checksums = [], []
    for frame in inputs:
        saves.append(game.save())
        checksums += played(game, [frame])
    for start in range(0, 300, 23):
        for peer in (game, PhysicsGame(3, 0)):
            peer.restore(capture(saves[start])[1])
            assert played(peer, inputs[start : start + 90]) == checksums[start : start + 90]


class Reversed(PhysicsGame):
    def body_order(self, bodies):
        return bodies[::-1]


class Slower(PhysicsGame):
    def timestep(self):
        return 1 / 59


class Rougher(PhysicsGame):
    def iterations(self):
        return 3


class Windier(PhysicsGame):
    def wind_seed(self, seed):
        return 1


@pytest.mark.parametrize("kind", [Reversed, Slower, Rougher, Windier])
def test_order_timestep_iterations_and_wind_move_bodies_within_half_a_second(kind):
    ours, theirs = PhysicsGame(2, 0, bodies=16), kind(2, 0, bodies=16)
    for game in (ours, theirs):
        played(game, script(2, 30))
    assert ours.poses() != theirs.poses()


def test_the_named_state_alone_does_not_restore_touching_bodies():
    inputs, ours, theirs = script(2, 40), PhysicsGame(2, 0), PhysicsGame(2, 0)
    played(ours, inputs[:30])
    theirs.set_state(ours.state())
    assert checksum(ours) == checksum(theirs)
    assert played(ours, inputs[30:]) != played(theirs, inputs[30:])


@pytest.mark.parametrize("players", [2, 8])
def test_free_flight_is_predicted_bit_for_bit_after_set_state(players):
    server, client = PhysicsGame(players, 3), PhysicsGame(players, 3)
    free_frames = 0
    for frame, inputs in enumerate(script(players, 900)):
        if frame % 9 == 0:
            client.set_state(server.state())
            assert checksum(client) == checksum(server)
            free = True
        server.step(inputs)
        client.step([inputs[0], *[None] * (players - 1)])
        if free := free and server.is_free(0) and client.is_free(0):
            free_frames += 1
            ours, theirs = (game.state()["player1"] for game in (client, server))
            assert state_checksum(ours) == state_checksum(theirs)
    assert 300 < free_frames < 850


def test_the_world_never_falls_asleep():
    game = PhysicsGame(2, 0)
    played(game, [[None, None]] * 900)
    before = game.poses()
    played(game, [[None, None]] * 30)
    assert sum(pose != before[name] for name, pose in game.poses().items()) > 10


PROGRAM = """
from hashlib import sha256
from dsim.netcode.checksum import checksum
from dsim.netcode.physics.game import PhysicsGame
game = PhysicsGame(4, 7)
for frame in range(400):
    game.step([frame // (9 + player) * 7 % 32 for player in range(4)])
    if frame % 50 == 0:
        game.set_state(game.state())
print(checksum(game), sha256(game.save()[0]).hexdigest())
"""


def test_fresh_processes_give_the_same_bits_even_without_fma(capsys):
    exec(PROGRAM, {})
    expected = capsys.readouterr().out
    no_fma = {"PYTHONHASHSEED": "2", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA"}
    for more in ({"PYTHONHASHSEED": "1"}, no_fma):
        command = [sys.executable, "-c", PROGRAM]
        assert subprocess.check_output(command, env=os.environ | more, text=True) == expected


def test_a_restored_world_starts_no_threads():
    game = PhysicsGame(2, 0)
    game.restore(game.save())
    assert game._world.num_threads == 1


def test_bodies_fall_and_their_speed_is_clamped():
    assert after(60, bodies=[ball("a", [5, 0, 0])])["a"]["velocity"][1] == pytest.approx(
        -9.81, 1e-4
    )
    state = after(60, bodies=[ball("a", [5, 0, 0], velocity=[9, 0, 9])], max_speed=3)
    assert math.hypot(*state["a"]["velocity"]) == pytest.approx(3)


def test_a_push_ends_with_its_input():
    game = PhysicsGame(1, 0, {"gravity": [0, 0, 0], "bodies": [ball("player1", [0, 0, 0])]})
    played(game, [[EAST + UP]] + [[None]] * 10)
    assert game.state()["player1"]["velocity"] == pytest.approx([0.2, 0.4, 0])


def test_a_rotation_is_given_and_read_as_x_y_z_w():
    state = after(0, bodies=[ball("a", [5, 0, 0], rotation=[1, 2, 4, 10])])
    assert state["a"]["rotation"] == pytest.approx([1 / 11, 2 / 11, 4 / 11, 10 / 11])


@pytest.mark.parametrize(
    ("joint", "expected"),
    [
        ({"kind": "weld", "anchor": [5, 0, 0]}, [6, 0, 1]),
        ({"kind": "ball", "anchor": [5, 0, 0]}, [5, -math.sqrt(2), 0]),
        ({"kind": "hinge", "anchor": [5, 0, 0], "axis": [0, 0, 2]}, [5, -1, 1]),
        ({"kind": "hinge", "anchor": [5, 0, 0], "axis": [-1, 0, 0]}, [6, -1, 0]),
        ({"kind": "rope", "length": 3}, [5, -3, 0]),
    ],
)
def test_a_joint_holds_a_body_where_it_should_however_the_bodies_are_turned(joint, expected):
    post = ball("post", [5, 0, 0], fixed=True, rotation=[10, 50, 80])
    bob = ball("bob", [6, 0, 1], damping=4, rotation=[-70, 20, 5])
    state = after(600, bodies=[post, bob], joints=[{**joint, "bodies": ["post", "bob"]}])
    assert state["bob"]["position"] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"gravity": [0, -1, 0]}, "gravity"),
        ({"iterations": 5}, "iterations"),
        ({"world_scale": 100}, "world_scale"),
        ({"bodies": [ball("a", [0, 0, 0], friction=1)]}, "scene"),
    ],
)
def test_settings_show_what_changes_results(change, setting):
    scene = {"bodies": [ball("a", [0, 0, 0])]}
    ours, theirs = (PhysicsGame(2, 0, each).settings() for each in (scene, scene | change))
    assert ours[setting] != theirs[setting]


@given(st.floats(-360, 360))
def test_sine_and_cosine_match_the_maths_library(degrees):
    angle = math.radians(degrees)
    assert sine_and_cosine(degrees) == pytest.approx((math.sin(angle), math.cos(angle)), abs=1e-14)


def test_euler_angles_turn_about_x_first():
    assert rotated(quaternion([90, 90, 0]), (0, 1, 0)) == pytest.approx((1, 0, 0))

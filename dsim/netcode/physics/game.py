"""The built-in game: players fly about a scene of rigid bodies, and the wind keeps it moving."""

import math
import platform
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any

import rapier3d
from rapier3d import PhysicsWorld, Vec3

from dsim.kernel.streams import Stream
from dsim.netcode.checksum import digest, split
from dsim.netcode.game import FRAMES_PER_SECOND, Input, State
from dsim.netcode.physics.arena import DEFAULT_BODIES, arena, player_body, with_players
from dsim.netcode.physics.rotations import quaternion
from dsim.netcode.physics.scene import scene_digest
from dsim.netcode.physics.schema import WIND, Scene, canonical
from dsim.netcode.physics.world import build, exact_rotation, posed, restored

# An input is a sum of these buttons.
EAST, WEST, SOUTH, NORTH, UP = 1, 2, 4, 8, 16
INPUTS = 32

# Each moving body's numbers, as they lie in a `Kept`. The checksum wants them in order of name.
_FIELDS = (("position", 0, 3), ("rotation", 3, 7), ("spin", 7, 10), ("velocity", 10, 13))
_NUMBERS = 13
_MEAN_HOLD_FRAMES = 15
# Park and Miller's generator (minstd_rand in C++), whose whole state is one small number.
_MODULUS, _MULTIPLIER = 2**31 - 1, 48271

Kept = tuple[tuple[float, ...], int]  # The moving bodies' numbers, and the wind's stream.
Saved = tuple[bytes, int]

_arena = lru_cache(maxsize=16)(arena)


class PhysicsGame:
    """`scene` is data, never the name of a file. Without it, the arena has `bodies` bodies."""

    def __init__(
        self, players: int, seed: int, scene: Scene | None = None, bodies: int = DEFAULT_BODIES
    ) -> None:
        self.players = players
        self.scene = (
            _arena(players, bodies) if scene is None else with_players(canonical(scene), players)
        )
        world, handles = build(self.scene, self.body_order(self.scene["bodies"]))
        self._names = [body["name"] for body in self.scene["bodies"] if not body["fixed"]]
        self._handles = [handles[name] for name in self._names]
        self._own = [self._names.index(player_body(player)) for player in range(players)]
        self._blown = [index for index in range(len(self._names)) if index not in self._own]
        self._adopt(world)
        self._fixed_poses: dict[str, Sequence[float]] = {
            body["name"]: (*body["position"], *quaternion(body["rotation"]))
            for body in self.scene["bodies"]
            if body["fixed"]
        }
        self._colliders = [self._moving[index].colliders[0] for index in self._own]
        joined = {name for joint in self.scene["joints"] for name in joint["bodies"]}
        self._joined = [player_body(player) in joined for player in range(players)]
        self.set_tick_rate(FRAMES_PER_SECOND)
        self._stream = self.wind_seed(seed) % (_MODULUS - 1) + 1
        self._held: dict[int, int] = {}
        self._layout = split(self.named(self.keep()))[0]

    def set_tick_rate(self, rate: int) -> None:
        self._tick_rate = rate
        self._pushes = [_push(buttons, self.scene["thrust"] / rate) for buttons in range(INPUTS)]

    def body_order(self, bodies: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The order in which the engine gets the bodies, which come sorted by name."""
        return bodies

    def wind_seed(self, seed: int) -> int:
        return int.from_bytes(sha256(f"{seed}/wind".encode()).digest()[:8])

    def timestep(self) -> float:
        """Seconds. Each step asks, as it does for `iterations`."""
        return 1 / self._tick_rate

    def iterations(self) -> int:
        return int(self.scene["iterations"])

    def step(self, inputs: Sequence[Input]) -> None:
        for index, buttons in zip(self._own, inputs, strict=True):
            if buttons:
                self._moving[index].linvel += self._pushes[buttons]
        self._blow()
        self._parameters.dt = self.timestep()
        self._parameters.num_solver_iterations = self.iterations()
        self._world.step()
        limit = self.scene["max_speed"]
        limit_squared = limit * limit
        for body in self._moving:
            if (squared := body.linvel.norm_squared()) > limit_squared:
                body.linvel *= limit / math.sqrt(squared)

    def save(self) -> Saved:
        return self._world.snapshot(), self._stream

    def restore(self, saved: Saved) -> None:
        snapshot, self._stream = saved
        self._adopt(restored(snapshot))

    def keep(self) -> Kept:
        numbers: list[float] = []
        for body in self._moving:
            numbers += body.translation.to_tuple()
            numbers += exact_rotation(body)
            numbers += body.angvel.to_tuple()
            numbers += body.linvel.to_tuple()
        return tuple(numbers), self._stream

    def named(self, kept: Kept) -> State:
        numbers, stream = list(kept[0]), kept[1]
        state: State = {
            name: {field: numbers[at + start : at + end] for field, start, end in _FIELDS}
            for name, at in zip(self._names, range(0, len(numbers), _NUMBERS), strict=True)
        }
        state[WIND] = {"stream": stream}
        return state

    def checksum_of(self, kept: Kept) -> str:
        """The same as `state_checksum(self.named(kept))`, without building the names."""
        return digest(self._layout, kept[0], kept[1:])

    def state(self) -> State:
        return self.named(self.keep())

    def set_state(self, state: State) -> None:
        """Sets every field exactly. Contact caches stay, so only free bodies go on exactly."""
        poses = []
        for name, body in zip(self._names, self._moving, strict=True):
            fields = state[name]
            poses.append((body, fields["position"], fields["rotation"]))
            body.angvel = Vec3(*fields["spin"])
            body.linvel = Vec3(*fields["velocity"])
        self._adopt(posed(self._world, poses))
        self._stream = state[WIND]["stream"]

    def play(self, player: int, frame: int, rng: Stream) -> int:
        if player not in self._held or rng.chance(1 / _MEAN_HOLD_FRAMES):
            self._held[player] = rng.randrange(UP) + UP * rng.chance(0.45)
        return self._held[player]

    def is_legal(self, given: Input) -> bool:
        return given is None or (type(given) is int and 0 <= given < INPUTS)

    def cheat(self, rng: Stream) -> int:
        return rng.choice((INPUTS, -1, 255, 1_000))

    def body_of(self, player: int) -> str:
        return player_body(player)

    def is_free(self, player: int) -> bool:
        pairs = self._world.narrow_phase.contact_pairs_with(self._colliders[player])
        return not self._joined[player] and not any(pair.has_any_active_contact for pair in pairs)

    def settings(self) -> dict[str, Any]:
        shared = ("gravity", "world_scale", "max_speed", "thrust", "wind")
        return {
            "engine": f"rapier3d {rapier3d.__version__}",
            "timestep": self.timestep(),
            "iterations": self.iterations(),
            **{name: self.scene[name] for name in shared},
            "broad_phase": "bvh",  # The only one that this engine's worlds can have.
            "scene": scene_digest(self.scene),
        }

    def versions(self) -> dict[str, str]:
        return {
            "rapier3d": rapier3d.__version__,
            "platform": f"{platform.system()} {platform.machine()}",
        }

    def shapes(self) -> dict[str, dict[str, Any]]:
        """A size is the whole length along x, y and z, for a sphere too."""
        shapes = {
            body["name"]: {
                "shape": body["shape"],
                "size": list(body["size"]) if "size" in body else [2 * body["radius"]] * 3,
            }
            for body in self.scene["bodies"]
        }
        for player in range(self.players):
            shapes[player_body(player)]["player"] = player
        return shapes

    def poses(self) -> dict[str, Sequence[float]]:
        poses = dict(self._fixed_poses)
        for name, body in zip(self._names, self._moving, strict=True):
            poses[name] = body.translation.to_tuple() + body.rotation.to_tuple()
        return poses

    def _adopt(self, world: PhysicsWorld) -> None:
        self._world = world
        self._parameters = world.integration_parameters
        bodies = world.rigid_bodies
        self._moving = [bodies[handle] for handle in self._handles]

    def _blow(self) -> None:
        """A gust strikes one body in each frame. It spares players, who can then be predicted."""
        if self._blown and (wind := self.scene["wind"]):
            body = self._moving[self._blown[int(self._draw() * len(self._blown))]]
            x, y, z = 2 * self._draw() - 1, self._draw(), 2 * self._draw() - 1
            body.linvel += Vec3(x * wind, y * wind, z * wind)

    def _draw(self) -> float:
        self._stream = self._stream * _MULTIPLIER % _MODULUS
        return self._stream / _MODULUS


def _push(buttons: int, change: float) -> Vec3:
    """The change of velocity in one frame. Upwards it is doubled, to outdo gravity."""
    east, west, south, north, up = (bool(buttons & bit) for bit in (EAST, WEST, SOUTH, NORTH, UP))
    return Vec3((east - west) * change, 2 * up * change, (south - north) * change)

"""The default scene, and bodies for the players that a scene leaves out."""

import math
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from dsim.netcode.physics.rotations import quaternion, rotated
from dsim.netcode.physics.schema import MAX_LENGTH, Scene, canonical
from dsim_traces.errors import UsageError

DEFAULT_BODIES = 25
# Six sides, eight players, and two boxes to stack.
MIN_BODIES = 16
MAX_BODIES = 500

_HEIGHT = 6
_CELL = 3.5
_PROPS_PER_CELL = 5

Body = dict[str, Any]


def player_body(player: int) -> str:
    return f"player{player + 1}"


def arena(players: int, bodies: int = DEFAULT_BODIES) -> Scene:
    """A closed room with heaps of boxes and balls, a pendulum and a hinged paddle."""
    if not MIN_BODIES <= bodies <= MAX_BODIES:
        raise UsageError(f"the arena has {MIN_BODIES} to {MAX_BODIES} bodies, not {bodies}")
    props = bodies - 6 - players
    hung = _hung() if props >= 6 else []
    heaped = props - len(hung)
    across = max(2, math.isqrt((heaped - 1) // _PROPS_PER_CELL) + 1)
    starts = [
        _player(player, (player % 4 * 2 - 3, 4.8, player // 4 * 2 - 1)) for player in range(8)
    ]
    joints = [
        {"kind": "ball", "bodies": ["ceiling", "link"], "anchor": [-3, _HEIGHT, 3]},
        {"kind": "ball", "bodies": ["link", "bob"], "anchor": [-1.8, 5.4, 3]},
        {"kind": "hinge", "bodies": ["floor", "paddle"], "anchor": [0, 1, -3.5], "axis": [0, 0, 1]},
    ]
    everything = [*_room(across * _CELL + 3), *starts[:players], *hung]
    everything += islice(_heaps(across), heaped)
    return canonical({"bodies": everything, "joints": joints if hung else []})


def with_players(scene: Scene, players: int) -> Scene:
    """Those who have no body start in a row above the highest one."""
    names = {body["name"] for body in scene["bodies"]}
    scale = scene["world_scale"]
    top = max(map(_top, scene["bodies"]), default=0.0)
    added = [
        {**_player(player, ((player * 2 - players + 1) * scale, 0, 0)), "radius": 0.5 * scale}
        for player in range(players)
        if player_body(player) not in names
    ]
    for body in added:
        body["position"][1] = min(top + 2 * scale, MAX_LENGTH)
    added = canonical({"bodies": added})["bodies"]
    return {**scene, "bodies": sorted(scene["bodies"] + added, key=lambda body: body["name"])}


def _top(body: Body) -> float:
    if body["shape"] == "sphere":
        return float(body["position"][1] + body["radius"])
    x, y, z = body["size"]
    edges = (rotated(quaternion(body["rotation"]), e) for e in ((x, 0, 0), (0, y, 0), (0, 0, z)))
    return float(body["position"][1] + math.fsum(abs(edge[1]) for edge in edges) / 2)


def _box(name: str, size: tuple[float, ...], position: tuple[float, ...], **more: Any) -> Body:
    return {"name": name, "shape": "box", "size": size, "position": list(position), **more}


def _sphere(name: str, radius: float, position: tuple[float, ...], **more: Any) -> Body:
    return {"name": name, "shape": "sphere", "radius": radius, "position": list(position), **more}


def _player(player: int, position: tuple[float, ...]) -> Body:
    return _sphere(player_body(player), 0.5, position, mass=3, restitution=0.9, damping=1.5)


def _room(width: float) -> Iterator[Body]:
    out, span = width / 2 + 0.5, width + 2
    yield _box("floor", (span, 1, span), (0, -0.5, 0), fixed=True, friction=0.7)
    yield _box("ceiling", (span, 1, span), (0, _HEIGHT + 0.5, 0), fixed=True)
    for side, x, z in (("east", out, 0), ("west", -out, 0), ("south", 0, out), ("north", 0, -out)):
        size = (1, _HEIGHT, span) if x else (span, _HEIGHT, 1)
        yield _box(f"wall-{side}", size, (x, _HEIGHT / 2, z), fixed=True)


def _hung() -> list[Body]:
    return [
        _sphere("link", 0.25, (-2.4, 5.6, 3), mass=1),
        _sphere("bob", 0.4, (-1, 5, 3), mass=2, velocity=(0, 0, -1)),
        _box("paddle", (1.6, 0.2, 0.6), (0, 1, -3.5), mass=2, spin=(0, 0, 3)),
    ]


def _heaps(across: int) -> Iterator[Body]:
    """In each cell, a stack that touches from the start, and a box and a ball that fall on it."""
    for cell in count():
        x, z = ((place - (across - 1) / 2) * _CELL for place in divmod(cell, across))
        for level in range(3):
            position = (x + 0.08 * level, 0.4 + 0.8 * level, z - 0.05 * level)
            yield _box(
                f"crate{cell * 3 + level + 1}", (0.8,) * 3, position, rotation=(0, 15 * level, 0)
            )
        yield _box(
            f"plank{cell + 1}",
            (1, 0.3, 0.5),
            (x + 0.3, 3.1, z),
            rotation=(20, 35 * (cell % 10), 30),
            spin=(2, 1, -3),
            density=2,
        )
        yield _sphere(
            f"ball{cell + 1}", 0.35, (x - 1.2, 2, z + 0.1), velocity=(4, 0, 0), restitution=0.8
        )

"""The options of the built-in physics game. Rapier is imported only when a run needs it."""

from collections.abc import Callable
from typing import Annotated, Any

from dsim.kernel.parameters import Option
from dsim.netcode.physics.arena import DEFAULT_BODIES, MAX_BODIES, MIN_BODIES
from dsim.netcode.physics.scene import load_scene


def factory(
    players: int,
    scene: Annotated[
        Any, Option("A scene in JSON or TOML, in place of the built-in arena.", load=load_scene)
    ] = None,
    bodies: Annotated[
        int,
        Option("Bodies in the built-in arena.", min=MIN_BODIES, max=MAX_BODIES, draw=(16, 16, 25)),
    ] = DEFAULT_BODIES,
) -> Callable[[int, Any], Any]:
    from dsim.netcode.physics.game import PhysicsGame

    return lambda seed, kind: (kind or PhysicsGame)(players, seed, scene=scene, bodies=bodies)

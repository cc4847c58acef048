"""The options of the built-in physics game. Rapier is imported only when a run needs it."""

from collections.abc import Callable
from typing import Annotated, Any

from dsim.kernel.parameters import Option


def factory(
    players: int,
    scene: Annotated[Any, Option("A scene file, in place of the built-in arena.")] = None,
    bodies: Annotated[
        int, Option("Bodies in the built-in arena.", min=1, max=1000, draw=(10, 10, 14))
    ] = 25,
) -> Callable[[int, Any], Any]:
    from dsim.netcode.physics.game import PhysicsGame

    return lambda seed, kind: (kind or PhysicsGame)(players, seed, scene=scene)

"""One peer adds the bodies in another order."""

from typing import Any

from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.physics.game import PhysicsGame


class _Reversed(PhysicsGame):
    def body_order(self, bodies: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return bodies[::-1]


class BodyOrder(Lockstep):
    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Reversed if player == 1 else None

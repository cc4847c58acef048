"""Peers draw from different streams."""

from typing import Any

from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.physics.game import PhysicsGame


class UnsharedRng(Lockstep):
    @classmethod
    def game_class(cls, player: int) -> Any:
        class OwnWind(PhysicsGame):
            def wind_seed(self, seed: int) -> int:
                return super().wind_seed(seed + player)

        return OwnWind

"""One peer lowers its iteration count after the handshake."""

from typing import Any

from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.physics.game import PhysicsGame


class _Adjustable(PhysicsGame):
    lowered = False

    def iterations(self) -> int:
        return max(1, super().iterations() - self.lowered)


class SolverMismatch(Lockstep):
    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Adjustable

    def start(self) -> None:
        self.game.game.lowered = self.player == 1
        super().start()

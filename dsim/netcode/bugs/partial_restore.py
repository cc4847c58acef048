"""Restores only position, rotation and velocities, and so not the engine's contact caches."""

from typing import Any

from dsim.netcode.peers.rollback import Rollback
from dsim.netcode.physics.game import PhysicsGame


class _Shallow(PhysicsGame):
    def save(self) -> Any:
        return self.keep()

    def restore(self, saved: Any) -> None:
        self.set_state(self.named(saved))


class PartialRestore(Rollback):
    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Shallow

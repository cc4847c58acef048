"""Steps by the render frame's real length."""

from typing import Any

from dsim.netcode.game import FRAMES_PER_SECOND, Input
from dsim.netcode.peers.lockstep import Lockstep
from dsim.netcode.physics.game import PhysicsGame
from dsim_traces.durations import SECOND


class _Variable(PhysicsGame):
    seconds = 1 / FRAMES_PER_SECOND

    def timestep(self) -> float:
        return self.seconds


class VariableTimestep(Lockstep):
    @classmethod
    def game_class(cls, player: int) -> Any:
        return _Variable

    def simulate(self, row: list[Input]) -> None:
        self.game.game.seconds = self.loop.elapsed_us / SECOND
        super().simulate(row)

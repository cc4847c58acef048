"""A slow peer skips a step instead of catching up."""

from dsim.netcode.fixed_step import FRAME_US
from dsim.netcode.game import Input
from dsim.netcode.peers.lockstep import Lockstep


class DroppedStep(Lockstep):
    def simulate(self, row: list[Input]) -> None:
        is_slow = self.loop.elapsed_us > 2 * FRAME_US
        if not (is_slow and self.loop.accumulator.due > 1):
            super().simulate(row)

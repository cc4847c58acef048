"""Lockstep: nobody steps a frame before everyone's input for it has arrived."""

from typing import Any

from dsim.netcode.game import Input
from dsim.netcode.peers.peer import Peer


class Lockstep(Peer):
    mode = "lockstep"

    def advance(self) -> bool:
        if self.frame >= self.exchange.complete:
            return False
        self.frame += 1
        row = self.log.row(self.frame)
        self.simulate(row)
        kept = self.game.keep()
        self.confirm(row, self.game.checksum_of(kept), kept)
        return True

    def simulate(self, row: list[Input]) -> None:
        self.game.step(row)

    def settle(self) -> None:
        """Every frame that it has stepped is final."""

    def confirmed_save(self) -> tuple[int, Any]:
        return self.frame, self.game.save()

    def resume_from(self, frame: int, saved: Any) -> None:
        behind = self.frame - frame
        self.frame = self.confirmed = frame
        for _ in range(behind):
            self.advance()

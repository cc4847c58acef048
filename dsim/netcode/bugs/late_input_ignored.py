"""Keeps a wrong prediction when the real input arrives during a stall."""

from dsim.netcode.peers.rollback import Rollback


class LateInputIgnored(Rollback):
    def first_wrong(self) -> int | None:
        return None if self.stalled else super().first_wrong()

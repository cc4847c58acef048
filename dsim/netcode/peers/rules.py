"""What every host of a match of peers is set up with."""

from dataclasses import dataclass

RELAY = "relay"
# How far back a peer keeps confirmed states, and so how old a resync may be.
KEPT_FRAMES = 240


@dataclass(frozen=True, slots=True)
class Rules:
    relayed: bool
    # For each player, the frames from reading an input to using it.
    delays: tuple[int, ...]
    timeout_us: int
    checksum_every: int
    resync: bool
    resync_every: int
    # Frames of prediction. Lockstep has none.
    window: int = 0
    save_every: int = 1
    sync_test: bool = False
    # Whether a player that is out may come in, by taking the state of one that is playing.
    rejoin: bool = False
    # Whether players log each input as they read it, so that its delay can be checked.
    logs_inputs: bool = False

    @property
    def arbiter(self) -> str:
        return RELAY if self.relayed else "p1"

    @property
    def spread(self) -> int:
        """No player has all inputs for more frames than this beyond those of another.

        It would need that other's input, which is read at most window + delay + 1 frames ahead.
        """
        return self.window + max(self.delays) + 1

"""What peers send each other."""

from dataclasses import dataclass
from typing import Any

# A player, the first frame, and then pairs: how many frames in a row, and their input.
Run = list[Any]


@dataclass(frozen=True, slots=True)
class Inputs:
    """Sent every frame, with all that the receiver has not acknowledged."""

    number: int
    # The number of the latest packet from the receiver.
    heard: int
    # The arbiter's round, and pairs of a player and the frame at which it leaves.
    round: int
    leaves: list[list[int]]
    # The sender has everyone's input up to this frame, and each player's up to its own in `have`.
    complete: int
    have: list[int]
    runs: list[Run]


@dataclass(frozen=True, slots=True)
class Checksum:
    frame: int
    # Over the checksums of all frames so far, so that a difference that soon fades still shows.
    digest: str
    # How many players the sender knows to have left.
    left: int


@dataclass(frozen=True, slots=True)
class Mismatch:
    frame: int
    agreed: int


@dataclass(frozen=True, slots=True)
class Resync:
    frame: int
    digest: str
    saved: Any
    periodic: bool


Direct = Checksum | Mismatch | Resync


@dataclass(frozen=True, slots=True)
class Routed:
    """From one player to another, through the relay if there is one."""

    source: int
    target: int
    message: Direct

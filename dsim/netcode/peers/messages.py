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
    # The arbiter's round, and lists of a player and the frames at which it left and came back.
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
    # How many times the sender knows a player to have left or come back.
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


@dataclass(frozen=True, slots=True)
class Knock:
    """From a player that wants to come in, to the arbiter, which answers with a `Ruling`."""

    # The last seat in which it may have sent inputs, or -1.
    used: int
    # Those of the latest ruling that it has heard.
    round: int
    tick: int


@dataclass(frozen=True, slots=True)
class Ruling:
    round: int
    tick: int
    leaves: list[list[int]]


@dataclass(frozen=True, slots=True)
class Fetch:
    """From a player that has been let in, to one that may have a state."""

    round: int


@dataclass(frozen=True, slots=True)
class Transfer:
    round: int
    # A save, and the inputs that lead from its frame to the last one before the player comes in.
    frame: int
    saved: Any
    runs: list[Run]
    # That of the checksums up to that last frame.
    digest: str


@dataclass(frozen=True, slots=True)
class Watch:
    """From a spectator to a player: the frame that it is at, or None if it needs a state."""

    frame: int | None
    # A frame for which it got another checksum, or 0.
    disputed: int


@dataclass(frozen=True, slots=True)
class Rows:
    first: int
    # For each frame, everyone's inputs and the checksum.
    rows: list[Any]


@dataclass(frozen=True, slots=True)
class Keyframe:
    frame: int
    saved: Any

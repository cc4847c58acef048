"""What clients and the server send each other after the handshake.

An epoch is the frame from which one boot of the server began.
"""

from dataclasses import dataclass
from typing import Any

from dsim.netcode.game import Input

SERVER = "server"
SNAPSHOTS_PER_SECOND = 20


@dataclass(frozen=True, slots=True)
class Inputs:
    epoch: int
    first: int  # The number of the first value. The others follow on from it.
    values: list[Input]


@dataclass(frozen=True, slots=True)
class Snapshot:
    """Complete in itself, so that losing one harms no other."""

    epoch: int
    frame: int
    state: Any
    inputs: list[Input]  # Everyone's, in that frame.
    # The numbers of the receiver's last inputs to be received, and to be applied.
    received: int
    applied: int

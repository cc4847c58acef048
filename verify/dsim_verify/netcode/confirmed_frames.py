"""What each peer says of each frame that it has confirmed."""

from dataclasses import dataclass

from dsim_verify.netcode.checksums import Checksum, checksums_differ
from dsim_verify.netcode.roster import Roster

# Kept behind the slowest peer, since a resync or a restart takes a peer back.
KEPT_FRAMES = 1_200
# Kept behind the fastest at most, since a peer may fall silent for good and never be dropped.
MAX_KEPT_FRAMES = 18_000


@dataclass(slots=True)
class Claim:
    checksum: Checksum | None
    inputs: bytes | None
    state: bytes | None
    position: int
    time: float | None
    # The claim that this one replaced.
    former: "Claim | None" = None
    # Set if the log may be cut off within this frame. It is the text of the last value.
    cut: str | None = None
    # The columns that its state came from, if the log is a table.
    columns: tuple[str, ...] = ()
    # If a log gives the frame more than once, the position of the first time.
    first_position: int = 0

    def ever_had(self, checksum: Checksum) -> bool:
        claim: Claim | None = self
        while claim and checksums_differ(claim.checksum, checksum):
            claim = claim.former
        return claim is not None


class ConfirmedFrames:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self.frames: dict[int, dict[str, Claim]] = {}
        # The frame that each node is at, clients included.
        self.reached: dict[str, int] = {}
        # Frames below this one are forgotten.
        self.floor = 0
        self._too_old: str | None = None

    def forget(self, newest: int, needed: int | None) -> None:
        reached = self.reached.items()
        slowest = min(
            (frame for node, frame in reached if not self._roster.has_left(node, newest)),
            default=newest,
        )
        floor = max(slowest - KEPT_FRAMES, newest - MAX_KEPT_FRAMES)
        self.floor = max(self.floor, floor if needed is None else min(floor, needed))
        for frame in [frame for frame in self.frames if frame < self.floor]:
            del self.frames[frame]

    def missed(self, node: str, frame: int) -> None:
        """Notes that a claim could not be checked, because its frame is forgotten."""
        if self._too_old is None and not self._roster.has_left(node, frame):
            self._too_old = f"{node} went back to frame {frame:,}, which the checker had forgotten"

    def undecided(self) -> tuple[str, ...]:
        return (self._too_old,) if self._too_old else ()
